"""Long work shows a bar on a terminal, and none in a pipe."""

import contextlib
import io
import os
import shutil
import threading

import pytest

import torchkg_data as tkd
from tests.kg.reference import random_graph, write_openke
from tests.tfrecord.reference import framed, numbered, saved
from torchkg_data.cli import main

pytestmark = pytest.mark.skipif(not hasattr(os, "openpty"), reason="there are no terminals here")


def on_a_terminal(work):
    """Return what `work` writes to stderr, when that is a terminal of unknown size."""
    screen, line = os.openpty()
    shown = []

    def watch():
        # Linux ends the reading with an error, once the other end is closed.
        with contextlib.suppress(OSError):
            shown.extend(iter(lambda: os.read(screen, 4096), b""))

    watcher = threading.Thread(target=watch)
    watcher.start()
    with open(line, "w", encoding="utf-8") as terminal, contextlib.redirect_stderr(terminal):
        work()
    watcher.join()
    os.close(screen)
    return b"".join(shown).decode()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "bars"),
    [
        ("demo graph", ["train2id.txt", "choosing", "training"]),
        ("convert graph saved", ["indexing", "saving"]),
        ("convert graph out --to tsv", ["exporting"]),
        ("inspect records", ["indexing", "reading features"]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*both in train and held out")
def test_bars_show_on_a_terminal_and_not_in_a_pipe(command, bars, tmp_path, monkeypatch):
    monkeypatch.setattr("torchkg_data._runtime.progress._DELAY_SECONDS", -1)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "graph").mkdir()
    write_openke(tmp_path / "graph", random_graph())
    saved(tmp_path / "records", framed(*numbered(9)))
    statuses = []
    shown = on_a_terminal(lambda: statuses.append(main(command.split())))
    assert statuses == [0]
    assert [bar for bar in bars if f"\r{bar}: " in shown] == bars
    shutil.rmtree("out", ignore_errors=True)
    with contextlib.redirect_stderr(io.StringIO()) as piped:
        assert main(command.split()) == 0
    assert piped.getvalue() == ""


@pytest.mark.parametrize(
    ("options", "bars"),
    [
        (
            {"pools": "train"},
            ["train2id.txt", "finding repeats", "finding pools", "preparing negatives"],
        ),
        (
            {"pools": "types.txt", "degree_power": 1},
            ["types.txt", "preparing negatives", "indexing"],
        ),
    ],
)
def test_the_bars_of_loading_and_building_obey_progress(options, bars, tmp_path, monkeypatch):
    def build(progress):
        kg = tkd.KnowledgeGraph.load(".", progress=progress)
        tkd.NormalSamplingDataset(kg, 8, progress=progress, **options)

    monkeypatch.setattr("torchkg_data._runtime.progress._DELAY_SECONDS", -1)
    monkeypatch.chdir(tmp_path)
    write_openke(tmp_path, random_graph(relations=1))
    (tmp_path / "types.txt").write_text("0 2 1 2\n0 2 3 4\n")
    shown = on_a_terminal(lambda: build(True))
    assert [bar for bar in bars if f"\r{bar}: " in shown] == bars
    assert on_a_terminal(lambda: build(False)) == ""
