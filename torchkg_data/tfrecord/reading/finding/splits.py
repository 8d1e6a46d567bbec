"""Tells from their names whether files belong to different splits."""

import functools
import operator
import re
from collections import Counter, defaultdict

from torchkg_data.errors import Advice
from torchkg_data.tfrecord.reading.finding.address import Address, name_of
from torchkg_data.tfrecord.reading.finding.globs import advice_for

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SPLIT = re.compile(
    r"(?:mini)?(trainval|testdev|devtest|train|test|val|dev|eval|holdout|heldout|trn|tst|predict)"
    r"(?:ing|i|id|idate|idation|uate|uation)?(?:set|data)?"
)
# In these, a split's name is joined to another word: testa, mnisttrain and trainimages.
_LETTERED = re.compile(r"(train|test)([a-c])")
_JOINED = re.compile(r"(.{3,}?)??(train|test|valid|val|dev|eval)(?:ing|ation)?(?(1)|(.{3,}))")
# These words say nothing of what a file holds.
_FILLER = re.compile(r"(?:tf)?(?:rec(?:ord)?|example)?s?|tfr|of|part|shard|split|set|data|gz|zlib")
# TensorFlow Datasets names a file for its dataset and its split, and a split may have any name.
_TFDS = re.compile(r"(\w+)-([\w-]+)\.tfrecord-\d{5,}-of-\d{5,}")
_VERSION = re.compile(r"\d+\.\d+\.\d+")


def by_split(files: list[str], *, from_tfds: bool = False) -> dict[str, list[str]]:
    """Return the files of each split, or nothing if their names show no two splits.

    Files that are named for no split have the key "".
    """
    texts = ("/".join(Address.of(file).names) for file in files)
    written = [list(map(str.lower, _WORD.findall(text))) for text in texts]
    parts = _parted({word for own in written for word in own})
    words = [Counter(part for word in own for part in parts.get(word, [word])) for own in written]
    shared = functools.reduce(operator.and_, words) if words else Counter()
    splits: dict[str, list[str]] = defaultdict(list)
    subjects: dict[str, set[frozenset[str]]] = defaultdict(set)
    for file, own in zip(files, words, strict=True):
        telling = list(own - shared)
        split = " and ".join(sorted({m[1] for m in map(_SPLIT.fullmatch, telling) if m}))
        splits[split].append(file)
        others = (w for w in telling if not _SPLIT.fullmatch(w) and not _FILLER.fullmatch(w))
        subjects[split].add(frozenset(others))
    named = [split for split in splits if split]
    if len(named) < 2 and len(found := _by_tfds_split(files, from_tfds or bool(named))) > 1:
        return found
    # Among many names of other things, such as classes or ids, a split's word comes by chance.
    if len(named) > 1 and len(subjects[""]) <= sum(len(subjects[split]) for split in named):
        return splits
    # data_test is a split of data, and test is a split of anything. But train may be one class
    # among others, and blood_test one subject.
    splits_of = Counter(subject for own in subjects.values() for subject in own)
    is_bare = any(
        split not in ("train", "trn") and frozenset() in subjects[split] for split in named
    )
    is_divided = any(count > 1 for count in splits_of.values())
    return splits if len(splits) > 1 and (is_bare or is_divided) else {}


def _parted(words: set[str]) -> dict[str, list[str]]:
    """Part mnisttest only beside mnisttrain, so that latest and contest stay whole."""
    parts = {m[0]: [m[1], m[2]] for m in map(_LETTERED.fullmatch, words) if m}
    joined = defaultdict(list)
    for match in filter(None, map(_JOINED.fullmatch, words)):
        if not _SPLIT.fullmatch(match[0]):
            joined[match[1] or match[3]].append(match)
    for rest, matches in joined.items():
        if {match[2] for match in matches} > {"train"}:
            parts |= {match[0]: [rest, match[2]] for match in matches}
    return parts


def by_version(files: list[str]) -> dict[str, list[str]]:
    """Return the files of each version, if a dataset of TensorFlow Datasets has several here."""
    datasets: dict[tuple[str, ...], dict[str, list[str]]] = defaultdict(dict)
    for file in files:
        *above, version, name = "", *Address.of(file).names
        if _VERSION.fullmatch(version) and (match := _TFDS.fullmatch(name)):
            datasets[(*above, match[1])].setdefault(version, []).append(file)
    return next((versions for versions in datasets.values() if len(versions) > 1), {})


def advice_by_version(versions: dict[str, list[str]]) -> list[Advice]:
    """Of a version that has several splits, advise the one for training."""
    advice = []
    for version, files in versions.items():
        splits = by_split(files, from_tfds=True)
        advice += advice_by_split(splits)[:1] or [advice_for(files, f"version {version}")]
    return advice


def _by_tfds_split(files: list[str], has_splits: bool) -> dict[str, list[str]]:
    splits, datasets = defaultdict(list), set()
    for file in files if has_splits else ():
        if not (match := _TFDS.fullmatch(name_of(file))):
            return {}
        datasets.add(match[1])
        splits[match[2]].append(file)
    return splits if len(datasets) == 1 else {}


def advice_by_split(splits: dict[str, list[str]]) -> list[Advice]:
    order = sorted(splits, key=lambda split: not split.startswith("train"))
    return [
        advice_for(splits[split], f"the split {split}" if split else "the data of no split")
        for split in order[:4]
    ]
