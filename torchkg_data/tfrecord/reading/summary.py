"""Describes TFRecord files, for `torchkg-data inspect`."""

import contextlib
import itertools
import operator
import shlex
from collections.abc import Iterator
from typing import Any

from torchkg_data.errors import Advice, DataError
from torchkg_data.tfrecord.feature_types import KINDS, VarLenFeature
from torchkg_data.tfrecord.reading.dataset import MAX_RECORD_BYTES
from torchkg_data.tfrecord.reading.decoding import RecordDecoder, RecordJob
from torchkg_data.tfrecord.reading.fetching import Records, SequentialFetcher
from torchkg_data.tfrecord.reading.lists import Lists
from torchkg_data.tfrecord.reading.shards import Shards
from torchkg_data.tfrecord.reading.survey import FeatureFacts, Part, holds_lists, survey
from torchkg_data.tfrecord.schema import Schema


def summarise(paths: Any) -> dict[str, Any]:
    try:
        shards = Shards(paths, MAX_RECORD_BYTES, skip=False, progress=True)
    except DataError as error:
        raise DataError(error.problem, *map(_for_the_command, error.advice)) from None
    summary: dict[str, Any] = {
        "format": "tfrecord",
        "files": len(shards.shards),
        "compression": ", ".join(sorted({s.compression or "none" for s in shards.shards})),
        "records": len(shards),
    }
    if holds_lists(shards):
        summary["message"] = "ExampleListWithContext"
        summary["schema"] = _described(shards, Part.CONTEXTS)[1]
        summary["examples"], summary["example_schema"] = _described(shards, Part.EXAMPLES)
    else:
        summary["examples"], summary["features"] = _described(shards, Part.RECORDS)
    return summary


def _for_the_command(advice: Advice) -> Advice:
    """The command takes one path or glob, without a flag."""
    if (paths := advice.arguments.get("paths")) is None:
        return advice
    if not isinstance(paths, str):
        return Advice("To describe one file, name it")
    quoted = shlex.quote(paths).replace("{", "{{").replace("}", "}}")
    return Advice(advice.sentence.replace("pass {}", f"pass {quoted}"))


def _described(shards: Shards, part: Part) -> tuple[int, list[dict[str, Any]]]:
    examples, features, _ = survey(shards, None, part, progress=True)
    samples = dict(_samples(shards, features, part))
    return examples, [
        {
            "name": facts.name,
            "type": " or ".join(itertools.compress(KINDS[1:], facts.kinds[1:])) or "none",
            "examples" if part is Part.EXAMPLES else "records": facts.records,
            "length": _span(facts.length),
            "steps": _span(facts.steps) if facts.sequence else None,
            "sample": samples[facts],
        }
        for facts in features
    ]


def _span(bounds: tuple[int, int]) -> int | str:
    return bounds[0] if bounds[0] == bounds[1] else f"{bounds[0]} to {bounds[1]}"


def _samples(
    shards: Shards, features: list[FeatureFacts], part: Part
) -> Iterator[tuple[FeatureFacts, str | None]]:
    """Yield samples in file order, because going back inflates a file again from its start."""
    fetcher, place = SequentialFetcher(shards), operator.attrgetter("sample")
    for offset, group in itertools.groupby(sorted(features, key=place), place):
        record = fetcher.records(0, int(shards.offsets.searchsorted(offset)), 1)
        for facts in group:
            yield facts, _sample(shards, record, facts, part)


def _sample(shards: Shards, record: Records, facts: FeatureFacts, part: Part) -> str | None:
    """Return the start of the feature's value as text, or None if the record cannot be decoded."""
    schemas = [Schema({})] * 3
    place = 2 if part is Part.EXAMPLES else facts.sequence
    schemas[place] = Schema({facts.name: VarLenFeature(facts.dtype)})
    lists = None if part is Part.RECORDS else Lists(schemas[2], None)
    job = RecordJob(RecordDecoder(shards, schemas[:2], lists), record, 1)
    try:
        job.wait()
    except DataError:
        return None
    text = _shown(job.batch()[facts.name].tolist()[0])
    return text if len(text) <= 60 else text[:57] + "..."


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value[:30]))}]"
    if isinstance(value, bytes):
        with contextlib.suppress(UnicodeDecodeError):
            return repr(value.decode()[:60])
        return repr(value[:60])
    return f"{value:.7g}" if isinstance(value, float) else str(value)
