"""Tells from its name and its first bytes whether a file holds records."""

import contextlib
import re
from collections.abc import Iterable

from torchkg_data.tfrecord.reading.finding.address import name_of
from torchkg_data.tfrecord.reading.indexing import HEADER_BYTES, compression_of, starts_with_record
from torchkg_data.tfrecord.reading.stream import Stream

# TensorFlow Datasets, Spark and other tools leave these files beside the records.
SIDE_FILE = re.compile(r"\.(json|txt|md|pbtxt|yaml|yml|crc|idx|index|tfindex)\Z")


def is_tfrecord(path: str) -> bool:
    return starts_with_record(_start(path))


def is_empty(path: str) -> bool:
    return not _start(path)


def may_be_note(path: str) -> bool:
    return (name := name_of(path)).startswith("_") or bool(SIDE_FILE.search(name))


def without_notes(files: Iterable[str]) -> list[str]:
    return [file for file in files if not may_be_note(file) or is_tfrecord(file)]


def _start(path: str) -> memoryview:
    with contextlib.closing(Stream(path, compression_of(path))) as stream:
        return stream.peek(HEADER_BYTES)
