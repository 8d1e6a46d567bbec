import bz2
import gzip
import random
import tracemalloc
import zlib

import pytest

import torchkg_data as tkd
from tests.tfrecord.reference import example, framed, header, ids_of, numbered, saved
from tests.tfrecord.test_files import CLEAN, RECORDS, dataset

pytestmark = pytest.mark.filterwarnings("ignore:records were left out")

STARTS = [len(framed(*RECORDS[:n])) for n in range(7)]


@pytest.mark.slow
def test_any_damaged_byte_is_found_and_costs_one_record(tmp_path, chunked):
    for at in range(len(CLEAN)):
        path = saved(tmp_path / "file", CLEAN[:at] + bytes([CLEAN[at] ^ 0x40]) + CLEAN[at + 1 :])
        number = sum(start <= at for start in STARTS) - 1
        part = "length" if at - STARTS[number] < 12 else "data"
        message = f"file, record {number} at byte {STARTS[number]}: .*checksum .* {part}"
        with pytest.raises(tkd.DataError, match=message):
            dataset(path)
        rest = dataset(path, on_error="skip", batch_size=1)
        assert (len(rest), rest.num_skipped) == (5, 1)
        assert ids_of(rest) == [n for n in range(6) if n != number]


def test_lost_bytes_cost_only_their_own_record(tmp_path):
    path = saved(tmp_path / "file", CLEAN[: STARTS[2] + 15] + CLEAN[STARTS[2] + 25 :])
    assert ids_of(dataset(path, on_error="skip")) == [0, 1, 3, 4, 5]


@pytest.mark.slow
def test_a_cut_anywhere_inside_a_record_is_found(tmp_path, chunked):
    for size in set(range(len(CLEAN))) - set(STARTS):
        path, number = saved(tmp_path / "file", CLEAN[:size]), sum(s <= size for s in STARTS) - 1
        with pytest.raises(
            tkd.DataError, match=f"record {number} at byte {STARTS[number]}: .*ends"
        ):
            dataset(path)
        if number:
            assert ids_of(dataset(path, on_error="skip")) == list(range(number))


@pytest.mark.slow
@pytest.mark.parametrize("compress", [gzip.compress, zlib.compress])
def test_a_cut_or_damaged_compressed_file_is_found(compress, tmp_path, chunked):
    content = compress(CLEAN)
    for size in range(1, len(content)):
        with pytest.raises(tkd.DataError, match=r"file, record \d at byte"):
            dataset(saved(tmp_path / "file", content[:size]))
    for bad in (content[:-1], content[:-1] + bytes([content[-1] ^ 1]), content + b"rubbish"):
        with pytest.raises(tkd.DataError, match=f"record 6 at byte {len(CLEAN)} once inflated"):
            dataset(saved(tmp_path / "file", bad))
        assert ids_of(dataset(tmp_path / "file", on_error="skip")) == list(range(6))


def test_a_length_is_not_trusted_past_the_limit(tmp_path):
    with pytest.raises(tkd.DataError, match=r"record 6 .* over max_record_bytes=268,435,456"):
        dataset(saved(tmp_path / "file", CLEAN + header(2**64 - 1)))
    assert ids_of(dataset(tmp_path / "file", on_error="skip")) == list(range(6))
    path = saved(tmp_path / "file", framed(RECORDS[0], bytes(100), RECORDS[1]))
    assert ids_of(dataset(path, on_error="skip", max_record_bytes=99)) == [0, 1]


@pytest.mark.parametrize("on_error", ["raise", "skip"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (b"id,text\n1,apple\n2,pear\n", "no TFRecord file: it starts with b'id,text"),
        (gzip.compress(gzip.compress(CLEAN)), "compressed twice"),
        (bz2.compress(CLEAN), "compressed with bzip2. Unpack it, or use gzip"),
    ],
)
def test_another_kind_of_file_is_named(content, cause, on_error, tmp_path):
    paths = [saved(tmp_path / "good", CLEAN), saved(tmp_path / "other", content)]
    with pytest.raises(tkd.DataError, match=f"other, record 0 at byte 0.*{cause}"):
        dataset(paths, on_error=on_error)


def test_skipping_keeps_several_shards_in_step(tmp_path):
    paths = [
        saved(tmp_path / "a", framed(b"no", *numbered(3), b"no")),
        saved(tmp_path / "b", framed(b"no")),
        saved(tmp_path / "c", gzip.compress(framed(*numbered(2, 3), b"no", *numbered(2, 5))[:-1])),
    ]
    for shuffle in (False, True):
        rest = dataset(paths, on_error="skip", shuffle=shuffle)
        assert (sorted(ids_of(rest)), rest.num_skipped) == (list(range(6)), 5)


