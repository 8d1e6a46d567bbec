import gzip
import os
import shutil
import tracemalloc
import zlib

import fsspec
import pytest

import torchkg_data as tkd
from tests.helpers import epoch
from tests.tfrecord.reference import framed, ids_of, numbered, rows_of, saved
from torchkg_data.tfrecord.reading import fetching
from torchkg_data.tfrecord.reading.stream import Stream

SCHEMA = {"id": tkd.FixedLenFeature([], "int64")}
RECORDS = numbered(6)
CLEAN = framed(*RECORDS)


def dataset(paths, **options):
    return tkd.TFRecordDataset(paths, SCHEMA, **{"batch_size": 4, **options})


def test_lists_folders_globs_and_urls_give_the_same_records(tmp_path, server):
    folder = tmp_path / "data [1]"
    folder.mkdir()
    files = [saved(folder / f"part-{n}", framed(*numbered(5, 5 * n))) for n in range(3)]
    memory = fsspec.filesystem("memory")
    for file in files:
        memory.pipe(f"/{tmp_path.name}/{file.name}", file.read_bytes())
        saved(tmp_path / file.name, gzip.compress(file.read_bytes()))
    for name in ("_SUCCESS", ".part-0.crc", "dataset_info.json"):
        saved(folder / name, b"no records in here")
    folder.chmod(0o555)
    urls = [f"memory://{tmp_path.name}", f"memory://{tmp_path.name}/part-*", f"file://{folder}"]
    served = [f"{server}/part-{n}" for n in range(3)]
    for paths in (files, folder, f"{tmp_path}/part-?", served, *urls):
        assert ids_of(dataset(paths)) == list(range(15))
        assert sorted(ids_of(dataset(paths, shuffle=True))) == list(range(15))
    assert len(os.listdir(folder)) == 6


def test_archives_are_read_and_subfolders_need_a_glob(tmp_path):
    (tmp_path / "h/day").mkdir(parents=True)
    saved(tmp_path / "h/a", CLEAN)
    saved(tmp_path / "h/day/b", CLEAN)
    archive = shutil.make_archive(str(tmp_path / "h"), "zip", tmp_path, "h")
    assert ids_of(dataset(f"zip://h/a::{archive}")) == list(range(6))
    assert ids_of(dataset(f"{tmp_path}/h/**")) == list(range(6)) * 2
    for folder in (tmp_path / "h", f"zip://h::{archive}"):
        with pytest.raises(tkd.DataError, match=r"subfolder.*day/b.*h/\*\*"):
            dataset(folder)


def test_a_remote_plain_file_resumes_in_its_middle(tmp_path, server):
    saved(tmp_path / "plain", CLEAN)
    fsspec.filesystem("memory").pipe(f"/{tmp_path.name}/plain", CLEAN)
    for remote in map(dataset, [f"{server}/plain", f"memory://{tmp_path.name}/plain"]):
        remote.load_state_dict({**remote.state_dict(), "step": 1})
        assert ids_of(remote) == [4, 5]


@pytest.mark.parametrize("name", ["absent", "*.tfrecord", ""])
def test_nothing_to_read_is_file_not_found(name, tmp_path):
    with pytest.raises(FileNotFoundError):
        dataset(tmp_path / name)


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(CLEAN),
        zlib.compress(CLEAN),
        zlib.compress(CLEAN, 1),
        gzip.compress(CLEAN[:50]) + gzip.compress(b"") + gzip.compress(CLEAN[50:]) + bytes(9),
    ],
    ids=["gzip", "zlib", "fast zlib", "members"],
)
def test_compression_is_detected_whatever_the_name(content, tmp_path, chunked):
    empty = [saved(tmp_path / "a", b""), saved(tmp_path / "b", gzip.compress(b""))]
    assert ids_of(dataset([*empty, saved(tmp_path / "c", content)])) == list(range(6))
    assert len(dataset(empty, shuffle=True)) == len(list(dataset(empty))) == 0


@pytest.mark.parametrize("size", [376, 35_615, 559_903])
def test_a_plain_file_may_start_like_a_compressed_one(size, tmp_path):
    path = saved(tmp_path / "file.gz", framed(bytes(size)))
    assert rows_of(tkd.TFRecordDataset(path, batch_size=1, raw=True)) == [{"record": bytes(size)}]


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_that_changes_after_indexing_is_refused(shuffle, pack, tmp_path):
    records = dataset(saved(tmp_path / "file", pack(framed(*numbered(2000)))), shuffle=shuffle)
    ids_of(records)
    saved(tmp_path / "file", pack(CLEAN))
    with pytest.raises(tkd.DataError, match="file has changed"):
        ids_of(records)


