"""Reads the ids that a caller gives to labels, such as relations, tags or classes."""

from collections.abc import Mapping, Sequence

from torchkg_data._runtime.arguments import integer
from torchkg_data.vocabulary import Vocabulary

Labels = Vocabulary | Mapping[str, int] | Sequence[str]


def as_dict(labels: Labels) -> Mapping[str, int]:
    if isinstance(labels, Mapping):
        return labels
    return {label: id for id, label in enumerate(Vocabulary(labels))}


def checked_ids(labels: Labels) -> dict[str, int]:
    return {label: integer(f"the id of {label!r}", id) for label, id in as_dict(labels).items()}
