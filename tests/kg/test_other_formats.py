"""OGB's datasets, against the `ogb` package, and KGX's edges."""

import json
import os
import sys

import numpy as np
import pandas as pd
import pytest
import torch

import torchkg_data as tkd
from tests.kg.reference import labelled

# The random splits of a small graph overlap.
pytestmark = pytest.mark.filterwarnings(
    "error::torchkg_data.DataWarning", "ignore:.*both in train and held out"
)
load = tkd.KnowledgeGraph.load

SIZES = {"disease": 7, "drug": 9, "protein": 12}  # The last entity of each type has no triple.
OFFSETS = {"disease": 0, "drug": 7, "protein": 16, "": 0}


def edge_split(typed):
    """Return a small dataset in the form of ogbl-biokg, or of ogbl-wikikg2."""
    random, splits = np.random.default_rng(0), {}
    for split, rows in (("train", 300), ("valid", 20), ("test", 30)):
        own = splits[split] = {"relation": random.integers(3, size=rows)}
        for side in ("head", "tail"):
            kinds = random.choice(list(SIZES), rows).tolist()
            limits = np.array([SIZES[kind] if typed else 28 for kind in kinds]) - 1
            own[side] = random.integers(limits)
            own |= {f"{side}_type": kinds} if typed else {}
            if split != "train":
                own[f"{side}_neg"] = random.integers(limits[:, None], size=(rows, 15))
    return splits


def write_folder(folder, splits, whole=False):
    for name in ("raw", "mapping", "split/random"):
        (folder / name).mkdir(parents=True)
    for name, content in {"split_dict": splits}.items() if whole else splits.items():
        torch.save(
            content, folder / f"split/random/{name}.pt", _use_new_zipfile_serialization=whole
        )

    def write_map(name, columns, labels):
        table = pd.DataFrame(enumerate(labels), columns=columns)
        table.to_csv(folder / f"mapping/{name}.csv.gz", index=False)

    if "head_type" in splits["train"]:
        pd.DataFrame([SIZES]).to_csv(folder / "raw/num-node-dict.csv.gz", index=False)
        write_map("drug_entidx2name", ["ent idx", "ent name"], [f"CID{n}" for n in range(9)])
        write_map("protein_entidx2name", ["ent idx", "ent name"], range(100, 112))
        write_map("relidx2relname", ["rel idx", "rel name"], ["drug-protein", "b", "c"])
    else:
        pd.DataFrame([28]).to_csv(folder / "raw/num-node-list.csv.gz", index=False, header=False)
        write_map("reltype2relid", ["reltype", "rel id"], ["P31", "P17", "P5"])


def with_offsets(own, key):
    kinds = own.get(f"{key[:4]}_type", [""] * len(own[key]))
    return (own[key].T + [OFFSETS[kind] for kind in kinds]).T


@pytest.mark.parametrize("whole", [False, True], ids=["three files", "one file"])
@pytest.mark.parametrize("typed", [True, False], ids=["biokg", "wikikg2"])
def test_a_folder_has_ogbs_offsets_and_labels(typed, whole, tmp_path):
    write_folder(tmp_path, splits := edge_split(typed), whole)
    kg, test = load(tmp_path), splits["test"]
    expected = np.c_[with_offsets(test, "head"), test["relation"], with_offsets(test, "tail")]
    assert (kg.num_entities, kg.test.tolist()) == (28, expected.tolist())
    assert kg.relations.label(0) == ("drug-protein" if typed else "P31")
    if typed:
        assert kg.entities.labels([1, 8, 17]).tolist() == [
            "disease::1",
            "drug::CID1",
            "protein::101",
        ]
        assert np.bincount(kg.entity_types).tolist() == list(SIZES.values())


@pytest.mark.parametrize("form", [np.asarray, torch.tensor])
def test_the_dicts_load_as_they_are(form):
    splits = edge_split(True)
    given = {
        s: {k: v if "type" in k else form(v) for k, v in own.items()} for s, own in splits.items()
    }
    own, kg = splits["valid"], load(given)
    assert [row[0] for row in labelled(kg, "valid")] == list(
        map("{}::{}".format, own["head_type"], own["head"])
    )
    tables = ({k: v for k, v in own.items() if "neg" not in k} for own in given.values())
    other = tkd.KnowledgeGraph.from_labelled(*tables, types=("head_type", "tail_type"), ids=True)
    assert (other.entities, other.test.tolist()) == (kg.entities, kg.test.tolist())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ogbl-biokg", "ogbl-wikikg2"])
