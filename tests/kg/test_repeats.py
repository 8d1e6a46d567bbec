"""Training rows of one fact whose extra values differ, against pandas' `drop_duplicates`."""

import numpy as np
import pandas as pd
import pytest

import torchkg_data as tkd
from tests.helpers import epoch
from tests.kg.reference import labelled
from tests.kg.tables import NAMES
from torchkg_data.kg.ingest.workspace.disk.budget import Budget

pytestmark = pytest.mark.filterwarnings("error::torchkg_data.DataWarning")

KG = tkd.KnowledgeGraph
SPELLS = [
    ("a", "plays", "x", 1999, 2001),
    ("b", "plays", "y", 7, 8),
    ("a", "plays", "x", 2005, 2007),
]


def table(rows=400):
    random = np.random.default_rng(0)
    ids = random.integers(0, [9, 2, 9, 2, 3, 2], (rows, 6))
    frame = pd.DataFrame(ids, columns=[*NAMES, "day", "weight", "note"])
    frame["weight"] = frame["weight"].map({0: 0.5, 1: 1.5, 2: None})
    return frame.assign(**{n: n[0] + frame[n].astype(str) for n in (*NAMES, "note")})


def kept(frame, repeats):
    if repeats == "keep":
        return frame.drop_duplicates()
    return frame.drop_duplicates([*NAMES, "day"], keep=repeats)


def rows_of(frame):
    return frame.fillna(-1).values.tolist()


OPTIONS = {"time": "day", "extra": ["weight", "note"]}


def test_differing_values_are_refused_and_each_advice_is_followed(read):
    with pytest.raises(
        tkd.DataError, match=r"(row 2|line \d): .*1999 and 2005.* 1 would"
    ) as caught:
        read(SPELLS, extra=(3, 4))
    graphs = [read(SPELLS, extra=(3, 4), **one.arguments) for one in caught.value.advice]
    assert [kg.column("3").tolist() for kg in graphs] == [[1999, 7, 2005], [1999, 7], [7, 2005]]
    assert read(SPELLS[:2] * 2, extra=(3, 4)).num_duplicates == 2


@pytest.mark.parametrize("repeats", ["first", "last", "keep"])
def test_every_route_keeps_the_rows_that_pandas_keeps(repeats, tmp_path, monkeypatch):
    frame, options = table(), {**OPTIONS, "repeats": repeats}
    frame.to_csv(tmp_path / "t.csv", index=False)
    whole = KG.from_labelled(frame, **options)
    whole.export(tmp_path / "out", "parquet")
    monkeypatch.setattr(Budget, "part_rows", 64)
    built = KG.build(tmp_path / "t.csv", tmp_path / "t.tkg", **options)
    grown = KG.from_labelled(frame[:150], **options).extend(frame[150:], repeats=repeats)
    for kg in (whole, built, grown, KG.load(tmp_path / "out")):
        assert rows_of(kg.to_pandas()) == rows_of(kept(frame, repeats))
    assert whole.num_duplicates == built.num_duplicates == len(frame) - len(whole.train)
    batches = [epoch(tkd.NormalSamplingDataset(kg, 64, neg_ent=3)) for kg in (whole, built)]
    assert batches[0] == batches[1]


def test_negatives_are_exact_and_complete_although_facts_repeat():
    kg = KG.from_labelled(table().drop(columns="day"), extra=["weight", "note"], repeats="keep")
    true, dataset = set(map(tuple, kg.train.tolist())), tkd.CrossSamplingDataset
    batch = next(iter(dataset(kg, len(kg.train), neg_ent=300, layout="grouped")))
    assert len(true) < len(kg.train)
    for (h, r, _), drawn in zip(
        batch["positives"].tolist(), batch["negatives"].tolist(), strict=True
    ):
        assert set(drawn) == {t for t in range(kg.num_entities) if (h, r, t) not in true}


@pytest.mark.parametrize("inverses", [False, True])
def test_extending_settles_only_the_facts_of_the_new_rows(inverses):
    kg = KG.from_labelled(SPELLS, extra=(3, 4), repeats="keep")
    kg, new = kg.with_inverses() if inverses else kg, [("b", "plays", "y", 9, 9)]
    assert labelled(kg.extend(SPELLS)) == labelled(kg)
    with pytest.raises(tkd.DataError, match=r"rows, row 0: .*7 and 9"):
        kg.extend(new)
    for repeats, years in (("first", [1999, 7, 2005]), ("last", [1999, 2005, 9])):
        assert kg.extend(new, repeats=repeats).column("3").tolist() == years * (1 + inverses)
