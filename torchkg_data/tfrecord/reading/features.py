"""Describes features to the native decoder, and puts its findings about them into words."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

from torchkg_data.errors import Advice, warn
from torchkg_data.tfrecord.feature_types import KINDS, Feature, FixedLenFeature
from torchkg_data.tfrecord.reading._decoder import Decoder
from torchkg_data.tfrecord.reading._numbering import LookUp, Numbering
from torchkg_data.tfrecord.reading._strings import Strings
from torchkg_data.tfrecord.reading.faults import CAUSES, Fault
from torchkg_data.tfrecord.reading.hashing import to_buckets
from torchkg_data.tfrecord.schema import Schema
from torchkg_data.vocabulary import index_of, to_buffers

Converter = Numbering | Callable[[Strings], Any]


class FeatureDecoder:
    """Decodes Examples by a context and a sequence schema. `strings` converts all strings."""

    def __init__(self, schemas: Sequence[Schema], strings: Converter | None = None) -> None:
        self._features = [
            (name, sequence, feature)
            for sequence, schema in enumerate(schemas)
            for name, feature in schema.items()
        ]
        converters = [strings or _converter(feature) for _, _, feature in self._features]
        self.native = Decoder([_spec(*entry) for entry in self._features], converters)
        self._warned: set[int] = set()

    def identity(self) -> list[tuple[Any, ...]]:
        """Describe the features. Checkpoints hold a hash of this list's repr."""
        return sorted(_spec(*entry) + _numbering(entry[2]) for entry in self._features)

    def cause(self, fault: int, number: int, found: int) -> str:
        if number < 0:
            return CAUSES[Fault(fault)]
        name, _, feature = self._features[number]
        if fault == Fault.WRONG_KIND:
            cause = f"holds {KINDS[found]}, but the schema says {feature.dtype}"
        elif fault == Fault.WRONG_LENGTH and isinstance(feature, FixedLenFeature):
            cause = (
                f"has {found} values, but its shape {feature.shape} takes {feature.length}. Use "
                "a VarLenFeature, or pad=True (in a config, preprocess: pad_sequence)"
            )
        elif fault == Fault.MISSING:
            cause = "is missing, and has no default_value"
        else:
            cause = "is not a well-formed Feature"
        return f"the feature {name!r} {cause}"

    def warn_of_cuts(self, cuts: list[tuple[int, int]]) -> None:
        """Warn once for each feature that has lost values. A cut is (feature, values found)."""
        for number, found in cuts:
            name, _, feature = self._features[number]
            if number in self._warned or not isinstance(feature, FixedLenFeature) or feature.cut:
                continue
            self._warned.add(number)
            warn(
                f"the feature {name!r} is cut to {feature.length:,} values, but a record has "
                f"{found:,}. Make its shape larger",
                Advice("If the cut is meant, give the feature {}", cut=True),
            )


def _converter(feature: Feature) -> Converter:
    if feature.hash_buckets is not None:
        return to_buckets(feature.hash_buckets)
    if feature.vocabulary is not None:
        return LookUp(index_of(feature.vocabulary), len(feature.vocabulary))
    return Strings.objects


def _spec(name: str, sequence: int, feature: Feature) -> tuple[Any, ...]:
    shape, defaults, pad = None, None, False
    if isinstance(feature, FixedLenFeature):
        shape, defaults, pad = feature.shape, feature.default_value, feature.pad
        if defaults is not None and not isinstance(defaults, tuple):
            defaults = (defaults,) * feature.length
    return name, KINDS.index(feature.dtype), sequence, shape, defaults, pad


def _numbering(feature: Feature) -> tuple[Any, ...]:
    if feature.vocabulary is None or (buffers := to_buffers(feature.vocabulary)) is None:
        return (feature.hash_buckets,) if feature.hash_buckets else ()
    offsets, text = buffers
    digest = hashlib.sha256((offsets - offsets[0]).data)
    digest.update(text[offsets[0] : offsets[-1]].data)
    return (digest.hexdigest(),)