def test_our_figures_are_those_of_ogbs_evaluator(name, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "outdated", None)  # ogb would ask the internet for updates.
    from ogb.linkproppred import Evaluator

    write_folder(tmp_path, splits := edge_split(name == "ogbl-biokg"))
    load(tmp_path).save(tmp_path / "kg.tkg")
    kg, own = load(tmp_path / "kg.tkg"), splits["test"]
    table = torch.randint(6, (2, 28, 3, 28), generator=torch.manual_seed(0)).float()  # Many tie.

    def score(entities, relations, side):
        return table[int(side == "head"), entities, relations]

    true, false = [], []
    for side, other in (("head", "tail"), ("tail", "head")):
        scores = score(with_offsets(own, other), own["relation"], side)
        true.append(scores[range(30), with_offsets(own, side)])
        false.append(scores.gather(1, torch.tensor(with_offsets(own, f"{side}_neg"))))
    theirs = Evaluator(name).eval({"y_pred_pos": torch.cat(true), "y_pred_neg": torch.cat(false)})
    ours = tkd.evaluate_link_prediction(score, kg, candidates="official")

    def listed(entities, relations, side, candidates):
        return score(entities, relations, side).gather(1, candidates)

    assert tkd.evaluate_link_prediction(listed, kg, candidates="official") == ours
    for metric in ("mrr", "hits@1", "hits@3", "hits@10"):
        assert ours[metric] == pytest.approx(float(theirs[f"{metric}_list"].mean()))


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    splits = edge_split(False)
    write_folder(tmp_path, splits | {"valid": {**splits["valid"], "note": Trap()}})
    with pytest.raises(tkd.DataError, match=r"valid\.pt is not read, because it would run .*mkdir"):
        load(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"head": np.full(30, 12)}, "out of range: there are"),
        ({"tail": np.full(30, -1)}, "test, row 0: a tail id is negative"),
        ({"head_neg": np.zeros((2, 5), int)}, "head_neg should hold ids for 30 rows"),
        ({"tail_type": ["drug"]}, "tail_type has 1 rows"),
    ],
)
def test_a_fault_in_ogbs_splits_is_named(change, message, tmp_path):
    splits = edge_split(True)
    write_folder(tmp_path, splits | {"test": splits["test"] | change})
    with pytest.raises(tkd.DataError, match=message):
        load(tmp_path)


EDGES = [
    {
        "id": "e1",
        "subject": "HGNC:1",
        "predicate": "biolink:causes",
        "object": "MONDO:2",
        "source": "a",
    },
    {
        "id": "e2",
        "subject": "HGNC:1",
        "predicate": "biolink:causes",
        "object": "MONDO:2",
        "source": "b",
    },
    {
        "id": "e3",
        "subject": "HGNC:3",
        "predicate": "biolink:causes",
        "object": "MONDO:2",
        "negated": True,
    },
    {
        "id": "e4",
        "subject": "CHEBI:4",
        "predicate": "biolink:treats",
        "object": "MONDO:2",
        "p": 0.5,
    },
]


def write_edges(folder, suffix, edges):
    (folder / "kg_nodes.tsv").write_text("id\tcategory\tname\nHGNC:1\tbiolink:Gene\tA1BG\n")
    path = folder / f"kg_edges.{suffix}"
    if suffix == "tsv":
        pd.DataFrame(edges).assign(relation="RO:1").to_csv(path, sep="\t", index=False)
    else:
        path.write_text("".join(json.dumps(edge) + "\n" for edge in edges))
    return path


@pytest.mark.parametrize("suffix", ["tsv", "jsonl"])
def test_kgx_edges_load_without_those_that_are_negated(suffix, tmp_path):
    for path in (write_edges(tmp_path, suffix, EDGES), tmp_path):
        kg = load(path, extra=["p"])
        assert labelled(kg) == [tuple(EDGES[n].values())[1:4] for n in (0, 3)]
        assert kg.entities.labels(kg.negatives()[:, 0]).tolist() == ["HGNC:3"]
        np.testing.assert_equal(kg.column("p"), [np.nan, 0.5])


@pytest.mark.parametrize("suffix", ["tsv", "jsonl"])
def test_kgx_edges_that_differ_in_a_qualifier_are_not_merged_quietly(suffix, tmp_path):
    edges = [EDGES[0] | {"object_direction_qualifier": way} for way in ("increased", "decreased")]
    with pytest.raises(tkd.DataError, match="tells them apart"):
        load(write_edges(tmp_path, suffix, edges))


def test_a_bad_kgx_edge_is_placed(tmp_path):
    with pytest.raises(tkd.DataError, match="line 2: the tail is"):
        load(write_edges(tmp_path, "jsonl", [EDGES[0], {"subject": "a", "predicate": "b"}]))