@pytest.mark.slow
def test_records_within_a_damaged_record_are_not_taken_for_the_files_own(tmp_path, chunked):
    content = framed(RECORDS[0], example(id=[1], blob=[framed(*numbered(2, 666))]), RECORDS[2])
    for at in range(STARTS[1], len(content) - len(framed(RECORDS[2]))):
        flipped = content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
        assert ids_of(dataset(saved(tmp_path / "file", flipped), on_error="skip")) == [0, 2]
        # A cut just after an inner record cannot be told from bytes lost before that record.
        if not content[:at].endswith(tuple(map(framed, numbered(2, 666)))):
            assert ids_of(dataset(saved(tmp_path / "file", content[:at]), on_error="skip")) == [0]


def test_a_record_that_has_lost_more_than_follows_it_costs_only_itself(tmp_path, chunked):
    content = framed(RECORDS[0]) + framed(bytes(9999))[:50] + framed(*RECORDS[1:])
    rest = dataset(saved(tmp_path / "file", content), on_error="skip")
    assert (ids_of(rest), rest.num_skipped) == (list(range(6)), 1)
    with pytest.warns(tkd.DataWarning, match="any number of records"):
        assert ids_of(dataset(saved(tmp_path / "file", content[:-1]), on_error="skip")) == [0]


def test_a_shard_is_skipped_whole_only_if_it_is_framed_as_records_are(tmp_path):
    paths = [saved(tmp_path / "good", CLEAN), saved(tmp_path / "bad", b"!" + framed(b"one")[1:])]
    assert dataset(paths, on_error="skip").num_skipped == 1
    saved(tmp_path / "bad", bytes(4096))
    with pytest.raises(tkd.DataError, match="no record in it is not skipped"):
        dataset(paths, on_error="skip")


def test_the_warning_says_that_damaged_compression_hides_its_losses(tmp_path):
    with pytest.warns(tkd.DataWarning, match="such as .*file, .*any number of records"):
        dataset(saved(tmp_path / "file", gzip.compress(CLEAN)[:-20]), on_error="skip")


def test_the_limit_on_inflation_is_no_damage_to_skip(tmp_path, monkeypatch):
    monkeypatch.setattr("torchkg_data.tfrecord.reading.stream._FREELY_INFLATED", 3 << 20)
    content = gzip.compress(framed(*[example(id=[0], mask=[bytes(1 << 20)])] * 9))
    with pytest.raises(tkd.DataError, match=r"record 2 .* TORCHKG_DATA_MAX_INFLATION"):
        dataset(saved(tmp_path / "file", content), on_error="skip")


@pytest.mark.slow
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("limit", [1000, 10**6], ids=["too large", "unfit"])
def test_what_is_left_out_is_not_held_in_memory(limit, pack, shuffle, tmp_path):
    bad = framed(bytes(500_000)) * 30
    content = pack(bad + framed(RECORDS[0]) + bad + framed(RECORDS[1]) + bad)
    tracemalloc.start()
    options = {"on_error": "skip", "shuffle": shuffle, "max_record_bytes": limit}
    ids = ids_of(dataset(saved(tmp_path / "file", content), **options))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sorted(ids) == [0, 1]
    assert peak < 14_000_000  # of 45 MB


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::torchkg_data.DataWarning")
@pytest.mark.parametrize("bridged", [0, 40])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_reading_around_what_is_left_out_gives_every_other_record(
    pack, bridged, tmp_path, monkeypatch
):
    monkeypatch.setattr("torchkg_data.tfrecord.reading.shards._BRIDGED_BYTES", bridged)
    chance = random.Random(0)
    faults = [framed(b"unfit"), framed(b"damaged")[:-1] + b"?", framed(bytes(100))]
    for _ in range(40):
        kept, paths = [], [tmp_path / "a", tmp_path / "b"]
        for path in paths:
            parts = [framed(record) for record in numbered(chance.randint(1, 6), len(kept))]
            kept += range(len(kept), len(kept) + len(parts))
            for fault in chance.choices(faults, k=chance.randint(0, 6)):
                parts.insert(chance.randint(0, len(parts)), fault)
            saved(path, pack(b"".join(parts)))
        options = {"on_error": "skip", "max_record_bytes": 99, "batch_size": chance.randint(1, 7)}
        assert ids_of(dataset(paths, **options)) == kept
        assert sorted(ids_of(dataset(paths, shuffle=True, **options))) == kept
        ranks = [ids_of(dataset(paths, rank=rank, world_size=5, **options)) for rank in range(5)]
        assert {id for ids in ranks for id in ids} == set(kept)
