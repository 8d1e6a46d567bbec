"""What a release stored opens whole. Each archive in tests/fixtures was made by its commit."""

import json
import pickle
import sys
import zipfile
from pathlib import Path

import pytest

import torchkg_data as tkd
from tests import test_lightning
from tests.conftest import ROOT
from tests.contract.cases import case_in
from tests.helpers import epoch, run_python
from tests.released.datamodules import DATAMODULES
from tests.released.observers import OBSERVERS, kind_of, observe, opened

ARCHIVES = sorted((ROOT / "tests/fixtures").glob("*.zip"))

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:lightning")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="a pickle names a file in /proc")


def expected_by(archive):
    recorded = json.loads(zipfile.Path(archive, "expected.json").read_text())
    # An archive may also hold pickles of datasets and collators, which last for one release.
    pickles = {k: v for k, v in recorded["pickles"].items() if kind_of(k) in OBSERVERS}
    return recorded | {"pickles": pickles}


def each(kind):
    """Runs a test for each archive, and each name and value that it records under `kind`."""
    cases = [
        pytest.param(archive, name, value, id=f"{archive.stem}-{name}")
        for archive in ARCHIVES
        for name, value in expected_by(archive).get(kind, {}).items()
    ]
    return pytest.mark.parametrize(("archive", "name", "expected"), cases)


each_archive = pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.stem)


@pytest.fixture(autouse=True)
def unpacked(archive, tmp_path, monkeypatch):
    with zipfile.ZipFile(archive) as files:
        files.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


@on_linux
@each("pickles")
def test_a_pickle_of_data_holds_what_it_did(name, expected):
    value = pickle.loads(Path("pickles", f"{name}.pickle").read_bytes())
    assert observe(name, value) == observe(name, pickle.loads(pickle.dumps(value))) == expected


@on_linux
@each_archive
def test_each_pickle_opens_before_the_package_is_imported(archive, tmp_path):
    script = """if True:
        import os, pickle, sys, torch
        for name in sys.argv[1:]:
            if not os.fork():
                try:
                    pickle.load(open(f"pickles/{name}.pickle", "rb"))
                    print(name, flush=True)
                finally:
                    os._exit(0)
            os.wait()
    """
    names = list(expected_by(archive)["pickles"])
    assert run_python("-c", script, *names, cwd=tmp_path).split() == names


@each("files")
def test_a_file_holds_what_it_did(name, expected):
    assert observe(name, opened(name)) == expected


@each("states")
def test_a_checkpoint_resumes(name, expected, tmp_path):
    dataset, reference = (case_in(tmp_path, name).make() for _ in range(2))
    dataset.load_state_dict(expected)
    reference.set_epoch(1)
    assert dataset.state_dict() == expected
    assert epoch(dataset) == epoch(reference)[1:]


@each("datamodules")
def test_a_datamodule_resumes(name, expected):
    data, reference = DATAMODULES[name](), DATAMODULES[name]().train_dataloader()
    data.load_state_dict(expected)
    reference.set_epoch(1)
    assert data.state_dict() == expected
    assert epoch(data.train_dataloader()) == epoch(reference)[1:]


@each_archive
def test_a_saved_graph_and_a_lightning_checkpoint_open(archive):
    kg = tkd.KnowledgeGraph.load("graph.tkg", verify=True)
    assert observe("graph", kg) == expected_by(archive)["graph"]
    resumed = test_lightning.fit(test_lightning.Model(), None, "step=7.ckpt")
    assert resumed.seen == test_lightning.three_epochs()[7:]
