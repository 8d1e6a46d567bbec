"""Makes one of each thing that users may have stored, and packs them with their digests.

To record a release, copy this folder into a built checkout of that release, and run
`python -m tests.released.record NAME` there. That writes NAME.zip, for `tests/fixtures`. The
recording of a release is never made again.
"""

import json
import os
import pickle
import shutil
import sys
import tempfile
from pathlib import Path

import lightning

import torchkg_data as tkd
from tests import test_lightning
from tests.contract.cases import CASES, case_in, graph
from tests.helpers import epoch
from tests.kg.test_columns import COLUMNS, frame
from tests.kg.test_other_formats import edge_split
from tests.released.datamodules import DATAMODULES
from tests.released.observers import observe, opened

# A mapped graph pickles as its absolute path. On Linux, this path leads to the working folder.
HERE = Path("/proc/self/cwd")

CONLLU = (
    "# text = Dogs bark.\n1\tDogs\tdog\tNOUN\t_\t_\t2\tnsubj\t_\t_\n"
    "2\tbark\tbark\tVERB\t_\t_\t0\troot\t_\t_\n3\t.\t.\tPUNCT\t_\t_\t2\tpunct\t_\t_\n\n"
)
CONLLU_PLUS = (
    "# global.columns = ID FORM HEAD DEPREL NE\n1\tRex\t2\tnsubj\tB\n2\tran\t0\troot\tO\n\n"
)


def graphs():
    """Return the objects to pickle, and the names of the files that were written."""
    rows = [(f"é{i % 17}", f"r\n{i % 3}", f"é{i * i % 19}") for i in range(53)]
    labelled = tkd.KnowledgeGraph.from_labelled(rows + rows[:2]).split(3, 3).with_inverses()
    tkd.NormalSamplingDataset(labelled, 4, neg_rel=1)
    labelled.save("graph.tkg")
    labelled.entities.save("entities.json")
    frame(60).to_csv("first.csv", index=False)
    frame(9, 1).to_csv("later.csv", index=False)
    rich = tkd.KnowledgeGraph.load("first.csv", **COLUMNS).split(3, 3)
    tkd.SubgraphDataset(rich, 4, fanouts=[1])
    rich.save("rich.tkg")
    tkd.KnowledgeGraph.build("first.csv", "built.tkg", **COLUMNS)
    for format in ("csv", "tsv", "parquet"):
        rich.export(format, format)
    marked = [(f"e{i % 7}", f"r{i % 2}", f"e{i % 9}", i % 5 > 0) for i in range(40)]
    tkd.KnowledgeGraph.from_labelled(marked, truth=3).split(2, 2).export("openke", "openke")
    official = tkd.KnowledgeGraph.load(edge_split(True))
    official.save("official.tkg")
    objects = {
        "graph/ids": graph(53),
        "graph/labelled": labelled,
        "graph/mapped": tkd.KnowledgeGraph.load(HERE / "graph.tkg"),
        "layout/in-memory": rich,
        "layout/mapped": tkd.KnowledgeGraph.load(HERE / "built.tkg"),
        "candidates": official,
        "labels/entities": labelled.entities,
        "labels/ids": graph(53).entities,
        "summary": labelled.summary(),
    }
    files = ["layout/rich.tkg", "layout/built.tkg", "candidates/official.tkg"]
    files += [f"columns/{folder}" for folder in ("csv", "tsv", "parquet", "openke")]
    return objects, [*files, "labels/entities.json"]


def treebanks():
    Path("bank.conllu").write_text(CONLLU * 3)
    Path("bank.conllup").write_text(CONLLU_PLUS)
    Path("bank.txt").write_text("Dogs\tbark\n2\t0\nnsubj\troot\n")
    bank = tkd.Treebank.load("bank.conllu")
    return {
        "bank/conllu": bank,
        "bank/declared": tkd.Treebank.load("bank.conllup"),
        "bank/three-line": tkd.Treebank.load("bank.txt"),
        "bank/joined": tkd.Treebank.load(["bank.conllu", "bank.conllu"])[1:5],
        "bank/words": tkd.Treebank.from_words([["Dogs", "bark"]]),
        "labels/relations": bank.rels,
        "sentence": bank[1],
    }, []


def records():
    with tkd.TFRecordWriter("records") as writer:
        for n in range(9):
            writer.write({"x": [n] * (n % 3), "y": "text"}, sequences={"steps": [[n], [n, n]]})
    fixed = {"feature_length": "fixed_length", "data_type": "string", "shape": [-1, 1]}
    schema = tkd.get_feature_description({"label": {"y": {"is_use": 1, **fixed}}}) | {
        "words": tkd.VarLenFeature("string", vocabulary=["a", "é"]),
        "hashed": tkd.FixedLenFeature([2], "string", "", pad=True, hash_buckets=7),
    }
    schema.save("schema.json")
    batch = next(iter(tkd.TFRecordDataset("records", batch_size=4)))
    objects = {
        "numbering-schema": schema,
        "ragged/rows": batch["x"],
        "ragged/steps": batch["steps"],
    }
    return objects, ["numbering-schema/schema.json", "records/records"]


def measurements():
    with tkd.MeasurementCollector("trials.log") as log, log.stage(["a"], ["b"], [1]):
        log.record("t", [2], 3)
        log.record("t", [4], 5)
    table = tkd.MeasurementTable.load("trials.log")
    table.encode(0, [[1, 2]])
    objects = {"table/all": table, "table/selected": table.select(0), "trial": table[0]}
    return objects, ["table/trials.log"]


def state_within_epoch_1(batches):
    epoch(batches)
    next(iter(batches))


def record(archive):
    os.chdir(tempfile.mkdtemp())
    expected = {"pickles": {}, "files": {}, "states": {}, "datamodules": {}}
    for objects, files in (graphs(), treebanks(), records(), measurements()):
        expected["files"] |= {name: observe(name, opened(name)) for name in files}
        for name, value in objects.items():
            path = Path("pickles", f"{name}.pickle")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(pickle.dumps(value))
            expected["pickles"][name] = observe(name, pickle.loads(path.read_bytes()))
    for name in CASES:
        state_within_epoch_1(dataset := case_in(HERE, name).make())
        expected["states"][name] = dataset.state_dict()
    for name, make in DATAMODULES.items():
        state_within_epoch_1((data := make()).train_dataloader())
        expected["datamodules"][name] = data.state_dict()
    expected["graph"] = observe("graph", tkd.KnowledgeGraph.load("graph.tkg"))
    saver = lightning.pytorch.callbacks.ModelCheckpoint(".", "{step}", every_n_train_steps=7)
    options = {"callbacks": [saver], "enable_checkpointing": True, "max_epochs": 2}
    saver.dirpath = "."
    test_lightning.fit(test_lightning.Model(), **options)
    Path("expected.json").write_text(json.dumps(expected, indent=1))
    shutil.make_archive(archive, "zip")


if __name__ == "__main__":
    record(os.path.abspath(sys.argv[1]))
