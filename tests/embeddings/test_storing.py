"""Saved models."""

import json
import pickle
import shutil
from pathlib import Path

import pytest
import torch

import torchkg_data as tkd
from tests.embeddings.graphs import QUICK, as_table, clinic_rows, noise
from torchkg_data._io.atomic import AtomicFile

FIXTURES = Path(__file__).parents[1] / "fixtures"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_model_opens_whole_without_a_pickle_and_goes_on_as_it_would_have(
    model, tmp_path, monkeypatch
):
    model.save(tmp_path / "first")
    moved = shutil.move(tmp_path / "first", tmp_path / "moved")
    with monkeypatch.context() as patch:
        for name in ("load", "loads", "Unpickler"):
            patch.delattr(pickle, name)
        loaded = tkd.Embeddings.load(moved)
    assert repr(loaded) == repr(model)
    assert loaded.evaluate() == model.evaluate()
    assert loaded.predict(relation="binds") == model.predict(relation="binds")
    rows = as_table(clinic_rows([70]))
    first, second = (tkd.fit(own.kg.extend(rows), start=own, epochs=1) for own in (model, loaded))
    torch.testing.assert_close(first.state_dict(), second.state_dict(), atol=0, rtol=0)
    assert len({path.stat().st_mode for path in moved.iterdir()}) == 1


@pytest.mark.parametrize("name", ["complex", "distmult", "translation"])
def test_a_model_of_version_1_gives_the_predictions_that_it_gave(name):
    model = tkd.Embeddings.load(FIXTURES / "model-1" / name)
    expected = json.loads((FIXTURES / "model-1/predictions.json").read_text())[name]
    found = [
        model.predict(**query, relation="treats", k=3)
        for query in ({"head": "drug1"}, {"tail": "disease1"})
    ]
    for link, wanted in zip(
        (row for own in found for row in own.to_pylist()), expected, strict=True
    ):
        assert link == pytest.approx(wanted, abs=1e-4)
    assert model.settings.weight == "confidence"
    assert model.validation.mrr > model.validation.counting_mrr


def test_a_save_replaces_a_model_that_is_open_and_keeps_other_files(model, tmp_path):
    model.save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    opened = tkd.Embeddings.load(tmp_path)
    pickled = pickle.dumps(opened)
    opened.save(tmp_path)
    (other := tkd.fit(noise(), **QUICK)).save(tmp_path)
    assert repr(tkd.Embeddings.load(tmp_path)) == repr(other)
    assert (len(contents(tmp_path)), contents(tmp_path)["notes.txt"]) == (4, b"mine")
    assert pickle.loads(pickled).evaluate() == opened.evaluate() == model.evaluate()


@pytest.mark.parametrize("commits", [0, 1])
@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_save_that_fails_leaves_what_was_there(model, tmp_path, monkeypatch, commits, error):
    model.save(tmp_path / "old")
    before, commit = contents(tmp_path / "old"), AtomicFile._replace_local

    def failing(file):
        if ("graph", "model")[commits] in Path(file.path).name:
            raise error
        commit(file)

    monkeypatch.setattr(AtomicFile, "_replace_local", failing)
    for name in ("old", "new"):
        with pytest.raises(type(error)):
            model.save(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["old"]
    assert contents(tmp_path / "old") == before


def test_a_folder_or_a_file_of_other_things_is_left_alone(model, tmp_path):
    (tmp_path / "model.json").write_text("{}")
    for path in (tmp_path, tmp_path / "model.json"):
        with pytest.raises(FileExistsError, match="is no model"):
            model.save(path)
    assert contents(tmp_path) == {"model.json": b"{}"}
    with pytest.raises(FileNotFoundError, match="is no saved model"):
        tkd.Embeddings.load(tmp_path / "absent")


@pytest.mark.parametrize("pattern", ["*.json", "*.tkg", "*.safetensors"])
@pytest.mark.parametrize("damage", ["cut", "flipped", "missing"])
def test_damage_is_refused(model, tmp_path, pattern, damage):
    model.save(tmp_path)
    [path] = tmp_path.glob(pattern)
    data = bytearray(path.read_bytes())
    data[-12] ^= 1
    path.unlink()
    if damage != "missing":
        path.write_bytes(data[:-20] if damage == "cut" else data)
    with pytest.raises(tkd.DataError, match=r"is damaged|is no saved model"):
        tkd.Embeddings.load(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "Upgrade torchkg-data"),
        ({"id": "../other"}, "its id is"),
        ({"graph": ""}, "another graph"),
    ],
)
def test_a_later_version_and_files_from_elsewhere_are_refused(model, tmp_path, change, message):
    model.save(tmp_path)
    path = tmp_path / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(tkd.DataError, match=message):
        tkd.Embeddings.load(tmp_path)
