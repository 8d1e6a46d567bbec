"""`KnowledgeGraph.build`, against `load`."""

import gzip
import os
import signal
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import torch

import torchkg_data as tkd
from tests.helpers import epoch, plain, run_python
from tests.kg.reference import mixed_graph
from torchkg_data.cli import main
from torchkg_data.kg.ingest.workspace.disk import samples
from torchkg_data.kg.ingest.workspace.disk.budget import Budget

pytestmark = pytest.mark.slow
SPLITS = ("train", "valid", "test")
LOWEST = "\0" if sys.version_info >= (3, 11) else "\1"  # The older csv module cannot write a NUL.
SQL = "x'); DROP TABLE given; --"
ODD = [SQL, "Éa", "e", "Z", f"e{LOWEST}x", "e x", "e" * 40, "e" * 40 + "0", "😀"]


@pytest.fixture
def tiny_parts(monkeypatch):
    """Every loop over parts, blocks and groups then runs several times on a small graph."""
    monkeypatch.setattr(Budget, "of", lambda memory: Budget(10**8, 1, 97))
    monkeypatch.setattr("torchkg_data._io.text._BLOCK_BYTES", 2000)


def everything(kg):
    options = {"neg_ent": 3, "with_index": True}
    return {
        "labels": [list(own or ()) for own in (kg.entities, kg.relations, kg.types)],
        "rows": [
            (kg.to_arrow(s).to_pydict(), kg.to_arrow(s).schema, kg.negatives(s).tolist())
            for s in SPLITS
        ],
        "ids": plain([kg.train, kg.valid, kg.test, kg.entity_types, kg.times]),
        "lookups": kg.entities.ids(list(kg.entities)).tolist(),
        "summary": dict(kg.summary()),
        "state": tkd.CrossSamplingDataset(kg, 9).state_dict(),
        "batches": [
            epoch(tkd.NormalSamplingDataset(kg, 4096, bernoulli=True, subsampling=True, **options)),
            epoch(tkd.SubgraphDataset(kg, 4096, fanouts=[2], hide="pair", **options)),
            epoch(tkd.LinkPredictionDataset(kg, "test", candidates=3)) if len(kg.test) else None,
        ],
    }


def assert_builds_what_loads(source, folder, **options):
    found = []
    target = folder / "it's a $graph.tkg"
    for make in (tkd.KnowledgeGraph.load, lambda s, **o: tkd.KnowledgeGraph.build(s, target, **o)):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", tkd.DataWarning)
            kg = make(source, **options)
        found.append(everything(kg) | {"warnings": [str(one.message) for one in caught]})
    for key in found[0]:
        assert found[1][key] == found[0][key], key
    assert not list(folder.glob(".*"))
    return tkd.KnowledgeGraph.load(target, verify=True)


def table(seed=0, size=900):
    random = np.random.default_rng(seed)
    names = np.array([*ODD, *(f"e{n}" for n in range(150))], object)
    ends = {end: names[(random.random(size) ** 3 * 150).astype(int)] for end in ("head", "tail")}
    return pd.DataFrame(
        {"head": ends["head"], "relation": random.choice(["r", "q"], size), "tail": ends["tail"]}
        | {
            kind: random.choice(["gene", "gene2", "a b"], size)
            for kind in ("head_type", "tail_type")
        }
        | {"date": random.choice(["2020-03-01", "2019-12-31", "2021-01-01"], size)}
        | {"label": [-1 if tail.endswith(("1", "3")) else 1 for tail in ends["tail"]]}
        | {"note": random.choice(["7", "b"], size)}
        | {"weight": np.where(np.arange(size) % 400 == 399, np.nan, random.integers(9, size=size))}
    )


