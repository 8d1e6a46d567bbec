"""Compares a given schema with the records, and refuses a name that is misspelt or misplaced."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

from torchkg_data._io.remote import holding_archives
from torchkg_data.errors import Advice, DataError, warn
from torchkg_data.tfrecord.feature_types import Feature
from torchkg_data.tfrecord.reading.misspelling import near_names
from torchkg_data.tfrecord.reading.request import Request
from torchkg_data.tfrecord.reading.shards import Shards
from torchkg_data.tfrecord.reading.survey import (
    SAMPLED_RECORDS,
    FeatureFacts,
    Findings,
    Part,
    TooManyFeatures,
    foreign_file,
    refuse_foreign,
    survey,
    survey_messages,
)
from torchkg_data.tfrecord.schema import Schema

_FEWEST_TO_WARN = 100
_GLANCED = 8  # This many records are looked at in each file, and in each batch of messages.
_CORRECT_IT = Advice("Correct its name, or leave it out of the schema")

# A feature's key is its name, with whether it belongs in the second of two schemas.
_Key = tuple[str, bool]
_Features = dict[_Key, FeatureFacts]
_Asked = dict[_Key, Feature]


def check_schemas(shards: Shards, schema: Schema, sequence_schema: Schema, skip: bool) -> None:
    """Also refuse other messages in a sample. The decoder would find them, but during training."""
    stray = None if skip else foreign_file(shards)

    def features_of(first: int, end: int) -> _Features:
        _, features, foreign = survey(shards, end, first=first)
        if not skip:
            refuse_foreign(shards, stray if foreign is None else foreign)
        return _in_examples(features)

    _check_names(shards, features_of, _keyed(schema, sequence_schema), "sequence_schema")


def check_list_schemas(shards: Shards, schema: Schema, example_schema: Schema) -> None:
    def features_of(first: int, end: int) -> _Features:
        return _in_lists(partial(survey, shards, end, first=first))

    _check_names(shards, features_of, _keyed(schema, example_schema), "example_schema")


def check_messages(records: list[bytes], request: Request) -> None:
    """Refuse a name that a few records put in doubt, and that none of the others has."""
    schema, sequence_schema, lists, _ = request
    asked = _keyed(schema, lists.example_schema if lists else sequence_schema)
    if not records or not _optional(asked):
        return

    def features_of(some: list[bytes]) -> _Features:
        look = partial(survey_messages, some)
        return _in_lists(look) if lists else _in_examples(look(Part.RECORDS).features)

    if _slips(asked, features_of(records[:: math.ceil(len(records) / _GLANCED)])):
        _refuse_slips(asked, features_of(records), "this batch")


def _keyed(first: Schema, second: Schema) -> _Asked:
    schemas = ((False, first), (True, second))
    return {(name, is_second): own[name] for is_second, own in schemas for name in own}


def _optional(asked: _Asked) -> _Asked:
    """The decoder itself refuses a record that lacks any other feature."""
    return {key: own for key, own in asked.items() if getattr(own, "default_value", ()) is not None}


def _in_examples(features: list[FeatureFacts]) -> _Features:
    return {(facts.name, bool(facts.sequence)): facts for facts in features}


def _in_lists(look: Callable[[Part], Findings]) -> _Features:
    return {
        (facts.name, part is Part.EXAMPLES): facts
        for part in (Part.CONTEXTS, Part.EXAMPLES)
        for facts in look(part).features
    }


def _check_names(
    shards: Shards, features_of: Callable[[int, int], _Features], asked: _Asked, argument: str
) -> None:
    """Look at ever more records until each feature is found, since some may be rare."""
    found = features_of(0, rows := SAMPLED_RECORDS)
    try:
        while (absent := [key for key in asked if key not in found]) and rows < len(shards):
            found = features_of(0, rows := rows * 16)
        place = shards.shards[0].path + " or of the other files" * (len(shards.shards) > 1)
        _refuse_misplaced(absent, found, place, argument)
        _refuse_slips(asked, found, place)
        if len(shards.shards) > 1 and _optional(asked):
            _refuse_renamed(shards, features_of, asked)
    except TooManyFeatures:
        return  # The names are data, so one that is absent shows nothing.
    # A few records may lack a rare feature, and no name is misspelt if all theirs are asked for.
    if absent and (len(shards) >= _FEWEST_TO_WARN or found.keys() - asked.keys()):
        more = f", nor are {len(absent) - 1:,} more features of the schema" * (len(absent) > 1)
        problem = f"the feature {absent[0][0]!r} is in none of the records of {place}{more}"
        warn(problem, _CORRECT_IT)


def _refuse_misplaced(absent: list[_Key], found: _Features, place: str, argument: str) -> None:
    for name, is_second in absent:
        if (elsewhere := found.get((name, not is_second))) and any(elsewhere.kinds[1:]):
            given, right = (argument, "schema") if is_second else ("schema", argument)
            problem = f"the feature {name!r} is given in {given}, where no record of {place} has it"
            raise DataError(f"{problem}. It belongs in {right}")


def _refuse_slips(asked: _Asked, found: _Features, place: str) -> None:
    for name, near in _slips(asked, found):
        raise DataError(
            f"the feature {name!r} is in none of the records of {place}. Did you mean "
            f"{near!r}? If they are two features, put {near!r} in the schema too, or leave "
            f"{name!r} out"
        )


def _slips(asked: _Asked, found: _Features) -> list[tuple[str, str]]:
    """Pair each absent name with any name that is near it, and is not asked for."""
    dtypes = {key[0]: own.dtype for key, own in asked.items() if key not in found}
    others = {key[0]: own for key, own in found.items() if key not in asked} if dtypes else {}
    # Such a pair as token and tokens, of text and of ids, is two features.
    return [
        (name, near)
        for name, near in near_names(tuple(dtypes), tuple(sorted(others.keys() - dtypes.keys())))
        if others[near].dtype == dtypes[name] or near.lower() == name.lower()
    ]


def _refuse_renamed(
    shards: Shards, features_of: Callable[[int, int], _Features], asked: _Asked
) -> None:
    """Refuse a file that spells a feature in its own way, unless some file has both names."""
    paths = holding_archives(shard.path for shard in shards.shards)
    doubts, held = [], set()
    for path, (first, end) in zip(paths, pairwise(shards.first_rows), strict=True):
        found = features_of(first, min(end, first + _GLANCED))
        held.add(frozenset(name for name, _ in found))
        doubts += [(pair, path, first, end) for pair in _slips(asked, found)]
    for (name, near), path, first, end in doubts:
        if any({name, near} <= names for names in held):
            continue
        held.add(names := frozenset(own for own, _ in features_of(first, end)))
        if name not in names:
            raise DataError(
                f"the feature {name!r} is in none of the records of {path}, which have {near!r}. "
                f"If they are one feature, write that file again with the name {name!r}. To read "
                f"each as its own column, put {near!r} in the schema too"
            )
