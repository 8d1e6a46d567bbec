"""Gives the tags of a sentence's words their ids, and chooses the id of an unknown label."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from torchkg_data._runtime.arguments import choice, integer
from torchkg_data.errors import DataError
from torchkg_data.text.label_ids import checked_ids
from torchkg_data.text.parsing.batch import IGNORED
from torchkg_data.text.treebank.columns import UNANNOTATED
from torchkg_data.text.treebank.sentence import Sentence, describe
from torchkg_data.text.treebank.tags import TAGS, tags_of


def fallback_id(option: str, given: Any, ids: Mapping[str, int]) -> int | None:
    """Read an option that gives a known label, or an id, for the labels that are unknown."""
    if isinstance(given, str):
        return ids[choice(option, given, ids)]
    return None if given is None else integer(option, given, IGNORED)


class TagIds(NamedTuple):
    name: str
    ids: dict[str, int]
    unknown: int | None

    def of(self, sentence: Sentence) -> list[int]:
        found = []
        for tag in tags_of(sentence, self.name):
            fallback = IGNORED if tag in (None, UNANNOTATED) else self.unknown
            if (id := self.ids.get(tag or "", fallback)) is None:
                raise DataError(
                    f"{describe(sentence)} has the {self.name} {tag!r}, which is not in tags. Add "
                    "it, or give the collator an unknown_tag to use in its place"
                )
            found.append(id)
        return found


def tag_ids(tags: Any, unknown: Any) -> tuple[TagIds, ...]:
    """Read the collator's options `tags` and `unknown_tag`."""
    if not isinstance(tags := tags or {}, Mapping):
        raise TypeError(
            f"tags must be a dict such as {{'upos': bank.vocabulary('upos')}}, not {tags!r}"
        )
    fallbacks = unknown if isinstance(unknown, Mapping) else dict.fromkeys(tags, unknown)
    for name in fallbacks:
        choice("a key of unknown_tag", name, tags)
    vocabularies = {choice("a key of tags", name, TAGS): checked_ids(tags[name]) for name in tags}
    return tuple(
        TagIds(name, ids, fallback_id("unknown_tag", fallbacks.get(name), ids))
        for name, ids in vocabularies.items()
    )
