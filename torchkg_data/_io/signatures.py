"""Recognises common kinds of file, so that a reader can say what it was given by mistake."""

from torchkg_data._io.compression import codec_by_content

_KINDS = {
    b"version https://git-lfs": "a Git LFS pointer. Fetch the file itself with `git lfs pull`",
    b"\x89TKG": "a saved graph. KnowledgeGraph.load opens it, unless it is compressed",
    b"PAR1\x15": "Parquet",
    b"PK\x03\x04": "a zip archive or a workbook. Unpack it, or save the sheet as CSV",
}


def other_kind(head: bytes) -> str | None:
    """Return words to follow "this is", for a file whose inflated content starts with `head`."""
    if codec := codec_by_content(head):
        if codec == "gzip":
            return "compressed twice"
        return f"compressed with {codec}. Unpack it, or use gzip"
    return next((kind for start, kind in _KINDS.items() if head.startswith(start)), None)
