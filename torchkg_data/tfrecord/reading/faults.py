"""Names what can be wrong with a record, and puts each fault into words."""

from enum import IntEnum
from typing import Any, NamedTuple

from torchkg_data.errors import DataError


class Fault(IntEnum):
    """The values must match those of Fault in _native/tfrecord/framing.hpp."""

    CUT = 1
    LENGTH_CHECKSUM = 2
    TOO_LARGE = 3
    DATA_CHECKSUM = 4
    MALFORMED = 5
    BAD_KEY = 6
    WRONG_KIND = 7
    WRONG_LENGTH = 8
    MISSING = 9


class RecordFaults(Exception):
    """The decoder's list of bad records, each as (row, fault, feature or -1, what was found)."""


def findings_of(job: Any) -> list[tuple[int, int, int, int]]:
    """Wait for a job of the decoder, and return the list of its RecordFaults."""
    try:
        job.wait()
    except RecordFaults as faults:
        return list(faults.args[0])
    return []


class Finding(NamedTuple):
    row: int
    cause: str


class Unfit(Exception):
    """Some records of a batch cannot be decoded. Whoever knows their place makes the DataError."""

    def __init__(self, findings: list[Finding]) -> None:
        self.findings = findings


NO_EXAMPLE = (
    "To read lists, pass example_schema, and for other kinds of record, raw=True. To leave out "
    "such records among Examples, pass on_error='skip'"
)

CAUSES = {
    Fault.CUT: "the file ends inside this record",
    Fault.LENGTH_CHECKSUM: "the checksum of the record's length is wrong",
    Fault.TOO_LARGE: "the record has {found:,} bytes, over max_record_bytes={limit:,}",
    Fault.DATA_CHECKSUM: "the checksum of the record's data is wrong",
    Fault.MALFORMED: f"the record is not a well-formed Example. {NO_EXAMPLE}",
    Fault.BAD_KEY: f"a key is not UTF-8, so the record is not an Example. {NO_EXAMPLE}",
}


def record_error(path: str, number: int, offset: int, cause: str, compressed: bool) -> DataError:
    where = f"byte {offset}{' once inflated' if compressed else ''}"
    return DataError(f"{path}, record {number} at {where}: {cause}")
