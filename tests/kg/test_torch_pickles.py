"""OGB's pickles, as `torch.save` writes them in each of its forms."""

import gzip
import os
import pickle
import zipfile
from collections import OrderedDict

import numpy as np
import pytest
import torch

import torchkg_data as tkd
from tests.kg.test_other_formats import edge_split, write_folder
from torchkg_data.kg.ingest.readers.torch_pickles import read_torch_pickle

pytestmark = pytest.mark.filterwarnings("ignore:.*both in train and held out")
FORMS = [
    {"pickle_protocol": protocol, "_use_new_zipfile_serialization": is_archive}
    for protocol in (2, 3, 4, 5)
    for is_archive in (False, True)
]
GRID = torch.arange(24).reshape(4, 6)
VALUES = OrderedDict(
    tensor=GRID,
    view=GRID.T[1::2, 1:],
    narrow=GRID.short(),
    no_rows=GRID[:0],
    array=GRID.numpy().T,
    big_endian=GRID.numpy().astype(">i4"),
    empty=np.zeros(0, int),
    text=np.array(["drug", "é"]),
    objects=np.array(["drug", "protein"], object),
    scalars=[np.str_("drug"), np.str_("")],
    number=np.int64(0),
)


@pytest.mark.parametrize("form", FORMS, ids=lambda form: str(list(form.values())))
def test_every_form_gives_back_what_was_saved(form, tmp_path):
    torch.save(VALUES, tmp_path / "a.pt", **form)
    found = read_torch_pickle(str(tmp_path / "a.pt"))
    assert list(found) == list(VALUES)
    for name, values in VALUES.items():
        assert np.array_equal(found[name], values), name
    whole = (tmp_path / "a.pt").read_bytes()
    for size in range(0, len(whole), 199):
        (tmp_path / "a.pt").write_bytes(whole[:size])
        with pytest.raises(tkd.DataError, match=r"a\.pt is not read, because it"):
            read_torch_pickle(str(tmp_path / "a.pt"))


@pytest.mark.parametrize("form", FORMS[::3], ids=lambda form: str(list(form.values())))
def test_no_form_runs_code(form, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"note": Trap()}, tmp_path / "a.pt", **form)
    (tmp_path / "b.pt").write_bytes(pickle.dumps(Trap(), form["pickle_protocol"]))
    for name in ("a.pt", "b.pt"):
        with pytest.raises(tkd.DataError, match=r"because it would run \w+\.mkdir"):
            read_torch_pickle(str(tmp_path / name))
    assert not (tmp_path / "ran").exists()


def test_a_tensor_beyond_its_storage_is_refused(tmp_path):
    torch.save(torch.arange(77)[70:], tmp_path / "a.pt")
    with zipfile.ZipFile(tmp_path / "a.pt") as old, zipfile.ZipFile(tmp_path / "b.pt", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"K\x46", b"K\x47"))  # The offset 70.
    with pytest.raises(tkd.DataError, match="damaged"):
        read_torch_pickle(str(tmp_path / "b.pt"))


def test_a_folder_of_protocol_4_loads_and_leaves_torchs_safe_globals_alone(tmp_path):
    write_folder(tmp_path, splits := edge_split(True))
    with torch.serialization.safe_globals([np.ndarray, np.dtype]):
        before = set(torch.serialization.get_safe_globals())
        expected = tkd.KnowledgeGraph.load(tmp_path)
        assert set(torch.serialization.get_safe_globals()) == before
    for name, own in splits.items():
        own["head_type"], own["tail"] = np.array(own["head_type"]), torch.tensor(own["tail"])
        own["tail_type"] = np.array(own["tail_type"], object)
        torch.save(own, tmp_path / f"split/random/{name}.pt", pickle_protocol=4)
    path = tmp_path / "split/random/train.pt"
    path.rename(f"{path}.gz").write_bytes(gzip.compress(path.with_suffix(".pt.gz").read_bytes()))
    found = tkd.KnowledgeGraph.load(tmp_path)
    assert (found.entities, found.train.tolist()) == (expected.entities, expected.train.tolist())
