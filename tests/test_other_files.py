"""Every reader says what a file is, when it is of another kind."""

import bz2
import gzip
import lzma

import pytest

import torchkg_data as tkd

TEXT = b"a\tr\tb\n"
KINDS = {
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "bzip2": gzip.compress(bz2.compress(TEXT)),
    "xz": gzip.compress(lzma.compress(TEXT)),
    "compressed twice": gzip.compress(gzip.compress(TEXT)),
}


def openke_folder(path):
    for name in ("entity2id.txt", "relation2id.txt"):
        path.with_name(name).write_text("1\na\t0\n")
    return tkd.KnowledgeGraph.load(path.rename(path.with_name("train2id.txt")).parent)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "read",
    [
        tkd.KnowledgeGraph.load,
        openke_folder,
        tkd.Treebank.load,
        tkd.MeasurementTable.load,
        tkd.get_feature_description,
        lambda path: tkd.TFRecordDataset(path, batch_size=1),
    ],
)
def test_the_kind_is_named(read, kind, tmp_path):
    (tmp_path / "file").write_bytes(KINDS[kind])
    with pytest.raises(tkd.DataError, match=f"(this|it) is .*{kind}"):
        read(tmp_path / "file")
