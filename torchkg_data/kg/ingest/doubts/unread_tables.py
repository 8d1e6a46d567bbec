"""Doubts a folder that has tables of triples which belong to none of its splits."""

import contextlib
import itertools
import re
import warnings
from collections.abc import Mapping

from torchkg_data.errors import Advice, DataError, warn
from torchkg_data.kg.ingest.contents import Files
from torchkg_data.kg.ingest.doubts.evidence import Evidence
from torchkg_data.kg.ingest.options import checked_options
from torchkg_data.kg.ingest.readers import TABLE_FORMATS
from torchkg_data.kg.ingest.readers.base import open_table
from torchkg_data.kg.ingest.readers.split_files import suffix_pattern, visible_files
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.triples import SPLIT_WORDS, SPLITS

_NEGATIVES = re.compile(r"(?<![a-z])(neg|negs|negatives?|false|corrupt(ed)?)(?![a-z])")
# Such a file may have three columns too, but it describes the graph and is no part of it.
_DESCRIPTION = re.compile(
    r"^(ent|rel|node|stat|readme|licen[cs]e|not(e|ice)|change|require|meta|vocab)|2[a-z]|_to_|constrain"
)
_OTHER_TABLES = r"\.(nt|ttl|n3|jsonl?|del|triples|xlsx?|arrow|feather|bz2|xz|zst|zip)(\.gz)?$"
_ROWS_SEEN = 100
_MOST_NAMED = 10


def check(evidence: Evidence) -> None:
    found = evidence.contents.folder
    if not found or any(split in (found.source.options["files"] or ()) for split in SPLITS):
        return
    if evidence.contents.has_own_ids:
        _warn_of_absent_splits(found.source, [s for s in SPLITS if s not in found.files])
    else:
        train = evidence.first.source or found.source
        _warn_of_unread(found.source, found.files, train, evidence)


def _warn_of_unread(
    folder: Source, files: Mapping[str, Files], train: Source, evidence: Evidence
) -> None:
    """Warn of the entries of `folder` that seem to hold triples, and are not among `files`."""
    read = {re.sub("/.*", "/", name) for own in files.values() for name in own}
    absent = [split for split, own in files.items() if not own]
    suspects = (
        name
        for name, path in (folder.listing or {}).items()
        if name not in read and name[0] not in "._" and not _NEGATIVES.search(name.lower())
        # LibKGE keeps the same triples as ids, beside the tables that it has read.
        if not (name.endswith(".del") and folder.options["ids"])
        if _is_unread(name.lower(), path, absent, train, evidence)
    )
    if not (names := list(itertools.islice(suspects, _MOST_NAMED))):
        return
    split = _split_in(names[0].lower()) or "train"
    own = sorted({re.sub("/.*", "/", name) for name in files[split]})
    trains = sorted({re.sub("/.*", "/", name) for name in files["train"]})
    added = [name for name in names if (_split_in(name.lower()) or "train") == split]
    # A long set of shards would bury the advice.
    with_them = {split: own + added} if len(own) <= _MOST_NAMED else ...
    without = {"train": trains} if len(trains) <= _MOST_NAMED else ...
    warn(
        f"{folder.path}: {', '.join(names)} {'seem' if names[1:] else 'seems'} to hold triples, "
        f"but {'are' if names[1:] else 'is'} not read",
        Advice("To read a table, name it for its split, such as {}", files=with_them),
        Advice("To leave the others out, pass {}", files=without),
    )


def _warn_of_absent_splits(folder: Source, absent: list[str]) -> None:
    """Warn if an OpenKE folder lacks a split's id file, but has another file named for it."""
    for name in folder.listing or ():
        split, is_data = _split_in(name.lower()), re.search(r"\.(txt|[ct]sv)(\.gz)?$", name.lower())
        if (
            split in absent
            and is_data
            and name[0] not in "._"
            and not _NEGATIVES.search(name.lower())
        ):
            warn(
                f"{folder.path}: {name} is not read, so the graph has no {split} triples. An "
                f"OpenKE folder holds them in {split}2id.txt, as lines of head, tail and relation"
            )


def _split_in(name: str) -> str | None:
    """Return the split whose word is in a file's name."""
    found = (
        s for s, word in SPLIT_WORDS.items() if re.search(f"(?<![a-z])({word})(?![a-z])", name)
    )
    return next(found, None)


def _is_unread(name: str, path: str, absent: list[str], train: Source, evidence: Evidence) -> bool:
    is_table = re.fullmatch(
        rf"[^.]*{suffix_pattern()}|.*\.(txt|[ct]sv|parquet)(\.gz)?", name.rstrip("/")
    )
    is_missed = _split_in(name) in absent
    if not name.endswith("/"):
        if is_missed and re.search(_OTHER_TABLES, name):
            return True
        is_candidate = is_table or re.search(_OTHER_TABLES, name)
        return bool(is_candidate) and _holds_triples(name, train.at(path), train, evidence)
    # Other folders often hold other graphs, so only one that is named as a table is entered.
    if not is_missed and not (is_table and "." in name):
        return False
    inside = itertools.islice(visible_files(path).items(), _MOST_NAMED)
    return any(
        "=" in entry  # Spark names the folders of a partitioned table in this way.
        if entry.endswith("/")
        else _holds_triples(name, train.at(at), train, evidence)
        for entry, at in inside
    )


def _holds_triples(name: str, file: Source, train: Source, evidence: Evidence) -> bool:
    """Tell whether a file has the graph's labels, or else the form of the training table."""
    kept = {name: file.options.get(name) for name in ("delimiter", "quoted", "encoding")}
    plain = checked_options(kept)
    for options in (file.options, plain, plain | {"columns": (0, 1, 2)}):
        with warnings.catch_warnings(), contextlib.suppress(DataError, OSError, ImportError):
            warnings.simplefilter("ignore")
            table = open_table(Source(file.path, options), TABLE_FORMATS)
            if not (block := next(table.blocks(False), None)):
                return False
            heads, relations, tails = (column[:_ROWS_SEEN].to_pylist() for column in block[:3])
            known_ends = sum(end in evidence.entities for end in heads + tails)
            known_relations = sum(relation in evidence.relations for relation in relations)
            are_numbers = all(map(str.isdecimal, heads + relations + tails))
            if not heads or (_DESCRIPTION.search(name) and are_numbers):
                return False
            if 2 * known_relations > len(heads) or 2 * known_ends > 3 * len(heads):
                return True
            is_alike = table.header or _delimiter(file) == _delimiter(train)
            return bool(is_alike) and options is file.options and not _DESCRIPTION.search(name)
    with contextlib.suppress(DataError, OSError):  # The table may have a bad row.
        rows = [line.split(_delimiter(file) or None) for _, line in file.sample]
        return (
            2 * sum(len(row) > 2 and row[1] in evidence.relations for row in rows) >= len(rows) > 0
        )
    return False


def _delimiter(file: Source) -> str:
    """Return the likeliest delimiter, other than a space, at the top of a file."""
    return next((mark for mark in "\t,;|" if mark.encode() in file.head), "")