COLUMNS = {"time": "date", "types": ("head_type", "tail_type"), "truth": "label"}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"extra": ["weight", "note", "date", *COLUMNS["types"]], "truth": "label"},
        COLUMNS | {"extra": ["weight"]},
        COLUMNS | {"entities": ["gene::e3", "unused"], "relations": ["r"], "grow": True},
    ],
)
def test_tables_with_any_columns(options, suffix, tiny_parts, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for seed, name in enumerate(["train-00000-of-00002", "train-00001-of-00002", "valid", "test"]):
        rows = table(seed) if options else table(seed).iloc[:, :3]
        getattr(rows, f"to_{suffix}")(folder / f"{name}.{suffix}", index=False)
    assert assert_builds_what_loads(folder, tmp_path, repeats="first", **options).num_duplicates


@pytest.mark.parametrize("format", ["openke", "tsv", "saved"])
@pytest.mark.parametrize("renumbered", [False, True])
def test_formats_with_ids_of_their_own(format, renumbered, tiny_parts, tmp_path):
    kg = mixed_graph(0, 90)
    labels = {"entities": [f"e{n * 7 % 90}" for n in range(90)], "relations": ["r", "q", "s"]}
    tkd.KnowledgeGraph(kg.train, kg.valid, kg.test, **labels).export(tmp_path / "in", format)
    options = {"entities": labels["entities"][::-1]} if renumbered else {}
    assert_builds_what_loads(tmp_path / "in", tmp_path, **options)


def test_a_gzipped_table_of_bare_ids_with_one_relation(tiny_parts, tmp_path):
    rows = "".join(f"{n} 0 {n + 1}\n" for n in range(999))
    (path := tmp_path / "ids.txt.gz").write_bytes(gzip.compress(rows.encode()))
    assert assert_builds_what_loads(path, tmp_path, ids=True).train[7].tolist() == [7, 0, 8]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("kg/WN18RR", {}),
        ("kg/codex-s", {}),
        ("kg/ICEWS14", {"ids": True, "time": 3, "columns": (0, 1, 2)}),
        ("rdf/ext-health-lifesci.ttl", {}),
    ],
)
def test_real_graphs(name, options, data, tmp_path):
    assert_builds_what_loads(data / name, tmp_path, **options)


def test_a_sample_finds_the_one_fact_that_a_column_tells_apart(tiny_parts, tmp_path, monkeypatch):
    monkeypatch.setattr(samples, "SAMPLE_ROWS", 64)
    rows = [f"e{n},r,e{n + 1},2020\n" for n in range(2000)] + ["e777,r,e778,2021\n"]
    (path := tmp_path / "in.csv").write_text("head,relation,tail,year\n" + "".join(rows))
    with pytest.raises(
        tkd.DataError, match=r"line 2002: .* same triple as .*line 779.*time='year'"
    ):
        tkd.KnowledgeGraph.build(path, tmp_path / "graph.tkg")


@pytest.fixture
def old(tmp_path):
    """A table, an older graph at the target, and a check that nothing has changed."""
    (tmp_path / "temp").mkdir()
    table(size=5000).iloc[:, :3].to_csv(source := tmp_path / "in.csv", index=False)
    mixed_graph(0).save(target := tmp_path / "graph.tkg")
    before = sorted(tmp_path.rglob("*")), target.read_bytes()
    yield source, target
    assert (sorted(tmp_path.rglob("*")), target.read_bytes()) == before


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ("a,r", {}, "line 5002: expected 3 fields"),
        ("e1,s,e2", {"relations": ["r", "q"]}, "line 5002: the relation 's' is not in"),
    ],
)
def test_a_bad_row_names_its_line_and_leaves_nothing(row, options, message, old, tiny_parts):
    old[0].write_text(old[0].read_text() + row)
    with pytest.raises(tkd.DataError, match=rf"in\.csv, {message}"):
        tkd.KnowledgeGraph.build(*old, temp_dir=old[0].parent / "temp", **options)


@pytest.mark.parametrize("stage", ["sorting entities", "sorting train by tail", "indexing heads"])
def test_an_interrupt_leaves_nothing(stage, old, tiny_parts, monkeypatch):
    from torchkg_data.kg.ingest.workspace.disk.scratch import Scratch

    def bar(self, name, total, usual=Scratch.bar):
        found = usual(self, name, total)
        if name == stage:
            found.update = lambda _: once and os.kill(once.pop(), signal.SIGINT)
        return found

    once = [os.getpid()]
    monkeypatch.setattr(Scratch, "bar", bar)
    with pytest.raises(KeyboardInterrupt):
        tkd.KnowledgeGraph.build(*old)


