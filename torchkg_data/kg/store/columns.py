"""Turns all that a graph has beside its triples into the arrays of a saved graph, and back."""

import json
from collections.abc import Callable, Iterable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data._runtime.arguments import integer
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.entity_types import EntityTypes
from torchkg_data.kg.facts import Extra, Facts
from torchkg_data.kg.store.array_file import Arrays
from torchkg_data.kg.triples import SPLITS
from torchkg_data.vocabulary import Vocabulary

# This returns the array of a name, after it has checked the type and the shape.
Checked = Callable[..., NDArray[Any]]
Join = Callable[[Iterable[NDArray[Any]]], NDArray[Any]]


def columns_to_save(data: GraphData, join: Join) -> tuple[dict[str, Any], Arrays]:
    """Return entries for the header, and arrays. A graph of triples alone has neither."""
    header: dict[str, Any] = {"literals": data.literals, "layout": data.layout}
    arrays: Arrays = {}
    if data.times is not None:
        header["times"], arrays["times"] = str(data.times.dtype), data.times.view(np.int64)
    if data.documents:  # There may be too many for the header.
        arrays["documents"] = np.frombuffer(json.dumps(data.documents).encode(), np.uint8)
    if data.types:
        arrays["entity_types"] = data.types.ids
    parts = {split: data.facts(split) for split in SPLITS}
    for split, facts in data.negatives.items():
        parts[f"{split}_negatives"], arrays[f"{split}_negatives"] = facts, facts.triples
    for name, facts in parts.items():
        if facts.times is not None:
            arrays[f"{name}.times"] = facts.times
        if facts.extra:
            arrays[f"{name}.extra"] = join(
                np.frombuffer(b, np.uint8) for b in _stream_of(facts.extra)
            )
    for kind, columns in data.label_columns.items():
        if columns:
            arrays[f"{kind}.columns"] = join(
                np.frombuffer(b, np.uint8) for b in _stream_of(columns)
            )
    for split, sides in data.candidates.items():
        arrays |= {f"{split}.{side}_candidates": ids for side, ids in sides.items()}
    return {name: value for name, value in header.items() if value is not None}, arrays


def saved_columns(
    header: dict[str, Any], arrays: Arrays, checked: Checked, labels: Callable[[str], Vocabulary]
) -> dict[str, Any]:
    """Return fields of GraphData. What does not fit raises a ValueError, TypeError or KeyError."""

    def facts_of(name: str) -> Facts:
        rows = len(triples := checked(name, np.int32, None, 3))
        times = checked(f"{name}.times", np.int64, rows) if "times" in header else None
        has_extra = f"{name}.extra" in arrays
        return Facts(
            triples,
            times,
            _from_bytes(checked(f"{name}.extra", np.uint8, None), rows) if has_extra else {},
        )

    parts = {split: facts_of(split) for split in SPLITS}
    fields: dict[str, Any] = {
        "extra": {split: facts.extra for split, facts in parts.items()},
        "negatives": {s: facts_of(f"{s}_negatives") for s in SPLITS if f"{s}_negatives" in arrays},
        "candidates": {
            split: {
                side: checked(f"{split}.{side}_candidates", np.int32, len(facts), None)
                for side in ("head", "tail")
            }
            for split, facts in parts.items()
            if f"{split}.head_candidates" in arrays
        },
    }
    fields["label_columns"] = {
        kind: _from_bytes(checked(f"{kind}.columns", np.uint8, None), header[count])
        for kind, count in (("entity", "entities"), ("relation", "relations"))
        if f"{kind}.columns" in arrays
    }
    if "times" in header:
        if (dtype := np.dtype(str(header["times"]))).kind not in "iM":
            raise ValueError(f"the times are {dtype}")
        fields["times"] = checked("times", np.int64, None).view(dtype)
        fields["time_ids"] = {split: facts.times for split, facts in parts.items()}
    if "types" in header:
        ids = checked("entity_types", np.int32, header["entities"])
        fields["types"] = EntityTypes(labels("types"), ids)
    if "literals" in header:
        fields["literals"] = integer("literals", header["literals"], 0, 2**63)
    if "documents" in arrays:
        fields["documents"] = dict(json.loads(checked("documents", np.uint8, None).tobytes()))
    if "layout" in header:
        fields["layout"] = dict(header["layout"])
    return fields


def _stream_of(extra: Extra) -> Iterator[Any]:
    """Yield the messages of an Arrow IPC stream. A built graph's columns come in many batches."""
    import pyarrow as pa

    table, written = pa.table(dict(extra)), list[Any]()
    sink = pa.PythonFile(SimpleNamespace(write=written.append, closed=False), "w")
    with pa.ipc.new_stream(sink, table.schema) as writer:
        for batch in table.to_batches():
            writer.write_batch(batch)
            yield from written
            written.clear()
    yield from written


def _from_bytes(stream: NDArray[np.uint8], rows: int) -> Extra:
    """Map the columns. `GraphData.checked` looks at their values."""
    import pyarrow as pa

    try:
        table = pa.ipc.open_stream(pa.py_buffer(stream)).read_all()
        table.validate()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"the extra columns cannot be read: {error}") from None
    if len(table) != rows:
        raise ValueError(f"the extra columns have {len(table):,} rows, and not {rows:,}")
    columns = (own.chunk(0) if own.num_chunks == 1 else own for own in table.columns)
    return dict(zip(table.schema.names, columns, strict=True))
