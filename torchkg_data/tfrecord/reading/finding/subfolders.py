"""Finds the records in subfolders, which a folder or a glob would leave out."""

import contextlib
import fnmatch
import os
import re
from collections import defaultdict
from collections.abc import Iterator

from torchkg_data._io import opening
from torchkg_data.tfrecord.reading.finding.address import Address
from torchkg_data.tfrecord.reading.finding.sniffing import is_empty, is_tfrecord

_MAX_DEPTH = 16
_SNIFFED = 3  # In a folder of images, it is enough to open a few.


def subfolders(listing: dict[str, str], pattern: str = "*") -> list[str]:
    """Leave out hidden folders, and those such as Spark's _temporary."""
    return [
        path + "/" * opening.is_web(path)
        for name, path in listing.items()
        if name.endswith("/") and name[0] not in "._" and fnmatch.fnmatchcase(name[:-1], pattern)
    ]


def folders_matched(pattern: str, files: list[str]) -> Iterator[str]:
    """Yield the folders that a glob matches beside its files."""
    if "**" in pattern:
        return
    address = Address.of(pattern)
    for parent in dict.fromkeys(tuple(Address.of(file).names[:-1]) for file in files):
        with contextlib.suppress(OSError):
            listing = opening.files_in(address.at(*parent, "") or os.curdir)
            yield from subfolders(listing or {}, address.names[-1])


def real_path(path: str) -> str:
    """Give the same name to a file or folder, through whichever links it is reached."""
    return path if opening.is_url(path) else os.path.realpath(path)


def records_under(folder: str, seen: set[str], depth: int = 0) -> Iterator[str]:
    """Yield the files of records at any depth. A TensorBoard log is framed like them."""
    real = real_path(folder)
    if real in seen or depth > _MAX_DEPTH:
        return
    seen.add(real)
    with contextlib.suppress(OSError):  # Such as lost+found, which only root can list.
        listing = opening.files_in(folder) or {}
        by_suffix = defaultdict(list)
        for name, path in listing.items():
            if name[-1] != "/" and name[0] != "." and ".tfevents." not in name:
                by_suffix[re.sub(r"[\W\d]", "", os.path.splitext(name)[1])].append(path)
        for paths in by_suffix.values():
            yield from _records_among(paths)
        for inner in subfolders(listing):
            yield from records_under(inner, seen, depth + 1)


def _records_among(paths: list[str]) -> Iterator[str]:
    """Yield these files of one suffix if one of the first few holds records."""
    others: set[str] = set()
    for path in paths:
        with contextlib.suppress(OSError):
            if is_tfrecord(path):
                yield from (own for own in paths if own not in others)
                return
            if is_empty(path):
                continue
        others.add(path)
        if len(others) > _SNIFFED:
            return
