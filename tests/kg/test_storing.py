import contextlib
import multiprocessing
import os
import pickle
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import torchkg_data as tkd
from tests.conftest import ROOT
from tests.helpers import epoch
from tests.kg.reference import labelled, random_graph
from torchkg_data.kg.store import array_file, verdicts

TRAIN = [("é", "r", "a\tb"), ("é", "r", "c"), ("c", "s", "é"), ("d", "r", "c"), ("d", "r", "c")]
KG = tkd.KnowledgeGraph.from_labelled(TRAIN, [("c", "r", "d")], [("e", "s", "c")])


def everything(kg):
    splits = [getattr(kg, split).tolist() for split in ("train", "valid", "test")]
    return splits, list(kg.entities), list(kg.relations)


def batches(kg, **options):
    return epoch(tkd.NormalSamplingDataset(kg, 3, neg_ent=9, bernoulli=True, **options))


@pytest.fixture
def path(tmp_path):
    KG.save(tmp_path / "graph")
    return tmp_path / "graph"


def test_format_version_1_opens_whole():
    kg = tkd.KnowledgeGraph.load(ROOT / "tests/fixtures/version-1.tkg", verify=True)
    assert labelled(kg) == TRAIN[:4]
    assert (everything(kg), kg.num_duplicates) == (everything(KG), 1)
    assert batches(kg, neg_rel=1) == batches(KG, neg_rel=1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["labels", "ids", "real"])
def test_a_saved_graph_is_the_same_and_needs_no_indexing(name, tmp_path, request, monkeypatch):
    kg = {"labels": KG, "ids": random_graph()}.get(name) or request.getfixturevalue("wn18rr")
    kg.save(tmp_path / "graph")
    monkeypatch.delattr("torchkg_data.kg.data.build_index")
    for source in (tmp_path / "graph", f"simplecache::file://{tmp_path}/graph"):
        saved = tkd.KnowledgeGraph.load(source, verify=True)
        assert everything(saved) == everything(kg)
        ours, theirs = (
            tkd.NormalSamplingDataset(graph, 999, bernoulli=True) for graph in (kg, saved)
        )
        theirs.load_state_dict(ours.state_dict())
        assert epoch(ours) == epoch(theirs)


def test_a_mapped_graph_pickles_as_its_path_and_notices_a_replacement(wn18rr, path, monkeypatch):
    wn18rr.save(path)
    monkeypatch.chdir(path.parent)
    kg = tkd.KnowledgeGraph.load("graph")
    monkeypatch.chdir("/")
    dataset = tkd.NormalSamplingDataset(kg, 50_000, bernoulli=True, subsampling=False)
    pickled = pickle.dumps(dataset)
    assert len(pickled) < 3000
    expected = epoch(pickle.loads(pickled))
    KG.save(path)
    assert epoch(dataset) == expected
    with pytest.raises(tkd.DataError, match="has been replaced"):
        pickle.loads(pickled)


def test_a_save_that_is_killed_leaves_the_old_graph(path):
    def die_before_the_end():
        os.fsync = lambda _: os._exit(9)
        random_graph().save(path)

    process = multiprocessing.get_context("fork").Process(target=die_before_the_end)
    process.start()
    process.join()
    assert process.exitcode == 9
    assert everything(tkd.KnowledgeGraph.load(path, verify=True)) == everything(KG)


@pytest.mark.slow
def test_any_cut_or_damaged_byte_is_found(path):
    whole = path.read_bytes()
    for at in range(len(whole)):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(content)
            with pytest.raises(tkd.DataError):
                tkd.KnowledgeGraph.load(path)
    path.write_bytes(whole[:8] + b"\4" + whole[9:])
    with pytest.raises(tkd.DataError, match=r"version 4.*Upgrade"):
        tkd.KnowledgeGraph.load(path)


def flip_a_bit(path):
    with open(path, "r+b") as file:
        file.seek(-64, os.SEEK_END)
        byte = file.read(1)[0]
        file.seek(-64, os.SEEK_END)
        file.write(bytes([byte ^ 1]))


@pytest.fixture
def checks(monkeypatch):
    """Every file counts as large. The list has an item for each pass over a file's checksums."""
    found, usual = [], array_file.progress_bar
    monkeypatch.setattr(verdicts, "MIN_BYTES", 0)

    def bar(stage, *arguments, **options):
        found.extend([stage] * (stage == "verifying"))
        return usual(stage, *arguments, **options)

    monkeypatch.setattr(array_file, "progress_bar", bar)
    return found