def test_a_full_disk_leaves_nothing(old):
    script = """if True:
        import resource, signal, sys, torchkg_data as tkd
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        for limit in (1000, 45_000, 100_000):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
            try:
                tkd.KnowledgeGraph.build(*sys.argv[1:])
            except OSError as error:
                print(error)
    """
    errors = run_python("-c", script, *old).splitlines()
    assert [str(old[0].parent) in error for error in errors] == [True] * 3
    assert "graph.tkg" in errors[-1]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"memory": "10MB"}, ValueError, "too small: the least is '200MB'"),
        ({"memory": "lots"}, ValueError, "a size such as '2GB'"),
        ({"colums": (0, 1, 2)}, TypeError, "argument 'colums'"),
        ({"temp_dir": "absent/folder"}, FileNotFoundError, "absent"),
    ],
)
def test_wrong_arguments_are_refused_before_the_source_is_read(options, error, message, old):
    with pytest.raises(error, match=message):
        tkd.KnowledgeGraph.build("no such file", old[1], **options)


def test_convert_builds_with_a_budget(tmp_path, capsys):
    table()[["head", "relation", "tail", "date"]].to_csv(source := tmp_path / "in.csv", index=False)
    arguments = ["convert", str(source), str(tmp_path / "out.tkg"), "--memory", "0.2GB"]
    assert main([*arguments, "--time", "date"]) == 0
    assert len(tkd.KnowledgeGraph.load(tmp_path / "out.tkg").times) == 3
    assert main([*arguments, "--inverses"]) == 1
    assert "without --split and --inverses" in capsys.readouterr().err


def test_the_least_budget_holds_while_sorts_spill_and_the_result_is_used_in_place(tmp_path):
    import pyarrow as pa
    import pyarrow.parquet

    ids = np.random.default_rng(0).integers(0, [1_000_000, 50, 1_000_000], (2_000_000, 3))
    for name, rows in (("train", ids), ("test", ids[:99, ::-1])):
        labels = [
            np.char.add(f"http://example.org/{'ere'[at]}/", rows[:, at].astype("U7"))
            for at in range(3)
        ]
        pa.parquet.write_table(
            pa.table(labels, ["head", "relation", "tail"]), tmp_path / f"{name}.parquet"
        )
    script = """if True:
        import threading, time, tracemalloc, duckdb, pyarrow.parquet, pyarrow.compute
        import torchkg_data as tkd
        from benchmarks.measure import memory
        def watch():
            while True:
                seen.append(memory("RssAnon")), time.sleep(0.01)
        seen, build = [], tkd.KnowledgeGraph.build
        threading.Thread(target=watch, daemon=True).start()
        kg = build(folder, folder + "/graph.tkg", "200MB")
        print(max(seen) - seen[0])
        tracemalloc.start()
        kg.entities.labels([kg.entities.id(kg.entities.label(7))])
        next(iter(tkd.SubgraphDataset(kg, 99, fanouts=[5, 5], hide="triple")))
        next(iter(tkd.LinkPredictionDataset(kg, "test", 99, candidates=9)))
        print(tracemalloc.get_traced_memory()[1], type(kg.entities._index).__name__, len(kg.train))
    """
    peak, used, index, size = run_python("-c", f"folder = {str(tmp_path)!r}\n{script}").split()
    assert int(peak) < 250e6
    assert int(used) < 2e6
    assert (index, int(size)) == ("SortedIndex", len(np.unique(ids, axis=0)))


def test_a_built_graph_serves_like_any_other(tiny_parts, tmp_path):
    table().to_csv(source := tmp_path / "in.csv", index=False)
    options = COLUMNS | {"extra": ["weight", "note"], "repeats": "first"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tkd.DataWarning)
        pair = [tkd.KnowledgeGraph.load(source, **options)]
        pair.append(tkd.KnowledgeGraph.build(source, tmp_path / "graph.tkg", **options))
        for number, kg in enumerate(pair):
            kg.extend(table(1), repeats="first").split(0, 9).with_inverses().export(
                tmp_path / f"{number}", "csv"
            )
    assert (tmp_path / "0/train.csv").read_text() == (tmp_path / "1/train.csv").read_text()
    torch.testing.assert_close(*(torch.tensor(kg.column("weight")) for kg in pair), equal_nan=True)
    assert "gene::absent" not in pair[1].entities
