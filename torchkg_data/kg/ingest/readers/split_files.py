"""Finds the files of each split in a folder."""

import errno
import itertools
import re
from collections.abc import Iterable

from torchkg_data._io.opening import files_in, is_web
from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.ingest.contents import Files
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.triples import NEGATIVES, SPLIT_WORDS

_COMMON_SUFFIXES = (".parquet", ".csv", ".txt", ".tsv", ".tab", ".pq")
_CODEC = r"(\.(snappy|zstd?|gz|gzip|lz4(raw|hadoop)?|br|brotli))?"  # Parquet's, inside the file.
_SHARD = r"(\d+)-of-(\d+)"
# Spark, Dask, Arrow, DuckDB and Hugging Face name the parts of one table in these ways.
_PART = r"(part[_.-]|data[_-]\d).*|\d.*\.parquet"


def suffix_pattern(suffixes: Iterable[str] = _COMMON_SUFFIXES) -> str:
    """Return a regular expression for a table's suffix, which may be absent."""
    return rf"({'|'.join(map(re.escape, suffixes))})?(\.gz)?"


def table_suffix(folder: Source, known: Iterable[str]) -> str:
    """A folder of common tables often holds the same graph in other formats, which are not read."""
    if _found(folder.listing or {}, "train", suffix_pattern()):
        return suffix_pattern()
    return suffix_pattern([*known, *_COMMON_SUFFIXES])


def files_of(folder: Source, split: str, suffix: str) -> Files:
    """Return the files that `files=` names for a split, or else those that are named for it."""
    asked = _asked_for(folder, split)
    return _found(folder.listing or {}, split, suffix) if asked is None else asked


def negatives_of(folder: Source, split: str, suffix: str) -> Files:
    """Return the files of a split's false triples, such as valid_negatives.txt."""
    if (asked := _asked_for(folder, NEGATIVES[split])) is not None:
        return asked
    name = rf"([^._].*[_.-])?({SPLIT_WORDS[split]})[_.-]neg(ative)?s?{suffix}"
    return {
        own: at for own, at in (folder.listing or {}).items() if re.fullmatch(name, own.lower())
    }


def _asked_for(folder: Source, key: str) -> Files | None:
    if (asked := (folder.options["files"] or {}).get(key)) is None:
        return None
    files: Files = {}
    for name in map(str, [asked] if isinstance(asked, str) else asked):
        listing = folder.listing or {}
        for above in itertools.accumulate(re.findall("[^/]+/(?=.)", name)):
            inside = visible_files(listing[above]) if above in listing else {}
            listing = {above + entry: at for entry, at in inside.items()}
        if name in listing and not name.endswith("/"):
            files[name] = listing[name]
        elif path := listing.get(f"{name.rstrip('/')}/"):
            inside = visible_files(path)
            if not inside or any(entry.endswith("/") for entry in inside):
                raise DataError(f"{path}: a folder that is named in files must hold only tables")
            files |= {f"{name.rstrip('/')}/{entry}": at for entry, at in inside.items()}
        else:
            raise FileNotFoundError(errno.ENOENT, f"The folder has no {name}", folder.path)
    return files


def require_one_table(folder: str, split: str, files: Files) -> None:
    """Raise unless the files that were found are one file, or all the parts of one table."""
    names, shards = list(files), [re.search(_SHARD, name) for name in files]
    numbers = {int(shard[1]) for shard in shards if shard}
    if any(shard and int(shard[2]) != len(names) for shard in shards) or (
        all(shards) and len(numbers) != len(names)
    ):
        raise DataError(f"{folder}: the {split} files {names} are not a whole set of shards")
    owners = {name.partition("/")[0] for name in names}
    if len(owners) > 1 and not all(shards) and not all(map(_is_part, names)):
        raise DataError(
            f"{folder}: any of {sorted(owners)} could be the {split} file. Keep only one",
            Advice("Or name the ones to read, such as {}", files={split: [min(owners)]}),
        )


def _found(listing: Files, split: str, suffix: str) -> Files:
    """Try the plainest names first: the split's word alone, and then with a prefix or a tag."""
    word = f"({SPLIT_WORDS[split]})"
    longer = rf"([^._].*[_.-])?{word}([_.-](triples|set|data|{_SHARD}))?"
    hashed = rf"([^._].*[_.-])?{word}[_.-]{_SHARD}-[0-9a-f]+"
    for stem in (word, longer, f"({longer}|{hashed}){_CODEC}"):
        if found := {n: at for n, at in listing.items() if re.fullmatch(stem + suffix, n.lower())}:
            return found
    found = {}
    for name, path in listing.items():
        if re.fullmatch(f"{longer}{_CODEC}{suffix}/", name.lower()):
            inside = visible_files(path)
            if all(_is_part(entry) or re.search(_SHARD, entry) for entry in inside):
                found |= {name + entry: at for entry, at in inside.items()}
    if split == "train" and not found:  # The folder itself may be one table in parts.
        inside = {name: at for name, at in listing.items() if name[0] not in "._"}
        return inside if all(n.startswith("part") and _is_part(n) for n in inside) else {}
    return found


def visible_files(folder: str) -> Files:
    """List a folder without the marks and checksums that Spark leaves, such as _SUCCESS."""
    inside = files_in(folder if not is_web(folder) else folder.rstrip("/") + "/") or {}
    return {name: path for name, path in inside.items() if name[0] not in "._"}


def _is_part(name: str) -> bool:
    """Tell whether a file is named as one part of a table."""
    suffix = re.search(rf"{suffix_pattern()}$", name.lower())
    has_suffix = bool(suffix and suffix[1]) or "." not in name
    return has_suffix and re.fullmatch(_PART, name.lower()) is not None and name[-1] != "/"
