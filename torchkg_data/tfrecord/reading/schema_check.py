"""Compares a given schema with the records, and refuses a name that is misspelt or misplaced."""

from collections.abc import Callable
from functools import partial

from torchkg_data.errors import Advice, DataError, warn
from torchkg_data.tfrecord.reading.misspelling import near_names
from torchkg_data.tfrecord.reading.shards import Shards
from torchkg_data.tfrecord.reading.survey import (
    SAMPLED_RECORDS,
    FeatureFacts,
    Part,
    TooManyFeatures,
    foreign_file,
    refuse_foreign,
    survey,
)
from torchkg_data.tfrecord.schema import Schema

_FEWEST_TO_WARN = 100
_CORRECT_IT = Advice("Correct its name, or leave it out of the schema")

# A feature's key is its name, with whether it belongs in the second of two schemas.
_Features = dict[tuple[str, bool], FeatureFacts]


def check_schemas(shards: Shards, schema: Schema, sequence_schema: Schema, skip: bool) -> None:
    """Also refuse other messages in a sample. The decoder would find them, but during training."""

    def features_of(rows: int) -> _Features:
        _, features, foreign = survey(shards, rows)
        if not skip:
            refuse_foreign(shards, foreign_file(shards) if foreign is None else foreign)
        return {(facts.name, bool(facts.sequence)): facts for facts in features}

    _check_names(shards, features_of, schema, sequence_schema, "sequence_schema")


def check_list_schemas(shards: Shards, schema: Schema, example_schema: Schema) -> None:
    _check_names(shards, partial(_in_lists, shards), schema, example_schema, "example_schema")


def _in_lists(shards: Shards, rows: int) -> _Features:
    return {
        (facts.name, part is Part.EXAMPLES): facts
        for part in (Part.CONTEXTS, Part.EXAMPLES)
        for facts in survey(shards, rows, part).features
    }


def _check_names(
    shards: Shards,
    features_of: Callable[[int], _Features],
    first: Schema,
    second: Schema,
    argument: str,
) -> None:
    """Look at ever more records until each feature is found, since some may be rare."""
    asked = {(name, False): own for name, own in first.items()}
    asked |= {(name, True): own for name, own in second.items()}
    found = features_of(rows := SAMPLED_RECORDS)
    while (absent := [key for key in asked if key not in found]) and rows < len(shards):
        try:
            found = features_of(rows := rows * 16)
        except TooManyFeatures:
            return  # The names are data, so one that is absent shows nothing.
    others = {key[0]: facts for key, facts in found.items() if key not in asked}
    # A few records may lack a rare feature, and no name is misspelt if all theirs are asked for.
    if not absent or (len(shards) < _FEWEST_TO_WARN and not others):
        return
    place = shards.shards[0].path + " or of the other files" * (len(shards.shards) > 1)
    for name, is_second in absent:
        if (elsewhere := found.get((name, not is_second))) and any(elsewhere.kinds[1:]):
            given, right = (argument, "schema") if is_second else ("schema", argument)
            problem = f"the feature {name!r} is given in {given}, where no record of {place} has it"
            raise DataError(f"{problem}. It belongs in {right}")
    dtypes = {key[0]: asked[key].dtype for key in absent}
    for name, near in near_names(dtypes, sorted(others.keys() - dtypes.keys())):
        # Such a pair as token and tokens, of text and of ids, is two features.
        if others[near].dtype == dtypes[name] or near.lower() == name.lower():
            raise DataError(
                f"the feature {name!r} is in none of the records of {place}. Did you mean "
                f"{near!r}? If they are two features, put {near!r} in the schema too, or leave "
                f"{name!r} out"
            )
    more = f", nor are {len(absent) - 1:,} more features of the schema" * (len(absent) > 1)
    warn(f"the feature {absent[0][0]!r} is in none of the records of {place}{more}", _CORRECT_IT)
