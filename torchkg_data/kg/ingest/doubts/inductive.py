"""Refuses a folder that holds two graphs: one to train on, and one over new entities to test on."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from torchkg_data.errors import DataError
from torchkg_data.kg.ingest.contents import Folder
from torchkg_data.kg.ingest.doubts.evidence import Evidence
from torchkg_data.kg.ingest.doubts.other_tables import OtherTable
from torchkg_data.kg.triples import SAMPLE_ROWS, SPLITS, Triples, in_parts


def check(evidence: Evidence, folder: Folder, others: Iterable[OtherTable]) -> None:
    """The second graph is one of the `others`, or a table that `files` has added to train."""
    if len(evidence.splits) < 2:
        return
    others = [table for table in others if not table.name.endswith("/")]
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
        if is_apart and all(share(marks, split) > 0.75 for split in new):
            raise _refusal(folder, name, new)


def _marks(evidence: Evidence, triples: Triples) -> NDArray[np.bool_]:
    marks = np.zeros(len(evidence.entities), bool)
    for part in in_parts(triples):
        marks[part[:, ::2]] = True
    return marks


def _refusal(folder: Folder, name: str, new: list[str]) -> DataError:
    own = {split: [file for file in folder.files[split] if file != name] for split in SPLITS}
    first = {split: [] if split in new else own[split] for split in SPLITS}
    second = {"train": [name]} | {s: own[s] if s in new else [] for s in SPLITS[1:]}
    path = folder.source.path
    return DataError(
        f"{path} holds two graphs: {' and '.join(new)} {'are' if new[1:] else 'is'} about the "
        f"entities of {name}, and not those of train. Load each graph with a call of its own:\n"
        f"    kg = KnowledgeGraph.load({path!r}, files={first})\n"
        f"    inference = KnowledgeGraph.load({path!r}, files={second}, relations=kg.relations, "
        "grow=True)"
    )
