"""Refuses a folder that has a table of triples which belongs to none of its splits."""

import itertools
import re
from collections.abc import Iterator

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.ingest.contents import Folder
from torchkg_data.kg.ingest.doubts import inductive
from torchkg_data.kg.ingest.doubts.evidence import Evidence
from torchkg_data.kg.ingest.doubts.other_tables import OtherTable, split_in
from torchkg_data.kg.ingest.readers.split_files import suffix_pattern, visible_files
from torchkg_data.kg.label_columns import FILES
from torchkg_data.kg.triples import SPLITS

_NEGATIVES = re.compile(r"(?<![a-z])(neg|negs|negatives?|false|corrupt(ed)?)(?![a-z])")
# Such a file may have three columns too, but it describes the graph and is no part of it.
_DESCRIPTION = re.compile(
    r"^(ent|rel|node|stat|readme|licen[cs]e|not(e|ice)|change|require|meta|vocab)|2[a-z]|_to_|constrain"
)
_OF_TRIPLES = re.compile(r"(?<![a-z])(facts?|triples?|background|graph|kg|edges|aux)(?![a-z])")
_OTHER_TABLES = r"\.(nt|ttl|n3|jsonl?|del|triples|xlsx?|arrow|feather|bz2|xz|zst|zip)(\.gz)?$"
_MOST_NAMED = 10


def check(evidence: Evidence) -> None:
    if not (folder := evidence.contents.folder):
        return
    asked = {*(folder.source.options["files"] or ())} & {*SPLITS}
    if evidence.contents.has_own_ids:
        _check_absent_splits(folder, [s for s in SPLITS if s not in {*folder.files, *asked}])
        return
    if asked & {"valid", "test"}:
        return
    others = list(_others(evidence, folder))  # A table keeps what it has read, for both checks.
    inductive.check(evidence, folder, (own for _, tables in others for own in tables))
    if asked:
        return
    absent = [split for split, own in folder.files.items() if not own]
    unread = (entry for entry in others if _is_unread(*entry, absent))
    if found := dict(itertools.islice(unread, _MOST_NAMED)):
        raise _refusal(folder, found)


def _others(evidence: Evidence, folder: Folder) -> Iterator[tuple[str, list[OtherTable]]]:
    """Yield each entry that is not read and may be a table, with its file or its parts."""
    read = {_entry(name) for own in folder.files.values() for name in own} | {*FILES.values()}
    paths = {file.path for file in evidence.contents.sources}
    for name, path in (folder.source.listing or {}).items():
        own = name.lower().rstrip("/")
        is_table = re.fullmatch(rf"[^.]*{suffix_pattern()}|.*\.(txt|[ct]sv|parquet)(\.gz)?", own)
        # LibKGE keeps the same triples as ids, beside the tables that it has read.
        is_copy = name.endswith(".del") and folder.source.options["ids"]
        if name in read or path in paths or name[0] in "._" or _NEGATIVES.search(own) or is_copy:
            continue
        if not name.endswith("/"):
            if is_table or re.search(_OTHER_TABLES, own):
                yield name, [OtherTable(name, folder.source.at(path), evidence)]
        # Other folders often hold other graphs, so only one that is named as a table is entered.
        elif (is_table and "." in name) or not folder.files.get(split_in(own) or "train"):
            inside = itertools.islice(visible_files(path).items(), _MOST_NAMED)
            yield name, [OtherTable(entry, folder.source.at(at), evidence) for entry, at in inside]


def _entry(name: str) -> str:
    return re.sub("/.*", "/", name)


def _is_unread(name: str, tables: list[OtherTable], absent: list[str]) -> bool:
    split = split_in(name := name.lower())
    if split in absent and re.search(_OTHER_TABLES, name):
        return True
    # Spark names the folders of a partitioned table as "relation=r".
    if any("=" in table.name and table.name.endswith("/") for table in tables):
        return True
    is_named = bool(split or _OF_TRIPLES.search(name)) and not _DESCRIPTION.search(name)
    for table in (table for table in tables if not table.name.endswith("/")):
        if not table.has_rows or (_DESCRIPTION.search(name) and table.has_only_numbers):
            continue
        if table.has_the_graphs_labels:
            return split in absent or not table.repeats_the_splits
        if is_named and not table.has_only_numbers:
            return True
    return False


def _refusal(folder: Folder, unread: dict[str, list[OtherTable]]) -> DataError:
    names, advice = list(unread), []
    split = split_in(names[0].lower()) or "train"
    own, trains = (sorted(set(map(_entry, folder.files[s]))) for s in (split, "train"))
    added = [name for name in names if (split_in(name.lower()) or "train") == split]
    others = [s for s in SPLITS if (s == "train") != (split == "train")]
    leaks = [name for name in added if any(table.shared_with(others) for table in unread[name])]
    problem = (
        f"{folder.source.path}: {', '.join(names)} {'seem' if names[1:] else 'seems'} to hold "
        f"triples, but {'belong' if names[1:] else 'belongs'} to no split"
    )
    if leaks:
        problem += f". {leaks[0]} has triples of {' or '.join(others)}, so it would leak in {split}"
    if added := [name for name in added if name not in leaks]:
        # A long set of shards would bury the advice.
        with_them = {split: own + added} if len(own) <= _MOST_NAMED else ...
        advice.append(Advice("To read a table, name it for its split, such as {}", files=with_them))
    without = {"train": trains} if len(trains) <= _MOST_NAMED else ...
    return DataError(problem, *advice, Advice("To leave the others out, pass {}", files=without))


def _check_absent_splits(folder: Folder, absent: list[str]) -> None:
    """Refuse an OpenKE folder that lacks a split's id file, but has another file named for it."""
    for name in folder.source.listing or ():
        split, is_data = split_in(name.lower()), re.search(r"\.(txt|[ct]sv)(\.gz)?$", name.lower())
        if (
            split in absent
            and is_data
            and name[0] not in "._"
            and not _NEGATIVES.search(name.lower())
        ):
            raise DataError(
                f"{folder.source.path}: there is no {split}2id.txt, but there is {name}",
                Advice(
                    "If its lines are ids of head, tail and relation, pass {}",
                    files={split: [name]},
                ),
                Advice("To leave it out, pass {}", files={split: []}),
            )
