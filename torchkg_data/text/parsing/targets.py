"""Gives the relations and the tags of a sentence's words their ids, and marks unknown labels."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, SupportsIndex

from torchkg_data._runtime.arguments import choice, integer
from torchkg_data.errors import Advice, DataError
from torchkg_data.text.label_ids import Labels, checked_ids
from torchkg_data.text.parsing.batch import IGNORED, NO_MATCH
from torchkg_data.text.treebank.columns import UNANNOTATED
from torchkg_data.text.treebank.sentence import Sentence, describe
from torchkg_data.text.treebank.tags import TAGS, tags_of


def universal_ids(rels: Mapping[str, int]) -> dict[str, int]:
    """Map each relation without its subtype to the lowest id among the relations of that type."""
    by_id = sorted(rels.items(), key=lambda item: item[1], reverse=True)
    return {without_subtype(rel): id for rel, id in by_id}


def without_subtype(rel: str) -> str:
    return str(rel).partition(":")[0]


class ReplacingIds(dict[str, int]):
    """The relations of a collator that puts the id `unknown` in place of any other relation."""

    unknown: int

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        # torch.save uses protocol 2, and torch.load refuses any class that it does not know.
        if protocol == 2:
            return OrderedDict, (), None, None, iter(self.items())
        return super().__reduce_ex__(protocol)


class Target:
    """One of a batch's keys of labels: "rels", or a kind of tag.

    Args:
        name: The key.
        labels: The known labels.
        unknown: The known label, or the id, that stands for any other label. None refuses those.
    """

    def __init__(self, name: str, labels: Labels, unknown: Any) -> None:
        self.name, self.ids = name, checked_ids(labels)
        self._option = "unknown_rel" if name == "rels" else "unknown_tag"
        self._universal = universal_ids(self.ids) if name == "rels" else {}
        if isinstance(unknown, str):
            unknown = self.ids[choice(self._option, unknown, self.ids)]
        self.unknown = None if unknown is None else integer(self._option, unknown, IGNORED)

    def of(self, sentence: Sentence) -> tuple[list[int], list[int]]:
        """Return a sentence's row of this key, and its row of the key's `unknown_` companion."""
        is_rels = self.name == "rels"
        labels = sentence.rels if is_rels else tags_of(sentence, self.name)
        ids, marks = [IGNORED], [IGNORED] * (len(labels) + 1)
        for label in labels:
            # In FEATS, "_" is a tag like any other.
            if label is None or (is_rels and label == UNANNOTATED):
                ids.append(IGNORED)
            elif (id := self.ids.get(label)) is not None:
                ids.append(id)
            elif self.unknown is None:
                kind, option = ("relation", "rels") if is_rels else (self.name, "tags")
                raise DataError(
                    f"{describe(sentence)} has the {kind} {label!r}, which is not in {option}",
                    Advice("Add it, or give the collator {} to use instead", **{self._option: ...}),
                )
            else:
                marks[len(ids)] = self._universal.get(without_subtype(label), NO_MATCH)
                ids.append(self.unknown)
        return ids, marks


def tag_targets(tags: Any, unknown: Any) -> tuple[Target, ...]:
    """Read the collator's options `tags` and `unknown_tag`."""
    if not isinstance(tags := tags or {}, Mapping):
        raise TypeError(
            f"tags must be a dict such as {{'upos': bank.vocabulary('upos')}}, not {tags!r}"
        )
    fallbacks = unknown if isinstance(unknown, Mapping) else dict.fromkeys(tags, unknown)
    for name in fallbacks:
        choice("a key of unknown_tag", name, tags)
    return tuple(
        Target(choice("a key of tags", name, TAGS), tags[name], fallbacks.get(name))
        for name in tags
    )
