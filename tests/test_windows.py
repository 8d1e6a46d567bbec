"""The package works without the functions and modules that Python lacks on Windows."""

import importlib
import json
import mmap
import os
import pkgutil
import signal
import sys
from pathlib import Path

import pytest

UNIX_MODULES = "fcntl grp posix pty pwd resource syslog termios tty"
# os.statvfs and os.O_TMPFILE stay, because the standard library's own code for Unix needs them.
UNIX_NAMES = {
    os: "O_CLOEXEC O_DIRECTORY O_NOFOLLOW O_NONBLOCK chown copy_file_range fchmod fchown "
    "fdatasync fork fstatvfs getegid geteuid getgid getloadavg getpgid getuid killpg lockf "
    "memfd_create mkfifo nice pipe2 posix_fadvise posix_fallocate pread preadv pwrite pwritev "
    "readv register_at_fork sched_getaffinity sched_setaffinity sched_yield sendfile setsid "
    "sync sysconf uname wait writev",
    mmap: " ".join(name for name in dir(mmap) if name.startswith(("MAP_", "MADV_", "PROT_"))),
    signal: "SIGALRM SIGBUS SIGCHLD SIGHUP SIGKILL SIGPIPE SIGUSR1 alarm pthread_sigmask setitimer",
}


@pytest.mark.slow
def test_every_module_imports_and_every_dataset_gives_its_batches(tmp_path):
    from tests.helpers import run_python

    digests = json.loads(run_python("-m", __name__, tmp_path))
    assert digests == json.loads((Path(__file__).parent / "contract/golden.json").read_text())


def take_unix_away():
    # These libraries choose their own code by sys.platform, so they are imported first.
    for name in ("filelock", "lightning", "pykeen.sampling", "transformers.trainer"):
        importlib.import_module(name)
    importlib.import_module("platformdirs")
    locks = sys.modules["filelock"]
    locks.FileLock = (
        locks.SoftFileLock
    )  # Windows has a lock of its own, and this one needs no Unix.
    assert "torchkg_data" not in sys.modules
    sys.modules.update(dict.fromkeys(UNIX_MODULES.split()))
    for module, names in UNIX_NAMES.items():
        for name in names.split():
            vars(module).pop(name, None)


def main(folder):
    take_unix_away()
    import hashlib

    import torchkg_data as tkd
    from tests.contract.cases import CASES, case_in, graph
    from tests.helpers import epoch

    for module in pkgutil.walk_packages(tkd.__path__, "torchkg_data."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    digests = {}
    for name in CASES:
        dataset = case_in(folder, name).make()
        epochs = [epoch(source) for source in [dataset] + [dataset.loader()] * 4]
        digests[name] = hashlib.sha256(ascii(epochs).encode()).hexdigest()[:24]

    kg = graph(53)
    kg.save(folder / "graph")
    kg.export(folder / "openke", "openke")
    built = tkd.KnowledgeGraph.build(folder / "openke", folder / "built")
    for found in (built, *(tkd.KnowledgeGraph.load(folder / n) for n in ("graph", "openke"))):
        assert found.train.tolist() == kg.train.tolist()
    # An index of this size asks for huge pages.
    large = tkd.KnowledgeGraph([(i, 0, i + 1) for i in range(50_000)])
    assert large.contains([(7, 0, 8), (8, 0, 7)]).tolist() == [True, False]
    tkd.Treebank([(["a"], [0], ["root"])]).save(folder / "bank.conllu")
    assert len(tkd.Treebank.load(folder / "bank.conllu")) == 1
    tkd.MeasurementCollector(folder / "log.csv").record("tile", [4], 1.5)
    assert tkd.MeasurementTable.load(folder / "log.csv").best() == [(("tile",), (4,), 1.5)]
    print(json.dumps(digests))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
