"""A folder or a glob gives one whole dataset, or is refused with advice that works."""

import gzip
import random
import shlex
import shutil
import string

import fsspec
import pytest

import torchkg_data as tkd
from tests.tfrecord.reference import framed, ids_of, numbered, saved
from torchkg_data.cli import main
from torchkg_data.tfrecord.reading.finding.shard_sets import refuse_broken_sets
from torchkg_data.tfrecord.reading.finding.splits import by_split

pytestmark = pytest.mark.filterwarnings("error::torchkg_data.DataWarning")

TFDS = (
    "t-train.tfrecord-00000-of-00002 t-train.tfrecord-00001-of-00002 t-{}.tfrecord-00000-of-00001"
)


def shards(folder, names):
    """Write a file for each name, whose one record has the name's position as its id."""
    for number, name in enumerate(names.split()):
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        saved(folder / name, framed(*numbered(1, number)))
    return [folder / name for name in names.split()]


def read(paths):
    return sorted(ids_of(tkd.TFRecordDataset(paths, None, 9)))


def advised(paths, problem):
    with pytest.raises(tkd.DataError, match=problem) as caught:
        read(paths)
    given = (advice.arguments.get("paths", ...) for advice in caught.value.advice)
    return [own for own in given if own is not ...]


@pytest.mark.parametrize(
    ("names", "problem", "readings"),
    [
        (TFDS.format("validation"), "different splits", [[0, 1], [2]]),
        (TFDS.format("unsupervised"), "different splits", [[0, 1], [2]]),
        ("train.tfrecord validation.tfrecord test.tfrecord", "different splits", [[0], [2], [1]]),
        ("dataTrain0 dataEval0 dataTrain1", "different splits", [[0, 2], [1]]),
        ("0_train.rec 1_train.rec 0_val.rec", "different splits", [[0, 1], [2]]),
        ("my_test_train-0 my_test_test-0", "different splits", [[0], [1]]),
        ("data.tfrecord data_test.tfrecord", "different splits", [[0], [1]]),
        ("train.rec testa.rec testb.rec", "different splits", [[0], [1, 2]]),
        ("mnisttrain.rec mnisttest.rec mnistval.rec", "different splits", [[0], [1], [2]]),
        ("trainimages.rec testimages.rec", "different splits", [[0], [1]]),
        ("train.tf_record predict.tf_record", "different splits", [[0], [1]]),
        ("trn.rec tst.rec", "different splits", [[0], [1]]),
        ("x-00000-of-00003 x-00002-of-00003", "2 of its 3 shards.*number 1", []),
        ("x-00000-of-00003.gz x-00001-of-00003.gz", "2 of its 3 shards.*number 2", []),
        ("x_2_of_3.tfrecord x_3_of_3.tfrecord", "2 of its 3 shards.*number 1", []),
        ("x-00001-of-00002", "1 of its 2 shards.*number 0", []),
        ("x-0-of-1 x-0-of-2 x-1-of-2", "a set of 1 and of a set of 2", [[0], [1, 2]]),
        ("x-0-of-2 x-1-of-2 x-0-of-2.gz", "the same shard", [[0, 1]]),
        ("x-0-of-1-1a2b x-0-of-1-3c4d", "the same shard", [[0]]),
    ],
)
def test_what_is_not_one_whole_dataset_is_refused_unless_listed(names, problem, readings, tmp_path):
    files = shards(tmp_path, names)
    saved(tmp_path / "features.json", b"{}")
    for paths in (tmp_path, tmp_path / "*", f"simplecache::{tmp_path}/*"):
        globs = advised(paths, f"{problem}.*paths=")
        assert list(map(read, globs)) == readings
        assert all("*" in glob for glob in globs)
    assert read(files) == list(range(len(files)))


