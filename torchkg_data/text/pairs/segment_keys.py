"""Decides which keys of the items hold their segments, if the caller has not named them."""

from collections.abc import Mapping, Sequence
from typing import Any

from torchkg_data._runtime.arguments import is_missing
from torchkg_data.errors import Advice, warn
from torchkg_data.text.pairs.items import BYTES, IF_TRAINER, field_names, is_segment, segments_of
from torchkg_data.text.pairs.labels import LABEL_KEYS
from torchkg_data.text.pairs.spec import PairSpec
from torchkg_data.text.pairs.suspects import suspect_key

_NAME_THE_SEGMENTS = Advice("Name the segments with {}", keys=...)
_ID_KEYS = ("id", "idx", "index", "guid", "uid")


class SegmentKeys:
    """Finds the keys for one batch after another, and refuses batches that disagree."""

    def __init__(self, spec: PairSpec) -> None:
        self._spec = spec
        self._orders: dict[frozenset[str], list[str]] = {}
        self._trusted: set[tuple[Any, ...]] = set()

    def of(self, items: Sequence[Any]) -> Sequence[str]:
        """Return the keys that were given, or else find them. Only mappings have keys."""
        spec = self._spec
        if spec.keys or not items:
            return spec.keys or ()
        if spec.named:
            items = [{k: v for k, v in item.items() if k not in spec.named} for item in items]
        keys = self._shared_keys([item for item in items if isinstance(item, (dict, Mapping))])
        self._warn_of_suspects(items, keys)
        return keys if spec.group is None else [*keys, spec.group]

    def _shared_keys(self, items: list[Mapping[str, Any]]) -> list[str]:
        if not items:
            return []
        keys, *others = map(_keys_of, items)
        if other := next((own for own in others if own != keys and {*own} != {*keys}), None):
            raise ValueError(f"one item has the segments {keys}, and another {other}")
        if self._orders.setdefault(frozenset(keys), keys) != keys:
            raise ValueError(f"the items have {keys} in both orders: give the order with keys=")
        return keys

    def _warn_of_suspects(self, items: Sequence[Any], keys: Sequence[str]) -> None:
        """Warn if a segment that the collator chose looks like a label or an id."""
        names = tuple(keys or field_names(items[0]))
        if not names or names in self._trusted:
            return
        rows = [row for item in items if len(row := segments_of(item, keys)) == len(names)]
        if (key := suspect_key(dict(zip(names, zip(*rows, strict=True), strict=False)))) is None:
            self._trusted.add(names)  # A later batch, such as a short last one, proves less.
        else:
            problem = f"{key!r} looks like a label or an id, but is packed into the model's input"
            warn(problem, _NAME_THE_SEGMENTS)


def _keys_of(item: Mapping[str, Any]) -> list[str]:
    keys = []
    for key, value in item.items():
        if key in LABEL_KEYS + _ID_KEYS:
            continue
        if is_segment(value):
            keys.append(key)
        elif is_missing(value):
            hint = "Give '' for an empty segment, or name the segments with keys="
            raise ValueError(f"an item's {key!r} is missing. {hint}")
    if not keys:
        raise ValueError(f"an item has no text or ids among its keys {list(item)}. {IF_TRAINER}")
    if len(keys) > 2 and len(pair := [k for k in keys if not isinstance(item[k], BYTES)]) == 2:
        problem = f"the segments are taken to be {pair}, and the items' bytes are left out"
        warn(problem, _NAME_THE_SEGMENTS)
        keys = pair
    # Taking such a value for a segment would leak a label, or feed the model a mask as text.
    suspect = any(word in str(k).lower() for k in keys for word in ("label", "mask", "type_ids"))
    if suspect or len(keys) > 2:
        raise ValueError(f"say with keys= which of {list(item)} are the segments")
    return keys
