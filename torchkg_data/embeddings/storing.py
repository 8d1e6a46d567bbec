"""Writes and reads the folder of a saved model. docs/formats.md has its layout.

The manifest names the other two files. So saving over a model writes new files, replaces the
manifest in one step, and only then removes the old files.
"""

import contextlib
import dataclasses
import json
import os
import re
import secrets
import shutil
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import torch

from torchkg_data._io.atomic import AtomicFile, atomic_folder
from torchkg_data._io.failures import naming
from torchkg_data._io.opening import is_url
from torchkg_data.embeddings.formulas import FORMULAS
from torchkg_data.embeddings.settings import Figures, Settings
from torchkg_data.embeddings.tables import Tables
from torchkg_data.errors import DataError
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.triples import Triples, check_range

FORMAT, VERSION = "torchkg_data model", 1
_MANIFEST = "model.json"
_FILES = {"graph": "graph-{}.tkg", "weights": "weights-{}.safetensors"}


class Saved(NamedTuple):
    kg: KnowledgeGraph
    tables: Tables
    settings: Settings
    validation: Figures | None
    retired: Triples


def model_in(folder: str) -> dict[str, Any] | None:
    """Return the manifest of a model that a save would replace. Other content is refused."""
    if is_url(folder):
        raise ValueError(f"a model can be saved only to a local folder, not to {folder}")
    if not os.path.exists(folder) or (os.path.isdir(folder) and not os.listdir(folder)):
        return None
    try:
        return _manifest(folder)
    except (DataError, OSError):
        raise FileExistsError(
            f"{folder} exists, and is no model that this release can replace. Name a new folder"
        ) from None


def save(folder: str, model: Saved) -> None:
    if (old := model_in(folder)) is None:
        with atomic_folder(folder) as draft:
            _write(Path(draft), model)
        return
    try:
        _write(Path(folder), model)
    finally:
        if _manifest(folder)["id"] != old["id"]:
            _remove(Path(folder), old["id"])


def _write(folder: Path, model: Saved) -> None:
    from safetensors.torch import save_file

    id = secrets.token_hex(4)
    graph, weights = (folder / name.format(id) for name in _FILES.values())
    tensors = {
        name: own.detach().to("cpu", torch.float32).contiguous()
        for name, own in zip(Tables._fields[1:], model.tables[1:], strict=True)
    }
    tensors["retired"] = torch.tensor(model.retired, dtype=torch.int32, device="cpu")
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "id": id,
        "settings": dataclasses.asdict(model.settings),
        "validation": model.validation and dataclasses.asdict(model.validation),
        "graph": data_of(model.kg).fingerprint(),
        "crc32": _checksums(tensors),
    }
    try:
        model.kg.save(graph)
        save_file(tensors, weights)
        shutil.copymode(graph, weights)  # safetensors lets only the owner read its file.
        with naming(str(weights)), open(weights, "rb+") as written:
            os.fsync(written.fileno())
        with AtomicFile(str(folder / _MANIFEST), expendable=True) as file:
            file.write(json.dumps(manifest, indent=2).encode() + b"\n")
    except BaseException:
        # An interrupt may come just after the manifest was replaced.
        if not (folder / _MANIFEST).exists() or _manifest(str(folder))["id"] != id:
            _remove(folder, id)
        raise


def _remove(folder: Path, id: str) -> None:
    for name in _FILES.values():
        with contextlib.suppress(OSError):  # Windows keeps a file that is mapped.
            (folder / name.format(id)).unlink()


def _checksums(tensors: dict[str, torch.Tensor]) -> dict[str, int]:
    return {name: zlib.crc32(own.numpy().ravel().data) for name, own in tensors.items()}


def _damaged(folder: str, cause: object) -> DataError:
    return DataError(f"{folder}: the saved model is damaged: {cause}. Copy it again")


def _manifest(folder: str) -> dict[str, Any]:
    if is_url(folder):
        raise ValueError(f"a model can be loaded only from a local folder: copy {folder} first")
    if not (path := Path(folder, _MANIFEST)).is_file():
        kind = DataError if os.path.exists(folder) else FileNotFoundError
        raise kind(f"{folder} is no saved model, which is a folder with a {_MANIFEST}")
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        if manifest["format"] != FORMAT:
            raise ValueError(f"its format is {manifest['format']!r}")
        if manifest["version"] == VERSION and not re.fullmatch("[0-9a-f]+", manifest["id"]):
            raise ValueError(f"its id is {manifest['id']!r}")
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise _damaged(folder, f"{_MANIFEST} does not describe a model ({error!r})") from None
    if manifest["version"] != VERSION:
        raise DataError(
            f"{folder}: the model has format version {manifest['version']}, and this release reads "
            f"up to version {VERSION}. Upgrade torchkg-data"
        )
    return manifest


def load(folder: str) -> Saved:
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    manifest = _manifest(folder)
    graph, weights = (Path(folder, name.format(manifest["id"])) for name in _FILES.values())
    if missing := [path.name for path in (graph, weights) if not path.is_file()]:
        raise _damaged(folder, f"{missing[0]} is missing")
    kg = KnowledgeGraph.load(graph, format="saved")
    try:
        tensors, settings = load_file(weights), Settings(**manifest["settings"])
        validation = manifest["validation"] and Figures(**manifest["validation"])
        if data_of(kg).fingerprint() != manifest["graph"]:
            raise ValueError(f"{graph.name} holds another graph")
        if _checksums(tensors) != manifest["crc32"]:
            raise ValueError(f"{weights.name} fails its checksum")
        retired = tensors.pop("retired").numpy().copy()
        check_range("retired", retired, *data_of(kg).sizes)
        tables = Tables(settings.model, **tensors)
        width = settings.dimensions * FORMULAS[settings.model].relation_parts
        entities, relations = data_of(kg).sizes
        shapes = [(entities, settings.dimensions), (2 * relations, width), (entities,)]
        if [own.shape for own in tables[1:]] != shapes:
            raise ValueError("the weights do not fit the graph and the settings")
    except (SafetensorError, ValueError, TypeError, KeyError) as error:
        raise _damaged(folder, error) from None
    data_of(kg).mapped_file = None  # A later save removes that file, so a pickle must not name it.
    return Saved(kg, tables, settings, validation, retired)