def test_a_file_that_was_just_saved_is_checked_only_on_request_or_after_a_change(checks, path):
    pickled = pickle.dumps(tkd.KnowledgeGraph.load(path))
    pickle.loads(pickled)
    assert not checks
    tkd.KnowledgeGraph.load(path, verify=True)
    assert len(checks) == 1
    before = path.stat()
    flip_a_bit(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    for reopen in (lambda: tkd.KnowledgeGraph.load(path), lambda: pickle.loads(pickled)):
        with pytest.raises(tkd.DataError, match="fails its checksum"):
            reopen()


def test_a_copy_is_checked_until_it_has_settled(checks, path, tmp_path, monkeypatch):
    (copy := tmp_path / "copy").write_bytes(path.read_bytes())
    for age, total in [(999, 1), (999, 2), (-1, 3), (-1, 3)]:
        monkeypatch.setattr(verdicts, "MIN_AGE_SECONDS", age)
        tkd.KnowledgeGraph.load(copy)
        assert len(checks) == total
    monkeypatch.setenv("TORCHKG_DATA_CACHE", str(path))  # No folder can be made there.
    assert everything(tkd.KnowledgeGraph.load(copy)) == everything(KG)


def test_damage_that_verify_finds_ends_the_old_verdict(checks, path, monkeypatch):
    monkeypatch.setattr(array_file, "_checksum", lambda *_: 0)  # The disk gives other bytes now.
    tkd.KnowledgeGraph.load(path)
    for verify in (True, None):
        with pytest.raises(tkd.DataError, match="fails its checksum"):
            tkd.KnowledgeGraph.load(path, verify=verify)


@pytest.mark.slow
def test_unverified_damage_gives_batches_or_a_data_error(path):
    kg = random_graph(400, 40, 6)
    batches(kg, neg_rel=1)
    kg.save(path)
    whole, chance, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(300):
        content = bytearray(whole)
        for _ in range(chance.randint(1, 9)):
            at = chance.randrange(2048, len(whole), 4)
            content[at : at + 4] = chance.choice([0, 1, 39, 40, 2**31, 2**32 - 1]).to_bytes(
                4, "little"
            )
        path.unlink()
        path.write_bytes(content)
        for options in ({"neg_rel": 1}, {"pools": "train", "degree_power": 1}):
            refused += 1
            with contextlib.suppress(tkd.DataError):
                list(
                    tkd.NormalSamplingDataset(
                        tkd.KnowledgeGraph.load(path, verify=False), 99, **options
                    )
                )
                refused -= 1
    assert 0 < refused < 600


LABEL = st.sampled_from(
    ["head", "relation", "tail", '"a"', '"b"', "7", "a,b", "x y", ",", "é", "sep=;"]
)


@pytest.mark.slow
@given(
    st.lists(st.tuples(LABEL, LABEL, LABEL), min_size=1, max_size=4),
    st.sampled_from(["openke", "tsv"]),
)
def test_an_exported_folder_loads_with_the_same_ids(tmp_path_factory, rows, format):
    kg = tkd.KnowledgeGraph.from_labelled(rows, test=[("z", "z", "a")], columns=(0, 1, 2))
    folder = tmp_path_factory.mktemp("export")
    kg.export(folder, format)
    assert everything(tkd.KnowledgeGraph.load(folder)) == everything(kg)


def test_exporting_a_real_graph_gives_openkes_own_files(fb15k237, data, tmp_path):
    fb15k237.export(tmp_path / "out", "openke")
    for file in (tmp_path / "out").iterdir():
        assert file.read_text().split() == Path(data, "kg/FB15K237", file.name).read_text().split()
    with pytest.raises(FileExistsError):
        fb15k237.export(tmp_path / "out", "tsv")
    with pytest.raises(ValueError, match="one file, which has no place for the valid"):
        fb15k237.export(tmp_path / "one.tsv", "tsv")


@pytest.mark.parametrize("format", ["openke", "tsv"])
def test_a_label_that_the_format_cannot_hold_is_an_error(format, tmp_path):
    with pytest.raises(tkd.DataError, match=r"'a\\tb'"):
        KG.export(tmp_path / "out", format)
    assert not os.listdir(tmp_path)
