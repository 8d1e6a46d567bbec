import inspect
import re
import runpy
import sys
from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel
from nbclient import NotebookClient

import torchkg_data as tkd
from tests.conftest import ROOT
from tests.helpers import run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_and_its_links_lead_somewhere(page, request, tmp_path, monkeypatch):
    text = page.read_text("utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    for real in map(Path, ("kg/FB15K237", "treebanks/UD_English-EWT/en_ewt-ud-dev.conllu")):
        if real.name in code:
            (tmp_path / real.name).symlink_to(request.getfixturevalue("data") / real)
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    for target in re.findall(r"\]\(([^):# ]+)[#)]", text):
        assert (page.parent / target).exists()


@pytest.mark.slow
def test_the_reference_is_what_the_docstrings_generate():
    generated = runpy.run_path(str(ROOT / "docs/make_api.py"))["reference"]()
    assert (ROOT / "docs/api.md").read_text("utf-8") == generated, "run `make docs`"


@pytest.mark.parametrize("name", [*tkd.__all__, *(n for n in dir(tkd) if n.endswith("DataModule"))])
def test_the_reference_explains_every_public_name_and_each_of_its_options(name):
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    section = re.search(rf"^### `{name}`\n(.*?)^##?#? ", reference, re.MULTILINE | re.DOTALL)[1]
    public = getattr(tkd, name)
    assert inspect.getdoc(public).split()[0] in section
    members = vars(public) if inspect.isclass(public) else {"__init__": public}
    for member, value in members.items():
        if not member.startswith("_"):
            assert f"#### `{member}`" in section
        function = getattr(value, "__func__", value)
        if inspect.isfunction(function) and (member == "__init__" or member[0] != "_"):
            for option in set(inspect.signature(function).parameters) - {"self", "cls"}:
                assert re.search(rf"[(*\s]{option}[,=)\n]", section), option


@pytest.mark.slow
def test_importing_the_package_imports_nothing_heavy():
    script = "import sys, torch; old = set(sys.modules); from torchkg_data import *"
    script += "; print(*set(sys.modules) - old)"
    added = {name.partition(".")[0] for name in run_python("-c", script).split()}
    ours = {name for name in added if "cython" in name or name == "torchkg_data"}
    assert added - ours - sys.stdlib_module_names - {"lazy_loader", "numpy", "torch"} == set()


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_draws(path, tmp_path):
    notebook = nbformat.read(path, 4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any(kind.startswith("image/") for output in outputs for kind in output.get("data", {}))


@pytest.mark.slow
def test_an_interrupt_stops_long_work_and_leaves_the_kernel_usable(tmp_path):
    manager, client = start_new_kernel(cwd=str(tmp_path))

    def run(code, hook=lambda message: None):
        return client.execute_interactive(code, output_hook=hook, timeout=120)["content"]

    def interrupt_once_begun(message):
        if message["msg_type"] == "stream" and "begun" in message["content"]["text"]:
            manager.interrupt_kernel()

    setup = """
import numpy as np, torch, torchkg_data as tkd
triples = np.random.default_rng(0).integers(0, 9999, (500_000, 3))
kg = tkd.KnowledgeGraph(triples, test=triples)
kg.export("folder", "openke")
# Python can swallow an interrupt that comes during an import, so the modules are imported first.
tkd.NormalSamplingDataset(kg, 9), tkd.KnowledgeGraph.load("folder")
tkd.evaluate_link_prediction(lambda e, *_: torch.zeros(len(e), 9999), kg, triples[:9])
"""
    works = [
        "tkd.KnowledgeGraph.load('folder')",
        "tkd.NormalSamplingDataset(tkd.KnowledgeGraph(triples), 9)",
        "tkd.evaluate_link_prediction(lambda e, *_: torch.zeros(len(e), 9999), kg)",
    ]
    try:
        assert run(setup)["status"] == "ok"
        for work in works:
            endless = f"for n in range(10**9):\n    n or print('begun', flush=True)\n    {work}"
            assert run(endless, interrupt_once_begun)["ename"] == "KeyboardInterrupt"
            after = "assert len(list(tkd.NormalSamplingDataset(kg, 250_000))) == 2"
            while (reply := run(after))["status"] == "aborted":
                pass
            assert reply["status"] == "ok"
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
