"""Limits, leaks and full disks. Each runs in a new process, which takes the function to call."""

import gc
import gzip
import os
import sys
from pathlib import Path

import pytest

import torchkg_data as tkd
from tests.contract.cases import CASES, case_in, graph
from tests.helpers import run_python
from tests.tfrecord.reference import example, framed, header, saved
from torchkg_data.compat.alphasparse import MachineLearningDataSetCollector

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they read Linux's /proc")


def oversized_input_is_refused(folder):
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))

    def records(path):
        return tkd.TFRecordDataset(path, batch_size=1, raw=True)

    def bomb(unit):
        """Ten gigabytes once inflated."""
        (folder / "bomb").write_bytes(gzip.compress(unit * (10**7 // len(unit))) * 1000)
        return folder / "bomb"

    with open(folder / "endless", "wb") as file:
        file.truncate(8 << 30)
    rows = {
        tkd.KnowledgeGraph.load: b"a\tr\tb\n",
        tkd.Treebank.load: b"a long word that is repeated\n0\nroot\n",
        tkd.MeasurementTable.load: b"template,1\n",
        tkd.get_feature_description: b" \n",
    }
    for read, row in rows.items():
        with pytest.raises(tkd.DataError, match="no line end within"):
            read(folder / "endless")
        with pytest.raises(tkd.DataError, match="inflates"):
            read(bomb(row))
    with pytest.raises(tkd.DataError, match="inflates"):
        records(bomb(framed(b"")))
    with pytest.raises(tkd.DataError, match="max_record_bytes"):
        records(bomb(header(5 << 30)))
    with pytest.raises(tkd.DataError, match="no TFRecord file"):
        records(folder / "endless")

    def inferred(path):
        return list(tkd.TFRecordDataset(path, batch_size=1))

    def nested(depth):
        return framed(example(x=[1]) + b"\x1b" * depth + b"\x1c" * depth)

    graph(9).save(folder / "graph")
    stored = (folder / "graph").read_bytes()
    names = ({f"{part}-{n}": [] for n in range(2**14)} for part in range(65))
    assert inferred(saved(folder / "file", nested(64)))
    for read, content, cause in [
        (tkd.Treebank.load, b"1\ta\t_\t_\t_\t_\t0\troot\t_\t_\n" * 100_001, "100,000"),
        (tkd.KnowledgeGraph.load, b"a,r,b\n" * 300 + b'a,r,"' + b"b\n" * 70_000 + b'"\n', "131072"),
        (tkd.KnowledgeGraph.load, stored[:12] + b"\xff" * 4 + stored[16:], "its header"),
        (tkd.get_feature_description, (b" " * 1023 + b"\n") * (2**16 + 1), "67,108,864"),
        (inferred, framed(*(example(**part) for part in names)), "over a million features"),
        (inferred, nested(10**6), "not a well-formed Example"),
    ]:
        with pytest.raises(tkd.DataError, match=cause):
            read(saved(folder / "file", content))
    with pytest.raises(ValueError, match="2,147,483,647"):
        tkd.NormalSamplingDataset(tkd.KnowledgeGraph([(2**31, 0, 0)], num_entities=2**31 + 1), 1)
    with pytest.raises(ValueError, match="at most 1073741823"):
        tkd.NormalSamplingDataset(graph(9), 1, neg_ent=2**30)


def nothing_leaks(folder):
    def usage():
        gc.collect()
        status = Path("/proc/self/status").read_text()
        memory = int(status.partition("RssAnon:")[2].split()[0])
        return memory, len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))

    cases = [case_in(folder, name) for name in CASES if not name.startswith("dependency")]
    lasting = [case_in(folder, name).make(batch_size=1) for name in CASES]
    graph(5000).save(folder / "graph")

    def work(batches, datasets):
        for dataset in lasting:
            for _ in range(batches // len(lasting) // len(dataset) + 1):
                list(dataset)
        for number in range(datasets):
            next(iter(cases[number % len(cases)].make()))
            next(
                iter(
                    tkd.NormalSamplingDataset(
                        tkd.KnowledgeGraph.load(folder / "graph"), 999, neg_ent=40
                    )
                )
            )

    work(5000, 50)
    before = usage()
    work(100_000, 1000)
    after = usage()
    assert after[1:] == before[1:]
    assert after[0] - before[0] < 1500  # kilobytes: 15 bytes a batch


def a_full_disk_leaves_no_file(folder):
    import resource

    def write_records(path):
        with tkd.TFRecordWriter(path) as writer:
            writer.write_batch({"id": range(9999)})

    def write_behind(path, times):
        with tkd.TFRecordWriter(path) as writer:
            for _ in range(times):
                writer.write_raw(bytes(3 << 20))

    kg, bank = graph(5000), tkd.Treebank([(["a"], [0], ["root"])] * 999)
    writers = [
        kg.save,
        bank.save,
        tkd.Vocabulary(map(str, range(999))).save,
        write_records,
        *(lambda p, times=times: write_behind(p, times) for times in (1, 3)),
        *(lambda p, f=f: kg.export(p, f) for f in ("openke", "tsv")),
    ]
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    for write in writers:
        with pytest.raises(OSError, match="too large") as caught:
            write(folder / "out")
        assert caught.value.filename == str(folder / "out")
        assert not os.listdir(folder)


def a_failed_append_leaves_no_trial(folder):
    import resource

    ours = tkd.MeasurementCollector(folder / "ours")
    theirs = MachineLearningDataSetCollector(folder / "theirs")
    add = theirs.insert_template_node_and_param_to_cur_item_and_add_to_dataset
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    for name, record in {"ours": lambda t, p: ours.record(t, p[1:], p[0]), "theirs": add}.items():
        record("A", [1])
        with pytest.raises(OSError, match=f"too large.*{name}"):
            record("B", [1] * 99)
        record("B", [2])
        table = tkd.MeasurementTable.load(folder / name)
        assert (list(table), table.num_skipped) == ([(("A",), (), 1), (("B",), (), 2)], 0)
    assert list(ours.table()) == list(table)
    assert theirs.convert_the_whole_dataset_to_string() == "A,1.000000\nB,2.000000"


def holds_in_a_new_process(check, folder):
    return run_python("-m", __name__, check.__name__, folder) == "held\n"


@pytest.mark.slow
def test_oversized_input_is_refused_within_four_gigabytes(tmp_path):
    assert holds_in_a_new_process(oversized_input_is_refused, tmp_path)


@pytest.mark.slow
def test_a_long_run_leaks_no_memory_thread_or_file(tmp_path):
    assert holds_in_a_new_process(nothing_leaks, tmp_path)


@pytest.mark.slow
def test_a_write_to_a_full_disk_leaves_no_file(tmp_path):
    assert holds_in_a_new_process(a_full_disk_leaves_no_file, tmp_path)


@pytest.mark.slow
def test_a_trial_that_cannot_be_appended_is_in_neither_the_log_nor_the_table(tmp_path):
    assert holds_in_a_new_process(a_failed_append_leaves_no_trial, tmp_path)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
    print("held")
