"""An index of over 2**32 words, whose links count units of several words."""

import hashlib
import json
import struct

import numpy as np
import pytest

import torchkg_data as tkd
from tests.helpers import epoch
from tests.kg.reference import as_triples, mixed_graph
from torchkg_data._runtime import _thread_pool
from torchkg_data.kg.index import answer_index
from torchkg_data.kg.store import array_file


def batches(kg):
    datasets = [
        tkd.NormalSamplingDataset(kg, 300, neg_ent=40, bernoulli=True, subsampling=True),
        tkd.CrossSamplingDataset(kg, 300, neg_ent=9, filter_by="valid"),
        tkd.NormalSamplingDataset(kg, 300, neg_ent=9, degree_power=0.75),
        tkd.SharedSamplingDataset(kg, 300, chunk_size=100, neg_ent=20),
    ]
    return list(map(epoch, datasets))


@pytest.mark.parametrize("path", _thread_pool.supported_cpu_paths())
@pytest.mark.parametrize("shift", [1, 3])
def test_a_wide_index_changes_no_batch(shift, path, monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHKG_DATA_CPU", path)
    expected = batches(mixed_graph(0, 300))
    monkeypatch.setattr(answer_index, "LEAST_SHIFT", shift)
    mixed_graph(0, 300).save(tmp_path / "saved.tkg")
    mixed_graph(0, 300).export(tmp_path / "folder", "openke")
    tkd.KnowledgeGraph.build(tmp_path / "folder", tmp_path / "built.tkg")
    for name in ("saved.tkg", "built.tkg"):
        facts, _, _ = array_file.read(str(tmp_path / name), verify=True, progress=False)
        # A reader of version 1 would misread the links.
        assert (facts["entity_index.shift"], (tmp_path / name).read_bytes()[8]) == (shift, 2)
        assert batches(tkd.KnowledgeGraph.load(tmp_path / name)) == expected


def test_the_shift_is_the_least_that_reaches_and_too_much_is_refused():
    assert answer_index.shift_for([2**32 - 4] * 4) == 0
    assert answer_index.shift_for([2**32 - 3] * 4) == 1
    assert answer_index.shift_for([8 * (2**32 - 2)] * 4) == 3
    with pytest.raises(ValueError, match="too large: an index has at most 34,359,738,360 words"):
        answer_index.shift_for([2**35] * 4)


def test_a_sparse_file_of_four_billion_triples_is_filtered_exactly(tmp_path, monkeypatch):
    """A small graph's rows are the last of the triples, and its groups lie past word 2**34."""
    monkeypatch.setattr(answer_index, "LEAST_SHIFT", 3)
    (small := mixed_graph(0, 60)).save(tmp_path / "small.tkg")
    facts, arrays, _ = array_file.read(str(tmp_path / "small.tkg"), verify=True, progress=False)
    links, size = arrays["entity_index.links"], len(small.train)
    arrays["entity_index.links"] = np.where(links, links + 2**31, 0).astype(np.uint32)
    steps = 4_200_000_000 // size
    holes = {"train": steps * size, "entity_index.links": steps * size, "entity_index.words": 2**34}
    listed = [
        {
            "name": n,
            "dtype": a.dtype.str,
            "shape": (holes.get(n, 0) + len(a), *a.shape[1:]),
            "crc32": 0,
        }
        for n, a in arrays.items()
    ]
    header = json.dumps(facts | {"arrays": listed}).encode().ljust(4096 - 48)
    with open(tmp_path / "large.tkg", "wb") as file:
        file.write(array_file.MAGIC + struct.pack("<II", 2, len(header)))
        file.write(hashlib.sha256(header).digest() + header)
        for name, array in arrays.items():
            if name in holes:
                file.seek(holes[name] * array[0].nbytes - file.write(array[:3].tobytes()), 1)
            file.write(array.tobytes())
            file.write(bytes(-file.tell() % 64))
    kg = tkd.KnowledgeGraph.load(tmp_path / "large.tkg", verify=False)
    dataset = tkd.NormalSamplingDataset(kg, size, neg_ent=200, shuffle=False, with_index=True)
    dataset.load_state_dict(dataset.state_dict() | {"step": steps})
    [batch] = dataset
    positives, negatives = as_triples(batch)
    assert batch["index"].tolist() == list(range(steps * size, (steps + 1) * size))
    assert positives.tolist() == small.train.tolist()
    assert not small.contains(negatives).any()
    shuffled = next(iter(tkd.NormalSamplingDataset(kg, 256, with_index=True)))["index"]
    assert 2**31 < shuffled.max() < len(kg.train)
