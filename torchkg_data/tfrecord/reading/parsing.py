"""Decodes records that come from elsewhere than a file."""

from collections.abc import Iterable
from typing import Any

from torchkg_data._runtime.threads import thread_count
from torchkg_data.errors import DataError
from torchkg_data.tfrecord.config import SchemaLike
from torchkg_data.tfrecord.reading._messages import Messages
from torchkg_data.tfrecord.reading.decoding import RecordDecoder
from torchkg_data.tfrecord.reading.faults import NO_EXAMPLE, Unfit
from torchkg_data.tfrecord.reading.request import Request
from torchkg_data.tfrecord.reading.schema_check import check_messages

_BUFFERS = (bytes, bytearray, memoryview)
_LEAVE_OUT = "To read lists, pass example_schema. Leave any other kind of message out of records"


def parse_example(
    records: Iterable[bytes],
    schema: SchemaLike | None,
    *,
    sequence_schema: SchemaLike | None = None,
    example_schema: SchemaLike | None = None,
    list_size: int | None = None,
) -> dict[str, Any]:
    """Return the batch that `TFRecordDataset` would make of these serialised messages.

    The other arguments are those of `TFRecordDataset`. A record that does not fit raises a
    `DataError` that gives its position in `records`.

    Examples:
        >>> from torchkg_data import FixedLenFeature
        >>> parse_example([b""], {"clicks": FixedLenFeature([1], "int64", 7)})
        {'clicks': tensor([[7]])}
    """
    if schema is None and sequence_schema is None and example_schema is None:
        raise TypeError("parse_example needs a schema")
    request = Request.of(schema, sequence_schema, example_schema, list_size)
    if isinstance(records, (str, *_BUFFERS)):
        raise TypeError("records must be a list of bytes. Put a single record in a list")
    records = list(records)
    if set(map(type, records)) - {bytes}:
        for row, record in enumerate(records):
            if not isinstance(record, _BUFFERS):
                raise TypeError(f"record {row} must be bytes, not {type(record).__name__}")
        records = list(map(bytes, records))
    decoder = RecordDecoder(None, (request.schema, request.sequence_schema), request.lists)
    try:
        batch = decoder.parse(Messages.copied(records), thread_count())
    except Unfit as unfit:
        row, cause = unfit.findings[0]
        raise DataError(f"record {row}: {cause.replace(NO_EXAMPLE, _LEAVE_OUT)}") from None
    check_messages(records, request)
    return batch
