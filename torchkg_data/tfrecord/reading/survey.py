"""Finds which features the records hold, to infer a schema or to notice a misspelt name."""

import difflib
from enum import IntEnum
from typing import NamedTuple, cast

from torchkg_data._runtime.progress import progress_bar
from torchkg_data.errors import Advice, DataError, warn
from torchkg_data.tfrecord._framing import Window
from torchkg_data.tfrecord.feature_types import DTYPES, KINDS, FixedLenFeature, VarLenFeature
from torchkg_data.tfrecord.reading._survey import Survey
from torchkg_data.tfrecord.reading.fetching import SequentialFetcher
from torchkg_data.tfrecord.reading.shards import Shards
from torchkg_data.tfrecord.schema import Schema

_SAMPLED_RECORDS, _FEWEST_TO_WARN = 1000, 100
_RARE_SHARE, _MANY_RARE_KEYS = 0.01, 1000
_NO_EXAMPLE = "the record is not a well-formed Example or SequenceExample"
_READ_RAW = Advice("To read other kinds of record, pass {}", raw=True)


class Part(IntEnum):
    """What a survey looks at. The values must match those of Part in survey.hpp."""

    RECORDS = 0
    CONTEXTS = 1
    EXAMPLES = 2


class FeatureFacts(NamedTuple):
    name: str
    sequence: bool
    records: int  # How many records have the feature.
    kinds: tuple[int, ...]  # How often it has each of KINDS.
    length: tuple[int, int]  # The fewest and the most values.
    steps: tuple[int, int]
    sample: int  # The offset of the first record that gives it a value.

    @property
    def dtype(self) -> str:
        """The commonest dtype. Decoding reports each record that has another dtype."""
        return max(DTYPES, key=lambda dtype: self.kinds[KINDS.index(dtype)])


class Findings(NamedTuple):
    examples: int  # How many records are well-formed.
    features: list[FeatureFacts]
    foreign: int | None  # The offset of a well-formed record that is some other message.


def survey(
    shards: Shards, rows: int | None = None, part: Part = Part.RECORDS, *, progress: bool = False
) -> Findings:
    """Describe the first `rows` records, or all of them. The features are sorted."""
    native = Survey(part)
    with progress_bar("reading features", rows or len(shards), show=progress, unit="record") as bar:
        for window, offsets in SequentialFetcher(shards).walk(rows):
            if not native.add(window, offsets):
                raise shards.error(int(offsets[0]), "the records have over a million features")
            bar.update(len(offsets))
    examples, found = native.result()
    features = sorted(facts for facts in map(FeatureFacts._make, found) if facts.records)
    # An Example that is nested in another message reads as a name, with no value.
    nested = (f.sample for f in features if f.name.startswith("\n") and not any(f.kinds[1:]))
    return Findings(examples, features, next(nested, native.first_foreign()))


def holds_lists(shards: Shards) -> bool:
    """Say whether the first records have values when read as lists, and none as Examples."""

    def has_values(part: Part) -> bool:
        features = survey(shards, _FEWEST_TO_WARN, part).features
        return any(any(f.kinds[1:]) and f.name.isprintable() for f in features)

    return not has_values(Part.RECORDS) and has_values(Part.EXAMPLES)


def refuse_lists(shards: Shards) -> None:
    if holds_lists(shards):
        cause = "the record is not an Example, but a list of them: an ExampleListWithContext"
        problem = shards.error(int(shards.offsets[0]), cause).problem
        advice = "Describe the examples' features, which `torchkg-data inspect` shows, with {}"
        raise DataError(problem, Advice(advice, example_schema=...), _READ_RAW)


def dtype_of(shards: Shards, name: str, part: Part) -> str | None:
    """Return the dtype of a feature of the first records, or None if they lack it."""
    found = survey(shards, _SAMPLED_RECORDS, part).features
    return next((f.dtype for f in found if f.name == name and not f.sequence), None)


