"""Refuses N-Triples, and other rows that seem to end in a dot, as Turtle's do."""

import numpy as np

from torchkg_data._io.text import excerpt
from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.ingest.doubts.evidence import Evidence
from torchkg_data.kg.ingest.readers.n_triples import STATEMENT, refuse_n_triples
from torchkg_data.kg.triples import HEAD, RELATION, TAIL
from torchkg_data.vocabulary import to_arrow

_ROWS_SEEN = 200


def check(evidence: Evidence) -> None:
    entities, relations = evidence.labels
    known = len(evidence.maps[0].labels) if evidence.maps[0] else 0
    if evidence.were_ids[0] or known == len(entities):
        return
    import pyarrow.compute as pc

    found = pc.ends_with(to_arrow(entities), ".")
    if pc.starts_with(to_arrow(relations), "<").true_count:  # A comment may follow the dot.
        found = pc.or_(found, pc.match_substring_regex(to_arrow(entities), r"\.\s*#"))
    has_dot = found.to_numpy(zero_copy_only=False)
    for one in evidence.sampled if has_dot[known:].any() else ():
        table, triples = one.table, one.triples
        rows = np.flatnonzero(has_dot[triples[:, TAIL]])
        heads, tails = entities.labels(triples[rows[:_ROWS_SEEN], ::2].T).tolist()
        names = relations.labels(triples[rows[:_ROWS_SEEN], RELATION]).tolist()
        for row, line in zip(
            one.rows_of(rows), map(" ".join, zip(heads, names, tails, strict=True)), strict=False
        ):
            if STATEMENT.fullmatch(line):
                refuse_n_triples(table.place(int(row)), line.replace(" .", "."))
        if table.wanted or len(rows) < len(triples) or has_dot[triples[:, HEAD]].any():
            continue
        # A label such as "Acme Inc." may end in a dot, but then no other label is the rest of it.
        is_turtle = all(":" in term for term in names + tails) or all(
            t.endswith(" .") for t in tails
        )
        if is_turtle or any(t[:-1].strip() in entities for t in tails):
            raise DataError(
                f"{table.place(0)}: every tail ends in a dot, as {excerpt(tails[0])} does, so no "
                "tail is the same entity as any head. Remove the dots",
                Advice("If they are part of the labels, pass {}", columns=table.chosen),
            )
