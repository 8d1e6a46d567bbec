"""Refuses a set of files like x-00001-of-00003 that has too few shards or too many."""

import contextlib
import glob
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from torchkg_data._io import opening
from torchkg_data.errors import Advice, DataError
from torchkg_data.tfrecord.reading.finding.address import Address, name_of
from torchkg_data.tfrecord.reading.finding.globs import LIST_THEM, advice_for

_SHARD = re.compile(r"(.*?)(?<!\d)(\d{1,9})[-_.]?of[-_.]?(\d{1,9})(?![^\W_])(.*)", re.DOTALL)
_NO_SHARD = re.compile(r"(?<![a-z])(fold|epoch|day|week|month|round|top|best)[-_. ]?\Z", re.I)
_COPY_MARKS = re.compile(
    r"\.(gz|gzip|zlib|zz|z|bak|old|orig|tmp)\b|[-_ ]+copy\b( \d+)?| ?\(\d+\)|~\Z|\.[1-9]\Z", re.I
)
_HASH = re.compile(r"[-_.](?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{4,}(?![0-9a-z])")


class _Member(NamedTuple):
    path: str
    stem: str  # This is the path up to the shard's number.
    number: int
    total: int
    tail: str


def original_name(path: str) -> str:
    """Return a file's name without the marks that compressing or copying it has added."""
    return _COPY_MARKS.sub("", name_of(path))


def refuse_broken_sets(files: list[str], searched: set[str]) -> None:
    """Check each set of which a folder or a glob has found some files."""
    stems = defaultdict(list)
    for member in _members(files if searched else ()):
        stems[member.stem].append(member)
    partial = defaultdict(list)
    for members in itertools.chain.from_iterable(map(_sets_of, stems.values())):
        if any(member.path in searched for member in members):
            _refuse_repeats(members)
        if _first_absent(members) is not None:
            kind = re.sub(r"\d", "", members[0].stem.rpartition("/")[2])
            partial[kind, members[0].total].append(members)
    for parts in partial.values():
        # A set may be spread over folders, or each shard's name may have the number of its host.
        pooled = list(itertools.chain.from_iterable(parts))
        counts = Counter(member.number for member in pooled)
        if _first_absent(pooled) is not None or len(set(counts.values())) > 1:
            for members in parts:
                if any(member.path in searched for member in members):
                    raise _lacking(members)


def _members(files: Iterable[str]) -> Iterable[_Member]:
    for file in dict.fromkeys(files):
        *folders, name = (address := Address.of(file)).names
        if (match := _SHARD.fullmatch(name)) and not _NO_SHARD.search(match[1]):
            stem = address.after + address.before + "/".join([*folders, match[1]])
            if (number := int(match[2])) <= (total := int(match[3])):
                yield _Member(file, stem, number, total, match[4])


def _sets_of(members: list[_Member]) -> Iterable[list[_Member]]:
    """Several sets may differ only after their numbers, as x-0-of-2.en and x-0-of-2.fr do."""
    if len({member.number for member in members}) == len(members):
        return [members]
    sets = defaultdict(list)
    for member in members:
        tail = _HASH.sub("", _COPY_MARKS.sub("", member.tail))
        sets[re.sub(r"\.tfrec(ords?)?", "", tail)].append(member)
    return sets.values()


def _first_absent(members: list[_Member]) -> int | None:
    numbers, total = {member.number for member in members}, members[0].total
    start = int(total in numbers and 0 not in numbers)  # Some tools count from 1.
    return next((n for n in range(start, start + total) if n not in numbers), None)


def _refuse_repeats(members: list[_Member]) -> None:
    runs: dict[int, dict[int, _Member]] = defaultdict(dict)
    twins = None
    for member in sorted(members, key=lambda member: len(member.tail)):
        if (first := runs[member.total].setdefault(member.number, member)) is not member:
            twins = twins or (first.path, member.path)
    if len(runs) > 1:
        few, many = sorted(runs)[:2]
        problem = (
            f"{members[0].path} is among the shards of a set of {few} and of a set of {many}, so "
            "records may come twice"
        )
    elif twins:
        problem = f"{twins[0]} and {twins[1]} are the same shard, so its records would come twice"
    else:
        return
    advice = [
        advice_for([member.path for member in run.values()], f"the set of {total} once")
        for total, run in sorted(runs.items())
        if _first_absent(list(run.values())) is None
    ]
    raise DataError(problem, *advice[:4], LIST_THEM)


def _lacking(members: list[_Member]) -> DataError:
    first = members[0]
    *folders, name = (address := Address.of(first.path)).names
    start = first.stem.rpartition("/")[2] if folders else _SHARD.sub(r"\1", name)
    pattern = address.at(*map(glob.escape, folders), glob.escape(start) + "*")
    advice = Advice("Copy or write the absent shards again")
    with contextlib.suppress(OSError):
        beside = [m for m in _members(opening.matches(pattern)) if m.stem == first.stem]
        whole = [m for m in beside if (m.total, m.tail) == (first.total, first.tail)]
        if whole and _first_absent(whole) is None:
            advice = advice_for([member.path for member in whole], "the whole set")
    return DataError(
        f"the set of {first.path} has only {len(members):,} of its {first.total:,} shards, so "
        f"records would be missing. The first absent shard is number {_first_absent(members)}",
        advice,
        LIST_THEM,
    )