def inferred_schemas(shards: Shards, progress: bool) -> tuple[Schema, Schema]:
    """Return the schemas that fit all the records, and refuse records that are not Examples."""
    examples, features, foreign = survey(shards, progress=progress)
    if len(shards) and not any(any(f.kinds[1:]) or f.name.isprintable() for f in features):
        if foreign is not None or examples < len(shards):
            offset = foreign if foreign and not features else int(shards.offsets[0])
            problem = shards.error(offset, _NO_EXAMPLE).problem
            raise DataError(f"{problem}, and no other record has a feature", _READ_RAW)
        problem = f"no record of {shards.shards[0].path} has a feature, so the batches are empty"
        warn(problem, _READ_RAW)
    _warn_of_foreign(shards, foreign)
    rare = [f.name for f in features if f.records <= max(1, examples * _RARE_SHARE) < examples]
    if len(rare) >= _MANY_RARE_KEYS:
        problem = (
            f"{len(rare):,} features, such as {rare[0]!r}, are each in very few records, so their "
            "names may be data. Every batch gets a column for each of them"
        )
        warn(problem, Advice("Name the features that you need with {}", schema=...))
    return _fitting_schemas(examples, features)


def _warn_of_foreign(shards: Shards, offset: int | None) -> None:
    if offset is not None:
        problem = shards.error(offset, f"{_NO_EXAMPLE}, so its features count as missing").problem
        warn(problem, _READ_RAW)


def _fitting_schemas(examples: int, features: list[FeatureFacts]) -> tuple[Schema, Schema]:
    """Make a feature fixed if every record has it with the same length, and otherwise variable."""
    schemas: tuple[dict[str, FixedLenFeature | VarLenFeature], ...] = ({}, {})
    for facts in features:
        least, most = facts.length
        fixed = facts.records >= examples and 0 < least == most
        feature = FixedLenFeature((most,), facts.dtype) if fixed else VarLenFeature(facts.dtype)
        schemas[facts.sequence][facts.name] = feature
    if both := schemas[0].keys() & schemas[1].keys():
        raise DataError(
            f"{min(both)!r} names both a context feature and a sequence, and a batch can hold only "
            "one of them: give a schema"
        )
    return Schema(schemas[0]), Schema(schemas[1])


def check_schemas(shards: Shards, schema: Schema, sequence_schema: Schema) -> None:
    """Warn if a sample of the records lacks a feature, or holds records that are not Examples."""
    examples, features, foreign = survey(shards, _SAMPLED_RECORDS)
    _warn_of_foreign(shards, _foreign_file(shards) if foreign is None else foreign)
    found = {(facts.name, facts.sequence) for facts in features}
    _check_names(examples, found, schema, sequence_schema, "sequence_schema")


def check_list_schemas(shards: Shards, schema: Schema, example_schema: Schema) -> None:
    """Warn if a sample of the lists lacks a feature."""
    found = {
        (facts.name, part is Part.EXAMPLES)
        for part in (Part.CONTEXTS, Part.EXAMPLES)
        for facts in survey(shards, _SAMPLED_RECORDS, part).features
    }
    records = min(len(shards), _SAMPLED_RECORDS)
    _check_names(records, found, schema, example_schema, "example_schema")


def _check_names(
    examples: int, found: set[tuple[str, bool]], first: Schema, second: Schema, argument: str
) -> None:
    """`found` has each name with whether it belongs in `second`, which `argument` gives."""
    asked = [(name, False) for name in first] + [(name, True) for name in second]
    others = {name.lower(): name for name, _ in sorted(found.difference(asked))}
    # A few records may lack a rare feature, and no name is misspelt if all theirs are asked for.
    if examples < _FEWEST_TO_WARN and not others:
        return
    for name, sequence in asked:
        if (name, sequence) in found:
            continue
        problem = f"the feature {name!r} is in none of the first {examples:,} records"
        if (name, not sequence) in found:
            problem += f". It belongs in {'schema' if sequence else argument}"
        elif near := difflib.get_close_matches(name.lower(), others, 1):
            problem += f". Did you mean {others[near[0]]!r}?"
        else:
            problem += ". Correct its name, or leave it out of the schema"
        warn(problem)


def _foreign_file(shards: Shards) -> int | None:
    """Return the offset of a file of other messages, such as a TensorBoard log among the shards."""
    native, fetcher = Survey(), SequentialFetcher(shards)
    for row in shards.unusual_rows:
        window, offsets, _ = fetcher.records(0, row, 1)
        native.add(cast(Window, window), offsets)
    return native.first_foreign()
