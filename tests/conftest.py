import gc
import multiprocessing
import os
import signal
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import torchkg_data as tkd

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")
# A worker from the fork server inherits nothing, like a spawned one, but need not import torch.
multiprocessing.set_forkserver_preload(["torch"])
# A shell ignores interrupts in its background jobs, but some tests send them.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).resolve().parents[1]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "data" in getattr(item, "fixturenames", ()):
            item.add_marker("slow")


def pytest_collection_finish():
    """Spare the garbage collector the frameworks' objects, which it would visit again and again."""
    gc.freeze()


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of test names.

    Every process must collect the same names, but gzip and zip put the time into their bytes.
    """
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TORCHKG_DATA_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def server(tmp_path):
    """The URL of a local web server over tmp_path."""

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


@pytest.fixture(scope="session")
def data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{folder} is absent")
    return folder


@pytest.fixture(scope="session")
def fb15k237(data):
    return tkd.KnowledgeGraph.load(data / "kg/FB15K237")


@pytest.fixture(scope="session")
def wn18rr(data):
    return tkd.KnowledgeGraph.load(data / "kg/WN18RR")