@pytest.mark.parametrize(
    ("names", "readings"),
    [
        ("a day/b day/deeper/c", [[0, 1, 2], [0]]),
        ("a b day/c", [[0, 1, 2], [0, 1]]),
        ("day=1/part-0 day=2/part-0", [[0, 1]]),
        ("Split-train/data Split-eval/data", [[0], [1]]),
        ("1.0/" + TFDS.format("test").replace(" ", " 1.0/"), [[0, 1], [2]]),
    ],
)
def test_records_in_subfolders_are_not_left_out(names, readings, tmp_path):
    files = shards(folder := tmp_path / "data [1]", names)
    saved(files[-1].parent / "dataset_info.json", b"{}")
    fsspec.filesystem("memory").put(
        str(shutil.copytree(folder, tmp_path / "d")), str(tmp_path), True
    )
    archive = shutil.make_archive(str(tmp_path / "z"), "zip", tmp_path, "d")
    for paths in (folder, f"memory://{tmp_path}", f"zip://d::{archive}"):
        assert list(map(read, advised(paths, "subfolder"))) == readings


def test_a_glob_is_refused_for_what_it_matches_and_leaves_out(tmp_path):
    shards(tmp_path, "x-0-of-2 x-1-of-2 Split-train/data Split-eval/data")
    assert list(map(read, advised(tmp_path / "x-0*", "1 of its 2 shards"))) == [[0, 1]]
    assert list(map(read, advised(tmp_path / "*/data", "different splits"))) == [[2], [3]]
    assert list(map(read, advised([tmp_path / "x*", tmp_path / "x-0*"], "twice"))) == [[0, 1]]
    advised(tmp_path / "*", "subfolder")
    assert read([tmp_path / "x-0*", tmp_path / "x-1*"]) == [0, 1]
    assert read([tmp_path, tmp_path / "Split-train", tmp_path / "Split-eval"]) == [0, 1, 2, 3]


@pytest.mark.parametrize("copy", ["a.rec.gz", "a (1).rec", "a_backup.rec", "Copy of a.rec", "link"])
def test_a_copy_of_a_shard_is_refused(copy, tmp_path):
    first, _ = shards(tmp_path, "a.rec b.rec")
    if copy == "link":
        (tmp_path / copy).symlink_to(first)
    else:
        saved(tmp_path / copy, gzip.compress(first.read_bytes()))
    assert list(map(read, advised(tmp_path, "same shard"))) == [[0, 1]]


@pytest.mark.parametrize(
    "names",
    [
        "train-00000-of-00002-1a2b train-00001-of-00002-3c4d",
        "x-1-of-2 x-2-of-2",
        "monday-0-of-1 tuesday-0-of-2 tuesday-1-of-2",
        "x-0-of-2.en x-1-of-2.en x-0-of-2.fr x-1-of-2.fr",
        "host1-0-of-2 host2-1-of-2",
        "fold-1-of-5 fold-2-of-5",
        "t1lq5of26dm.tfrecord 6of460LeK6d.tfrecord",
        "part-00000 part-00002 latest contest device interval",
        "cat.tfrecord train.tfrecord blood.tfrecord",
        "blood_test.tfrecord xray.tfrecord",
        "train_station test_tube harbour kitchen forest",
        "a(1).tfrecord a(2).tfrecord",
        "_a.tfrecord __.tfrecord -b.tfrecord",
        "test-0 test-1",
        "constrain restrain latest contest protest trainer tester",
    ],
)
def test_sound_folders_are_read_whole(names, tmp_path):
    files = shards(folder := tmp_path / "train/dev", names)
    for name in ("images", "logs", "_temporary", "empty"):
        (folder / name).mkdir()
    (folder / "images/loop").symlink_to(folder)
    for name in ("_metadata", "stats.json", "images/cat.jpg"):
        saved(folder / name, b"no records in here")
    saved(folder / "_SUCCESS", b"")
    shards(folder, "logs/events.out.tfevents.1 _temporary/part-0")
    assert read(folder) == read(folder / "*") == list(range(len(files)))


