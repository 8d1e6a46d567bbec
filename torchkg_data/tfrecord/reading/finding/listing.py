"""Lists the files that paths stand for, and checks those that a folder or a glob has found."""

import contextlib
import itertools
import os
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from torchkg_data._io import opening
from torchkg_data._io.remote import holding_archives
from torchkg_data.errors import Advice, DataError
from torchkg_data.tfrecord.reading.finding.address import name_of
from torchkg_data.tfrecord.reading.finding.globs import LIST_THEM, advice_for, advice_to_list
from torchkg_data.tfrecord.reading.finding.shard_sets import original_name, refuse_broken_sets
from torchkg_data.tfrecord.reading.finding.sniffing import (
    SIDE_FILE,
    is_empty,
    is_tfrecord,
    may_be_note,
    without_notes,
)
from torchkg_data.tfrecord.reading.finding.splits import (
    advice_by_split,
    advice_by_version,
    by_split,
    by_version,
)
from torchkg_data.tfrecord.reading.finding.subfolders import (
    folders_matched,
    real_path,
    records_under,
    subfolders,
)


class Found(NamedTuple):
    path: str
    origin: str  # The file itself, or the folder or the glob that gave it.


class _Search(NamedTuple):
    origin: str
    files: list[str]
    subfolders: list[str]
    from_tfds: bool = False


def find_files(paths: Any) -> list[Found]:
    """Return the files that a path, a glob, a folder, a URL or a list of those stands for."""
    if isinstance(paths, Mapping):
        raise DataError(
            "the paths are a dict, but a dataset takes no weights or names. Give a list of the "
            "paths, so that each record comes once in an epoch. To weigh them, make a dataset "
            "of each, and pass those to tkd.mix"
        )
    single = isinstance(paths, (str, bytes, os.PathLike)) or not isinstance(paths, Iterable)
    is_set = isinstance(paths, (set, frozenset))
    given = [paths] if single else sorted(paths) if is_set else list(paths)
    if not given:
        raise FileNotFoundError("the list of paths is empty")
    searches = list(map(_search, holding_archives(map(opening.location, given))))
    found = [Found(file, search.origin) for search in searches for file in search.files]
    files = [own.path for own in found]
    for search in searches:
        if search.subfolders:
            _refuse_left_out(search, files)
        if not search.files:
            raise FileNotFoundError(f"the folder {search.origin} holds no TFRecord files")
        if len(search.files) > 1:
            _refuse_mixed(search)
    refuse_broken_sets(files, {own.path for own in found if own.path != own.origin})
    return found


def _search(path: str) -> _Search:
    listing = opening.files_in(path)
    if listing is not None:
        names = (name for name in listing if name[-1] != "/" and name[0] != ".")
        # Spark's notes begin with _, and so do some shards that are named for an id, as AudioSet's.
        files = [
            listing[name]
            for name in names
            if not SIDE_FILE.search(name) and (name[0] != "_" or is_tfrecord(listing[name]))
        ]
        return _Search(path, files, subfolders(listing), "dataset_info.json" in listing)
    if (files := opening.matches(path)) == [path]:
        return _Search(path, files, [])
    kept = [f for f in files if not may_be_note(f) or is_empty(f) or is_tfrecord(f)]
    from_tfds = "dataset_info.json" in map(name_of, files)
    return _Search(path, kept or files, list(folders_matched(path, files)), from_tfds)


def _refuse_left_out(search: _Search, read: list[str]) -> None:
    seen = {os.path.realpath(search.origin)}
    under = itertools.chain.from_iterable(records_under(own, seen) for own in search.subfolders)
    nested, known = without_notes(under), set(map(real_path, read))
    if left_out := next((file for file in nested if real_path(file) not in known), None):
        own = without_notes(search.files)
        advice = advice_by_version(by_version(own + nested))
        advice = advice or advice_by_split(by_split(own + nested))
        advice = advice or [
            advice_for(own + nested, "the data at every depth"),
            *([advice_for(own, "the data outside the subfolders")] if own else []),
        ]
        problem = f"{search.origin} has records in a subfolder, which would be left out: {left_out}"
        raise DataError(problem, *advice)


def _refuse_mixed(search: _Search) -> None:
    if versions := by_version(search.files):
        problem = f"{search.origin} has several versions of one dataset: {', '.join(versions)}"
        raise DataError(problem, *advice_by_version(versions), LIST_THEM)
    if splits := by_split(without_notes(search.files), from_tfds=search.from_tfds):
        first, second, *_ = (files[0] for files in splits.values())
        problem = f"{search.origin} has files of different splits, such as {first} and {second}"
        raise DataError(problem, *advice_by_split(splits), LIST_THEM)


def refuse_copies(found: Sequence[Found], contents: Sequence[Hashable]) -> None:
    """Refuse a file that a search has found twice: by two globs, by a link, or as a copy.

    Files with the same records have the same item in `contents`, and an empty file has None.
    """
    firsts: dict[Hashable, Found] = {}
    twins = {}
    for own, content in sorted(zip(found, contents, strict=True), key=lambda p: len(p[0].path)):
        if content is None or own.path == own.origin:
            continue
        # The name of a copy has every word of its original's, as in a_backup or Copy of a.
        shortest = firsts.setdefault((own.origin, content), own)
        if _words(shortest.path) < _words(own.path):
            twins[own] = shortest
        for key in ((own.origin, content, original_name(own.path)), real_path(own.path)):
            if (first := firsts.setdefault(key, own)) != own:
                twins[own] = first
    if twins:
        copy, first = next(iter(twins.items()))
        problem = f"{first.path} and {copy.path} are the same shard"
        if copy.path == first.path:
            problem = f"{first.origin} and {copy.origin} both have the shard {copy.path}"
        once = [own.path for own in dict.fromkeys(found) if own not in twins]
        advice = advice_for(once, "each shard once")
        raise DataError(f"{problem}, so its records would come twice", advice, LIST_THEM)


def _words(path: str) -> Counter[str]:
    return Counter(re.findall(r"\d+|[A-Z]?[a-z]+|[^\W_]", original_name(path)))


def refuse_overlap(splits: Mapping[str, Any]) -> None:
    """Refuse a file that a folder or a glob has put in both of two splits, given by their names."""
    try:
        found = {split: find_files(paths) for split, paths in splits.items()}
    except (OSError, DataError):
        return  # This is reported when that split is read.
    first, second = ({real_path(own.path): own.origin for own in one} for one in found.values())
    # To give both splits the same folder or glob is a choice.
    shared = {file for file in first if file in second and first[file] != second[file]}
    taken, advice = None, []
    for split, files in found.items():
        if caught := [f for f in files if f.path != f.origin and real_path(f.path) in shared]:
            taken = taken or caught[0]
            if rest := [own.path for own in files if real_path(own.path) not in shared]:
                own = _advice_for_part(rest, f"the rest of {split}")
                advice.append(Advice(own.sentence, **{split: own.arguments["paths"]}))
    if taken:
        problem = f"{taken.origin} takes in {taken.path}, so it is in both {' and '.join(splits)}"
        raise DataError(problem, *advice, Advice("If that is meant, list the files one by one"))


def _advice_for_part(files: list[str], what: str) -> Advice:
    """A glob will not do for a part of a set of shards."""
    with contextlib.suppress(DataError):
        refuse_broken_sets(files, set(files))
        return advice_for(files, what)
    return advice_to_list(files, what)
