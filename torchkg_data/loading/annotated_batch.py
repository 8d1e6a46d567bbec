"""A batch that carries notes beside its tensors, such as the labels behind its ids."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, SupportsIndex

from torch.utils._pytree import register_pytree_node, tree_map


class AnnotatedBatch(dict[str, Any]):
    """A dict whose `notes` are no key, so that `model(**batch)` never gets them.

    The notes follow the batch out of a worker, to a device, and through `copy` and `|`. A dict that
    is built anew has none.
    """

    notes: Mapping[str, Any] = {}

    def to(self, *arguments: Any, **options: Any) -> Any:
        """Move the tensors. Lightning and Accelerate call this instead of building a new dict."""
        return tree_map(lambda v: v.to(*arguments, **options) if hasattr(v, "to") else v, self)

    def copy(self) -> "AnnotatedBatch":
        return annotated(self, self.notes)

    def __or__(self, other: Any) -> Any:
        return annotated({**self, **other}, self.notes)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        # torch.save uses protocol 2, and torch.load refuses any class that it does not know.
        if protocol == 2:
            return OrderedDict, (), None, None, iter(self.items())
        return annotated, (dict(self), self.notes)


def annotated(items: Any, notes: Mapping[str, Any]) -> AnnotatedBatch:
    batch = AnnotatedBatch(items)
    batch.notes = notes
    return batch


# Without this, torch's `tree_map` would take the whole batch for one leaf.
register_pytree_node(
    AnnotatedBatch,
    lambda batch: (list(batch.values()), (list(batch), batch.notes)),
    lambda values, context: annotated(zip(context[0], values, strict=True), context[1]),
)