def test_equal_files_with_unrelated_names_are_both_read(tmp_path):
    for name in ("part-1", "part-10", "part-1-2", "part-2-1"):
        saved(tmp_path / name, framed(*numbered(1, len(name) // 8)))
    assert read(tmp_path) == [0, 0, 1, 1]


@pytest.mark.parametrize("split", ["extra", "test"])
def test_two_versions_of_a_dataset_are_read_one_at_a_time(split, tmp_path):
    name = "m-{}.tfrecord-00000-of-00001".format
    shards(tmp_path, f"ds/1.0.0/{name('train')} ds/2.0.0/{name('train')} en/3.0.0/{name('train')}")
    assert read(tmp_path / "*/[23]*/*") == [1, 2]
    for _ in range(2):
        for paths in (tmp_path / "ds", tmp_path / "ds/*/*train*", tmp_path / "ds/**"):
            assert list(map(read, advised(paths, "subfolder|versions"))) == [[0], [1]]
        saved(tmp_path / "ds/2.0.0" / name(split), framed(*numbered(1, 7)))


def test_seeded_names_of_one_dataset_raise_no_doubt():
    chance = random.Random(0)
    words = [
        "latest",
        "contest",
        "device",
        "value",
        "interval",
        "attest",
        "retrain",
        "trainer",
        "devon",
        "medieval",
        "roof",
    ]
    for _ in range(500):
        split, total = chance.choice(["", "train", "test", "dev"]), chance.randint(1, 12)
        files = []
        for word in chance.sample(words, chance.randint(1, 3)):
            start, gap = chance.randint(0, 1), chance.choice("-_.")
            for n in range(start, start + total):
                mark = "".join(chance.choices(string.hexdigits[:16], k=8))
                tail = chance.choice(["", ".tfrecord", f"-{mark}.gz"])
                files.append(f"/test/{word}{gap}{split}{gap}{n:05}-of-{total:05}{tail}")
        assert not by_split(files), files
        refuse_broken_sets(files, set(files))


def test_files_that_are_named_for_random_ids_are_no_splits():
    chance, letters = random.Random(0), string.ascii_letters + string.digits + "-_"
    ids = ["".join(chance.choices(letters, k=11)) for _ in range(3000)]
    assert not by_split([f"{id}.tfrecord" for id in (*ids, "q7Val9xk_2B", "Zdd-dev4KpW")])


def test_the_datamodule_and_the_command_advise_in_their_own_terms(tmp_path, capsys):
    shards(tmp_path, TFDS.format("test"))
    glob = str(tmp_path / "t-test*")
    with pytest.raises(tkd.DataError) as caught:
        tkd.TFRecordDataModule(glob, None, 9, valid=tmp_path).val_dataloader()
    assert f"valid={glob!r}" in str(caught.value)
    assert main(["inspect", str(tmp_path)])
    assert f"pass {shlex.quote(glob)}" in capsys.readouterr().err


def test_a_dict_of_weights_is_refused_and_listing_a_file_again_weighs_it(tmp_path):
    a, b = shards(tmp_path, "a b")
    with pytest.raises(tkd.DataError, match=r"no weights.*tkd\.mix"):
        read({a: 0.3, b: 0.7})
    assert read([a] * 3 + [b] * 7) == [0] * 3 + [1] * 7


def test_the_copies_of_a_record_stay_on_one_side_of_a_split(tmp_path):
    a = saved(tmp_path / "a", framed(*numbered(30)))
    b = saved(tmp_path / "b", framed(*numbered(30, 30)))
    copy = saved(tmp_path / "copy", gzip.compress(a.read_bytes()))
    whole = tkd.TFRecordDataset([a, b, a, copy], None, 99)
    rest, test = whole.split(0.25)
    parts = [ids_of(part) for part in (*rest.split(0.3, seed=1), test)]
    assert sorted(id for part in parts for id in part) == sorted(ids_of(whole))
    assert sum(len(set(part)) for part in parts) == 60
    assert abs(test.num_records - 30) <= 1
