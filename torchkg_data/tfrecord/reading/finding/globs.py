"""Finds the glob that a refusal advises."""

import contextlib
import glob
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from torchkg_data._io import opening
from torchkg_data.errors import Advice
from torchkg_data.tfrecord.reading.finding.address import Address
from torchkg_data.tfrecord.reading.finding.sniffing import without_notes
from torchkg_data.tfrecord.reading.finding.subfolders import folders_matched, records_under

LIST_THEM = Advice("To read exactly these files, list them one by one in {}", paths=...)


def advice_for(files: list[str], what: str) -> Advice:
    """Advise a glob that has been tried and gives just these files, or else a list of them."""
    wanted = {_plain(file) for file in files}
    for pattern in dict.fromkeys(_patterns(files)):
        with contextlib.suppress(OSError):
            matched = without_notes(opening.matches(pattern))
            left_out = (any(records_under(own, set())) for own in folders_matched(pattern, matched))
            if set(map(_plain, matched)) == wanted and not any(left_out):
                return Advice(f"To read {_braced(what)}, pass {{}}", paths=pattern)
    return advice_to_list(files, what)


def advice_to_list(files: list[str], what: str) -> Advice:
    if len(files) <= 4:
        return Advice(f"To read {_braced(what)}, pass {{}}", paths=files)
    return Advice(f"To read {_braced(what)}, list its files one by one in {{}}", paths=...)


def _braced(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _plain(path: str) -> str:
    return path if opening.is_url(path) else os.path.normpath(path)


def _patterns(files: list[str]) -> Iterator[str]:
    """Yield globs that match all the files, the plainest first."""
    address, paths = Address.of(files[0]), [Address.of(file).names for file in files]
    if len(set(map(len, paths))) == 1:
        levels = list(zip(*paths, strict=True))[:-1]
        folders = [glob.escape(own[0]) if len(set(own)) == 1 else _span(own) for own in levels]
    else:
        folders = [*map(glob.escape, _shared_start([own[:-1] for own in paths])), "**"]
    names = [own[-1] for own in paths]
    start = _shared_start(names)
    tries = [glob.escape(re.split(r"[-_.]?\d|\.", start)[0]) + "*", _span(names)]
    tries += [tries[0] + glob.escape(end) for end in re.findall(r"of[-_.]?\d+.*", names[0])]
    for word in re.findall(r"[A-Za-z]+|\.[A-Za-z]+", names[0])[:8]:
        if all(word in name for name in names):
            tries.append(f"*{word}*")
    if all(name[0].isalnum() for name in names):
        tries.append(f"[{''.join(sorted({name[0] for name in names}))}]*")
    for name in tries:
        yield address.at(*folders, name)


def _span(names: Sequence[str]) -> str:
    """Return what the names begin and end with, around a wildcard that stands for whole numbers."""
    start = _shared_start(names).rstrip("0123456789")
    end = _shared_start([name[len(start) :][::-1] for name in names])[::-1]
    return f"{glob.escape(start)}*{glob.escape(end.lstrip('0123456789'))}"


def _shared_start(sequences: Sequence[Any]) -> Any:
    return os.path.commonprefix(sequences)  # noqa: RUF071 - Names are compared letter by letter.
