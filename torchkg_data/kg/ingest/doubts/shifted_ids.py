"""Refuses rows whose ids count from 0, beside a map whose ids count from 1."""

from torchkg_data.errors import DataError
from torchkg_data.kg.ingest.doubts.evidence import Evidence
from torchkg_data.kg.triples import ID_COLUMNS


def check(evidence: Evidence) -> None:
    for own, were_ids, at in zip(evidence.maps, evidence.were_ids, ID_COLUMNS, strict=True):
        if not (were_ids and own and own.place and list(own.unused) == [0]):
            continue
        parts = [one.triples[:, at] for one in evidence.tables]
        if (
            min(ids.min() for ids in parts) == 0
            and max(ids.max() for ids in parts) < len(own.labels) - 1
        ):
            raise DataError(
                f"{own.place(1)}: the ids start at 1, but those of the triples start at 0, so each "
                "would get the wrong label. Number both from 0"
            )
