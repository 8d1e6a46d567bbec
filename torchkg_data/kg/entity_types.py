"""Spells a typed entity's label, which is its type, two colons and its name: `gene::TP53`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchkg_data.vocabulary import Vocabulary, from_arrow, to_arrow

SEPARATOR = "::"
UNKNOWN = "unknown"  # This is the type of an entity that a map lists, and that no row has.


class EntityTypes(NamedTuple):
    names: Vocabulary
    ids: NDArray[np.int32]  # For each entity.


def typed_labels(types: Any, names: Any) -> Any:
    """Join two Arrow arrays of text."""
    import pyarrow as pa
    import pyarrow.compute as pc

    return pc.binary_join_element_wise(types, names, pa.scalar(SEPARATOR, pa.large_string()))


def typed_vocabulary(types: list[str], parts: list[Vocabulary]) -> Vocabulary:
    """Join the entities of each type end to end."""
    import pyarrow as pa

    pairs = zip(pa.array(types, pa.large_string()), parts, strict=True)
    return from_arrow(pa.concat_arrays([typed_labels(kind, to_arrow(own)) for kind, own in pairs]))


def types_and_names(entities: Vocabulary) -> tuple[Any, Any]:
    """Take the labels of typed entities apart, into two Arrow arrays."""
    import pyarrow.compute as pc

    labels = to_arrow(entities)
    parts = pc.split_pattern(labels, SEPARATOR, max_splits=1)
    bounds, pieces = parts.offsets.to_numpy(), parts.values
    is_typed = np.diff(bounds) == 2
    return pc.if_else(is_typed, pieces.take(bounds[:-1]), UNKNOWN), pieces.take(bounds[1:] - 1)


def types_of(entities: Vocabulary) -> EntityTypes:
    """Number the types in the order of their first entities, so that new entities move no type."""
    import pyarrow as pa

    labels, ids = to_arrow(entities), np.empty(len(entities), np.int32)
    names = pa.array([], pa.large_string())
    step = max(1, (len(labels) << 23) // max(labels.nbytes, 1))  # A part has about 8 MiB.
    for at in range(0, len(labels), step):
        own = types_and_names(from_arrow(labels[at : at + step]))[0]
        encoded = pa.concat_arrays([names, own]).dictionary_encode()
        ids[at : at + len(own)], names = encoded.indices[len(names) :], encoded.dictionary
    return EntityTypes(from_arrow(names), ids)
