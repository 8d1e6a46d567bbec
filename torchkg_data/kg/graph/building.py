"""Runs the pipeline in a workspace on the disk, and saves the graph with all its indexes."""

import os
import tempfile
from typing import Any

from torchkg_data._io.atomic import AtomicFile
from torchkg_data._io.opening import is_url
from torchkg_data._runtime.extras import require
from torchkg_data.kg.export import checked_format
from torchkg_data.kg.ingest import pipeline
from torchkg_data.kg.ingest.locate import format_of
from torchkg_data.kg.ingest.options import LoadOptions
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.ingest.workspace.disk.budget import Budget
from torchkg_data.kg.ingest.workspace.disk.scratch import scratch_folder
from torchkg_data.kg.ingest.workspace.disk.workspace import DiskWorkspace
from torchkg_data.kg.store import graph_file


def build(
    source: str, path: str, memory: Any, temp_dir: str | None, options: LoadOptions, progress: bool
) -> None:
    # Whatever can be refused at once is refused before hours of work.
    budget = Budget.of(memory)
    checked_format(path, "saved")
    require("duckdb", "large")
    AtomicFile(path).discard()
    if temp_dir is None:  # The system's folder is often small, or lies in the memory.
        temp_dir = (
            tempfile.gettempdir() if is_url(path) else os.path.dirname(os.path.realpath(path))
        )
    elif is_url(temp_dir):
        raise ValueError(f"temp_dir must be a local folder, not {temp_dir}")
    with scratch_folder(os.path.abspath(temp_dir), budget, progress) as scratch:
        if not (format := format_of(Source(source, options))).is_streamed:
            problem = f"{source} is {format.description}, which cannot be streamed"
            raise ValueError(f"{problem}. Use load and save")
        work = DiskWorkspace(scratch)
        graph = pipeline.load(source, options, work).checked()
        work.add_indexes(graph)
        graph_file.save(graph, path, progress, work.join)
