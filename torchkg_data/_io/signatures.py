"""Tells what a file is, when it is not what its reader expected."""

_KINDS = {
    b"version https://git-lfs": "a Git LFS pointer. Fetch the file itself with `git lfs pull`",
    b"\x89TKG": "a saved graph. KnowledgeGraph.load opens one that is not compressed",
    b"PAR1\x15": "Parquet",
    b"PK\x03\x04": "a zip archive or a workbook. Unpack it, or save the sheet as CSV",
    **{
        b"BZh%d1AY&SY" % level: "compressed with bzip2. Unpack it, or use gzip"
        for level in range(1, 10)
    },
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it, or use gzip",
    b"\x1f\x8b\x08": "compressed twice",
}


def other_kind(head: bytes) -> str | None:
    """From the first bytes of a file's content, once inflated: words to follow "this is"."""
    return next((kind for start, kind in _KINDS.items() if head.startswith(start)), None)
