"""Refuses a folder that holds two graphs: one to train on, and one over new entities to test on."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from torchkg_data.errors import DataError
from torchkg_data.kg.ingest.contents import Folder
from torchkg_data.kg.ingest.doubts.evidence import Evidence
from torchkg_data.kg.ingest.doubts.other_tables import OtherTable, split_in
from torchkg_data.kg.triples import SAMPLE_ROWS, SPLITS, Triples, in_parts

_OBSERVED = re.compile("msg|inference|observe", re.IGNORECASE)


def check(evidence: Evidence, folder: Folder, others: Iterable[OtherTable]) -> None:
    """The second graph is one of the `others`, or a table that `files` has added to train."""
    others = [table for table in others if not table.name.endswith("/")]
    apart = {split: list[str]() for split in SPLITS}
    for table in others if "train" not in (folder.source.options["files"] or ()) else ():
        if table.has_new_entities and not table.has_only_numbers:
            apart[split_in(table.name.lower()) or "train"].append(table.name)
    if len(apart["train"]) == 1 and (apart["valid"] or apart["test"]):
        raise _refusal(folder, {split: list(folder.files[split]) for split in SPLITS}, apart)
    trains = [one for one in evidence.tables if one.split == "train"]
    is_joined = "train" in (folder.source.options["files"] or ()) and len(trains) > 1
    if not others and not is_joined:
        return
    trained = _marks(evidence, trains[0].triples if is_joined else evidence.splits["train"])

    def share(marks: NDArray[np.bool_], split: str) -> float:
        ends = evidence.splits[split][:SAMPLE_ROWS, ::2]
        return float(marks[ends].mean()) if len(ends) else 1

    if not (new := [s for s in evidence.splits if s != "train" and share(trained, s) < 0.5]):
        return

    def candidates() -> Iterator[tuple[str, NDArray[np.bool_]]]:
        names = {path: name for name, path in folder.files["train"].items()}
        for one in trains[1:] if is_joined else ():
            yield names[one.table.name], _marks(evidence, one.triples)
        for table in others:
            if table.has_rows and not table.repeats_the_splits:
                yield table.name, table.entities()

    for name, marks in candidates():
        is_apart = 2 * (marks & trained).sum() < min(marks.sum(), trained.sum())
        if (is_apart or _OBSERVED.search(name)) and all(share(marks, s) > 0.75 for s in new):
            own = {s: [file for file in folder.files[s] if file != name] for s in SPLITS}
            second = {"train": [name]} | {s: own[s] if s in new else [] for s in SPLITS[1:]}
            raise _refusal(folder, {s: [] if s in new else own[s] for s in SPLITS}, second)


def _marks(evidence: Evidence, triples: Triples) -> NDArray[np.bool_]:
    marks = np.zeros(len(evidence.entities), bool)
    for part in in_parts(triples):
        marks[part[:, ::2]] = True
    return marks


def _refusal(
    folder: Folder, first: dict[str, list[str]], second: dict[str, list[str]]
) -> DataError:
    path, held_out = folder.source.path, second["valid"] + second["test"]
    return DataError(
        f"{path} holds two graphs: {' and '.join(held_out)} {'are' if held_out[1:] else 'is'} "
        f"about the entities of {second['train'][0]}, and not those of train. Load each graph with "
        "a call of its own:\n"
        f"    kg = KnowledgeGraph.load({path!r}, files={first})\n"
        f"    inference = KnowledgeGraph.load({path!r}, files={second}, relations=kg.relations, "
        "grow=True)"
    )
