"""Finds which features the records hold, to infer a schema or to check one."""

from enum import IntEnum
from typing import NamedTuple, cast

from torchkg_data._runtime.progress import progress_bar
from torchkg_data.errors import Advice, DataError, warn
from torchkg_data.tfrecord._framing import Window, scan
from torchkg_data.tfrecord.feature_types import DTYPES, KINDS, FixedLenFeature, VarLenFeature
from torchkg_data.tfrecord.reading._survey import Survey
from torchkg_data.tfrecord.reading.faults import CAUSES, Fault
from torchkg_data.tfrecord.reading.fetching import SequentialFetcher
from torchkg_data.tfrecord.reading.shards import Shards
from torchkg_data.tfrecord.schema import Schema
from torchkg_data.tfrecord.writing._encoder import encode
from torchkg_data.tfrecord.writing.columns import Column

SAMPLED_RECORDS, _SAMPLED_FOR_LISTS = 1000, 100
_RARE_SHARE, _MANY_RARE_KEYS = 0.01, 1000
_READ_RAW = Advice("To read other kinds of record, pass {}", raw=True)


class TooManyFeatures(DataError):
    """A survey has met more names than it keeps."""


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
    foreign: int | None  # The offset of a record that is some other message.


def survey(
    shards: Shards,
    rows: int | None = None,
    part: Part = Part.RECORDS,
    *,
    first: int = 0,
    progress: bool = False,
) -> Findings:
    """Describe the records from row `first` up to row `rows`. The features are sorted."""
    native = Survey(part)
    with progress_bar("reading features", rows or len(shards), show=progress, unit="record") as bar:
        for window, offsets in SequentialFetcher(shards).walk(rows, first):
            if not native.add(window, offsets):
                error = shards.error(int(offsets[0]), "the records have over a million features")
                raise TooManyFeatures(error.problem)
            bar.update(len(offsets))
    return _findings(native)


def survey_messages(records: list[bytes], part: Part) -> Findings:
    """Describe records that have no frames, which the native survey needs."""
    framed = encode([Column("", 1, records, len(records))], len(records), True, 1)
    native = Survey(part)
    native.add(Window([(0, framed)]), scan(framed, len(framed), 0)[0])
    return _findings(native)


def _findings(native: Survey) -> Findings:
    examples, found = native.result()
    features = sorted(facts for facts in map(FeatureFacts._make, found) if facts.records)
    return Findings(examples, features, native.first_foreign())


def holds_lists(shards: Shards) -> bool:
    """Say whether the first records have values when read as lists, and none as Examples."""

    def has_values(part: Part) -> bool:
        features = survey(shards, _SAMPLED_FOR_LISTS, part).features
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
    found = survey(shards, SAMPLED_RECORDS, part).features
    return next((f.dtype for f in found if f.name == name and not f.sequence), None)


def inferred_schemas(shards: Shards, skip: bool, progress: bool) -> tuple[Schema, Schema]:
    """Return the schemas that fit all the records, and refuse records that are not Examples."""
    examples, features, foreign = survey(shards, progress=progress)
    if len(shards) and not examples and foreign is None:
        refuse_foreign(shards, int(shards.offsets[0]))
    if not skip or not examples:
        refuse_foreign(shards, foreign)
    if len(shards) and not features:
        warn(f"no record of {shards.shards[0].path} has a feature, so the batches are empty")
    rare = [f.name for f in features if f.records <= max(1, examples * _RARE_SHARE) < examples]
    if len(rare) >= _MANY_RARE_KEYS:
        problem = (
            f"{len(rare):,} features, such as {rare[0]!r}, are each in very few records, so their "
            "names may be data. Every batch gets a column for each of them"
        )
        warn(problem, Advice("Name the features that you need with {}", schema=...))
    return _fitting_schemas(examples, features)


def refuse_foreign(shards: Shards, offset: int | None) -> None:
    if offset is not None:
        raise shards.error(offset, CAUSES[Fault.MALFORMED])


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


def foreign_file(shards: Shards) -> int | None:
    """Return the offset of a file of other messages, such as a TensorBoard log among the shards."""
    native, fetcher = Survey(), SequentialFetcher(shards)
    for row in shards.unusual_rows:
        window, offsets, _ = fetcher.records(0, row, 1)
        native.add(cast(Window, window), offsets)
    return native.first_foreign()