def test_damage_that_leaves_the_size_and_time_is_found_while_reading(tmp_path):
    data = bytearray(framed(*numbered(200)))
    path = saved(tmp_path / "file", data)
    records, status = dataset(path, batch_size=150), path.stat()
    data[len(framed(*numbered(140))) + 15] ^= 1
    os.utime(saved(path, data), ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(tkd.DataError, match=r"record 140 .* checksum .* has changed"):
        ids_of(records)


def test_plain_files_are_read_where_the_system_has_no_pread(tmp_path, monkeypatch):
    monkeypatch.setattr("torchkg_data.tfrecord.reading.fetching.HAS_PREAD", False)
    assert ids_of(dataset(saved(tmp_path / "file", CLEAN))) == list(range(6))


def test_files_that_cannot_be_mapped_are_shuffled_alike(tmp_path, monkeypatch):
    def refuse(_):
        raise OSError("No such device")

    for n in range(3):
        saved(tmp_path / str(n), framed(*numbered(9, 9 * n)))
    expected = ids_of(dataset(tmp_path, shuffle=True))
    monkeypatch.setattr("pyarrow.memory_map", refuse)
    assert ids_of(dataset(tmp_path, shuffle=True)) == expected
    monkeypatch.setattr("pyarrow.memory_map", None)
    monkeypatch.setattr("torchkg_data.tfrecord.reading.fetching.MAX_MAPPED", 2)
    assert ids_of(dataset(tmp_path, shuffle=True)) == expected


def test_the_cached_index_serves_only_the_unchanged_file(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHKG_DATA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("torchkg_data.tfrecord.reading.index_cache.MIN_BYTES", 0)
    monkeypatch.setattr("torchkg_data.tfrecord.reading.index_cache.MIN_AGE_SECONDS", -1)
    path = saved(tmp_path / "file", CLEAN)
    state = dataset(path).state_dict()
    with monkeypatch.context() as patch:
        patch.delattr("torchkg_data.tfrecord.reading.index_cache.index_file")
        assert (ids_of(dataset(path)), dataset(path).state_dict()) == (list(range(6)), state)
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        saved(path, framed(*RECORDS[::-1]))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ids_of(dataset(path)) == [5, 4, 3, 2, 1, 0]
    [entry] = (tmp_path / "cache").rglob("*.npz")
    saved(entry, entry.read_bytes()[:100])
    assert ids_of(dataset(path)) == [5, 4, 3, 2, 1, 0]


def test_a_shuffle_of_large_compressed_shards_mixes_them_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("torchkg_data.tfrecord.reading.fetching.SEGMENT_BYTES", 200_000)
    monkeypatch.setattr("torchkg_data._io.compression.CHUNK_BYTES", 20_000)
    for shard in range(5):
        with tkd.TFRecordWriter(tmp_path / f"{shard}.gz") as writer:
            ids = range(1000 * shard, 1000 * shard + 1000)
            writer.write_batch({"id": ids, "load": [bytes(5000)] * 1000})
    records = dataset(tmp_path, shuffle=True, batch_size=50)
    tracemalloc.start()
    ids, peak = ids_of(records), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sorted(ids) == list(range(5000))
    assert len({id // 1000 for id in ids[:50]}) == 4
    assert peak < 6_000_000  # of 25 MB
    records.load_state_dict({**records.state_dict(), "epoch": 0, "step": 61})
    assert ids_of(records) == ids[61 * 50 :]


def test_many_threads_decode_the_same_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("torchkg_data._runtime.threads._usable_cores", lambda: 8)
    with tkd.TFRecordWriter(tmp_path / "file") as writer:
        writer.write_batch({"id": range(3000), "list": [["a"] * (i % 7) for i in range(3000)]})
    one, many = (tkd.TFRecordDataset(tmp_path / "file", None, 999, threads=n) for n in (1, 8))
    assert epoch(one) == epoch(many)


@pytest.mark.parametrize("shuffle", [False, True])
def test_passes_side_by_side_inflate_a_file_once_each(shuffle, tmp_path, monkeypatch):
    path = saved(tmp_path / "file", gzip.compress(framed(*numbered(200))))
    records, opened = dataset(path, shuffle=shuffle), []
    monkeypatch.setattr(fetching, "Stream", lambda *given: opened.append(given) or Stream(*given))
    loader = records.loader()
    for pair in ((records, records), (loader, loader), (records, records.map(lambda b, _: b))):
        opened.clear()
        for batches in zip(*zip(*pair, strict=True), strict=True):
            assert sorted(ids_of(batches)) == list(range(200))
        assert len(opened) == 2


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_an_archive_is_not_opened_for_each_shard_and_is_seen_to_change(kind, tmp_path, monkeypatch):
    def pack(start):
        for n in range(30):
            saved(tmp_path / f"in/{n:02}", framed(*numbered(start + 1, n)[start:]))
        return f"{kind}://in/*::{shutil.make_archive(tmp_path / 'all', kind, tmp_path, 'in')}"

    (tmp_path / "in").mkdir()
    url, opened, open_url = pack(0), [], fsspec.core.url_to_fs
    monkeypatch.setattr("fsspec.core.url_to_fs", lambda url: opened.append(url) or open_url(url))
    records = dataset(url)
    assert ids_of(records) == sorted(ids_of(dataset(url, shuffle=True))) == list(range(30))
    assert len(opened) < 15
    next(begun := iter(records))
    assert ids_of(dataset(pack(500))) == list(range(500, 530))
    with pytest.raises(tkd.DataError, match="has changed"):
        list(begun)
