"""Long labels are exported, built and read in memory that fits their size, or are refused."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import torchkg_data as tkd
from tests.helpers import run_python
from tests.kg.reference import labelled
from torchkg_data.kg.ingest.workspace.disk import labels
from torchkg_data.kg.ingest.workspace.disk.budget import Budget

load, from_labelled = tkd.KnowledgeGraph.load, tkd.KnowledgeGraph.from_labelled
pytestmark = pytest.mark.slow


def repeated(value, rows):
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), [value])


def chain(rows, **others):
    ids = np.arange(rows)
    return pa.table({"head": ids, "relation": repeated("r", rows), "tail": ids + 1} | others)


def long_labels_fit(folder):
    import resource

    os.chdir(folder)
    chain(9).to_pandas()
    pa.parquet.write_table(chain(9), "first.parquet")
    tkd.KnowledgeGraph.build("first.parquet", "first.tkg", "200MB")  # This starts every library.
    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (used + 400_000_000, -1))
    resource.setrlimit(resource.RLIMIT_CPU, (120, -1))

    rows = np.random.default_rng(0).integers(0, [10_000, 5, 10_000], (50_000, 3))
    names = [f"{'x' * 1000}{n}" for n in range(10_000)]
    kg = tkd.KnowledgeGraph(rows, entities=names, relations=list("abcde"))
    for name in ("long.tsv", "long.parquet"):
        kg.export(name)
    assert pa.default_memory_pool().max_memory() < 100e6
    built = tkd.KnowledgeGraph.build("long.tsv", "long.tkg", "200MB", header=False)
    assert list(built.entities) == sorted({names[id] for id in rows[:, ::2].flat})
    assert built.entities.labels(built.train[::99, 0]).tolist() == [
        names[id] for id in kg.train[::99, 0]
    ]

    huge, size = repeated("x" * 100_000, 50_000), 50_000
    for name, options in [("tail", {}), ("note", {"extra": ["note"]}), ("note", None)]:
        table = chain(size, **{name: huge})
        pa.parquet.write_table(table, "huge.parquet", store_schema=False)
        for read, given in [
            (load, "huge.parquet"),
            (from_labelled, table),
            (from_labelled, table.to_pandas()),
        ]:
            if options is None:
                assert len(read(given).train) == size
                continue
            with pytest.raises(tkd.DataError, match=f"column .*{name}.* repeats long values"):
                read(given, **options)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's /proc")
def test_long_labels_under_a_cap_on_memory_and_time(tmp_path):
    run_python("-c", f"import {__name__} as t; t.long_labels_fit({str(tmp_path)!r})")


@pytest.mark.parametrize("encoding", [{}, {"use_dictionary": False}, {"version": "1.0"}])
def test_a_few_long_values_in_parquet_are_read_whole(encoding, tmp_path, monkeypatch):
    texts = [f"{'x' * 5000 * (n % 50 == 49)}{n % 70}." for n in range(300)]
    table = chain(300, head=texts, note=texts[::-1], lists=[[own] for own in texts])
    path = tmp_path / "t.parquet"
    pa.parquet.write_table(table, path, row_group_size=40, store_schema=False, **encoding)
    kg = load(path, extra=["note", "lists"])
    assert [head for head, _, _ in labelled(kg)] == texts
    assert (
        kg.to_arrow().select(["note", "lists"]).to_pydict()
        == table.select(["note", "lists"]).to_pydict()
    )


def test_the_limit_on_repeated_values_can_be_raised(monkeypatch):
    monkeypatch.setattr("torchkg_data._io.arrow_text._FREE_BYTES", 0)
    frame = pd.DataFrame(
        {"head": range(999), "relation": "r", "tail": pd.Categorical(["x" * 9999] * 999)}
    )
    with pytest.raises(tkd.DataError, match="raise TORCHKG_DATA_MAX_INFLATION"):
        from_labelled(frame)
    monkeypatch.setenv("TORCHKG_DATA_MAX_INFLATION", "1000")
    assert from_labelled(frame).num_entities == 1000


def test_merging_in_several_rounds_sorts_as_python_does(tmp_path, monkeypatch):
    monkeypatch.setattr(Budget, "of", lambda memory: Budget(10**8, 1, 20))
    monkeypatch.setattr(labels, "_ENGINE_LABEL_BYTES", -(10**9))
    monkeypatch.setattr("torchkg_data._io.text._BLOCK_BYTES", 2000)
    chance = np.random.default_rng(0)
    names = ["".join(chance.choice(list("aZé😀"), chance.integers(1, 30))) for _ in range(200)]
    rows = list(
        dict.fromkeys((chance.choice(names), "r", chance.choice(names)) for _ in range(500))
    )
    (path := tmp_path / "t.tsv").write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")
    kg = tkd.KnowledgeGraph.build(path, tmp_path / "t.tkg", header=False)
    assert labelled(kg) == rows
    assert list(kg.entities) == sorted({end for row in rows for end in row[::2]})
