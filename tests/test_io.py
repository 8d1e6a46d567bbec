"""Text encodings, compression, summaries and the cache folder."""

import bz2
import codecs
import gzip
import lzma
import sys
from xml.etree import ElementTree

import pyarrow as pa
import pytest

import torchkg_data as tkd
from torchkg_data._io.cache import cache_folder
from torchkg_data._io.report import Summary
from torchkg_data._io.text import numbered_lines

TEXT = "é\r\nb\rc"
PACKERS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
}
every_codec = pytest.mark.parametrize(("codec", "pack"), PACKERS.items(), ids=PACKERS)


def lines_of(content, folder):
    (folder / "file").write_bytes(content)
    return [line for _, line in numbered_lines(str(folder / "file"))]


@pytest.mark.parametrize("pack", [bytes, *PACKERS.values()])
@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (TEXT.encode("utf-8-sig"), None),
        (TEXT.encode("utf-8-sig"), "utf-8"),
        (codecs.BOM_LE + TEXT.encode("utf-16-le"), None),
        (codecs.BOM_BE + TEXT.encode("utf-16-be"), None),
        (TEXT.encode("utf-32"), "utf-32"),
        (TEXT.encode("cp850"), "cp850"),
    ],
)
def test_every_encoding_gives_the_same_lines(content, encoding, pack, tmp_path):
    (tmp_path / "file").write_bytes(pack(content))
    lines = numbered_lines(str(tmp_path / "file"), encoding=encoding)
    assert list(lines) == [(1, "é"), (2, "b"), (3, "c")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a\nb\n\xe9\n", "the text is not utf-8"),
        ("a\nb\n\ud800\n".encode("utf-16", "surrogatepass"), "the text is not utf-16"),
        (gzip.compress(b"a\nb\n")[:-3], "the gzip stream is cut short"),
        (gzip.compress(b"a\nb\n")[:-8] + bytes(8), "the gzip stream is damaged"),
    ],
)
def test_bad_bytes_are_reported_with_their_line(content, cause, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(tkd.DataError, match=f"file, line 3: {cause}"):
        list(numbered_lines(str(tmp_path / "file")))


@every_codec
@pytest.mark.parametrize("chunk", [1, 4, 1 << 20])
def test_streams_may_be_joined_empty_or_padded(codec, pack, chunk, tmp_path, monkeypatch):
    monkeypatch.setattr("torchkg_data._io.compression.CHUNK_BYTES", chunk)
    monkeypatch.setattr("torchkg_data._io.text._BLOCK_BYTES", 11)
    content = pack(b"") + pack(b"a\nb\n" * 99) + bytes(4) + pack(b"c\n") + bytes(512)
    assert lines_of(content, tmp_path) == ["a", "b"] * 99 + ["c"]


@every_codec
def test_a_later_stream_that_is_cut_or_damaged_does_not_pass_for_the_end(codec, pack, tmp_path):
    first, second = pack(b"a\nb\n"), pack(b"c")
    for bad in (*(second[:size] for size in range(1, len(second))), b"?" + second[1:] + second):
        with pytest.raises(tkd.DataError, match=f"line 3: the {codec} stream is (cut|damaged)"):
            lines_of(first + bad, tmp_path)


@every_codec
def test_inflation_is_limited_until_the_limit_is_raised(codec, pack, tmp_path, monkeypatch):
    content = pack(b"a" * (2**20 - 1) + b"\n") * 9
    with pytest.raises(tkd.DataError, match=f"the {codec} stream inflates over 200 times"):
        lines_of(content, tmp_path)
    monkeypatch.setenv("TORCHKG_DATA_MAX_INFLATION", "1e6")
    assert len(lines_of(content, tmp_path)) == 9


@every_codec
def test_a_compressed_log_is_read_but_not_added_to(codec, pack, tmp_path):
    (tmp_path / "log").write_bytes(pack(b"template,1\n"))
    with pytest.raises(tkd.DataError, match="compressed, so rows cannot be added"):
        tkd.MeasurementCollector(tmp_path / "log").record("template", [], 2)
    assert [trial.performance for trial in tkd.MeasurementTable.load(tmp_path / "log")] == [1]


@pytest.mark.parametrize(
    ("suffix", "unpack"),
    [
        (".bz2", bz2.decompress),
        (".XZ", lzma.decompress),
        (".zst", lambda data: pa.input_stream(pa.py_buffer(data), "zstd").read()),
    ],
)
def test_a_suffix_chooses_the_codec_and_hides_no_format(suffix, unpack, tmp_path):
    kg = tkd.KnowledgeGraph.from_labelled([("word", "r", "b")])
    for name in ("g.tsv", "g.csv", "g.parquet"):
        kg.export(tmp_path / f"{name}{suffix}")
        assert list(tkd.KnowledgeGraph.load(tmp_path / f"{name}{suffix}").entities) == ["b", "word"]
    tkd.Treebank([(["word"], [0], ["root"])]).save(tmp_path / f"bank{suffix}")
    assert list(tkd.Treebank.load(tmp_path / f"bank{suffix}")[0].words) == ["word"]
    tkd.Vocabulary(["word"]).save(labels := tmp_path / f"labels.json{suffix}")
    feature = {"is_use": 1, "feature_length": "var_length", "data_type": "string_list"}
    schema = tkd.get_feature_description({"feature": {"x": feature | {"vocabulary": labels}}})
    assert list(schema["x"].vocabulary) == ["word"]
    assert [b"word" in unpack(file.read_bytes()) for file in tmp_path.iterdir()] == [True] * 5


def test_zstd_may_start_with_a_frame_to_skip(tmp_path):
    skipped = bytes.fromhex("502a4d18 04000000 0b000000")
    assert lines_of(skipped + PACKERS["zstd"](b"a\n"), tmp_path) == ["a"]


@pytest.mark.parametrize("line", ["BZh9", "x^2"])
def test_text_that_starts_like_a_compressed_file_is_text(line, tmp_path):
    assert lines_of(line.encode(), tmp_path) == [line]


@pytest.mark.parametrize("suffix", [".gz", ".GZ", ".gzip"])
def test_every_writer_takes_the_same_suffixes_for_gzip(suffix, tmp_path):
    with tkd.TFRecordWriter(tmp_path / f"records{suffix}") as writer:
        writer.write_raw(b"word")
    tkd.Treebank([(["word"], [0], ["root"])]).save(tmp_path / f"bank{suffix}")
    tkd.KnowledgeGraph.from_labelled([("word", "r", "b")]).export(
        tmp_path / f"g.tsv{suffix}", "tsv"
    )
    assert [b"word" in gzip.decompress(f.read_bytes()) for f in tmp_path.iterdir()] == [True] * 3


def test_a_summary_shows_labels_as_they_are_written():
    rows = [{"label": "007", "count": 1234, "unused": None}]
    rows += [{"label": "<b>\n", "count": 0.5, "unused": None}]
    summary = Summary(file_name="1e3", top_labels=rows, empty=[])
    assert repr(summary).splitlines() == [
        "file name  1e3",
        "",
        "top labels:",
        "label    count",
        "007      1,234",
        r"'<b>\n'  0.5",
    ]
    cells = [
        text for text in ElementTree.fromstring(summary._repr_html_()).itertext() if text != "\n"
    ]
    assert cells == [
        "file name",
        "1e3",
        "top labels",
        "label",
        "count",
        "007",
        "1,234",
        r"'<b>\n'",
        "0.5",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have their own cache folders")
def test_the_cache_follows_our_variable_then_xdg_then_the_home_folder(monkeypatch):
    for name, value in {"HOME": "/h", "XDG_CACHE_HOME": "/x", "TORCHKG_DATA_CACHE": "/t"}.items():
        monkeypatch.setenv(name, value)
    assert cache_folder() == "/t"
    monkeypatch.setenv("TORCHKG_DATA_CACHE", "")
    assert cache_folder() == "/x/torchkg_data"
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert cache_folder() == "/h/.cache/torchkg_data"
