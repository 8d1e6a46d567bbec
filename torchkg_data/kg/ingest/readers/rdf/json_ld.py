"""Prepares JSON-LD for the parser: drops the keys that no context defines, and checks the limits.

pyoxigraph alone would make statements of what is nested under such a key. It also expands a whole
top-level object before it yields any of it, so the size of the result is estimated beforehand.
"""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from torchkg_data._io.text import TextBlock, excerpt
from torchkg_data.errors import DataError
from torchkg_data.kg.ingest.readers.rdf import limits
from torchkg_data.kg.ingest.readers.rdf.json_ld_context import PLAIN, Context, Term, TooLong

_LEVEL_BYTES = 16  # The parser copies a value for each level above it. This is the charge for one.
_WITHIN_A_NODE = frozenset(("@list", "@set", "@nest", "@reverse"))
_NESTED = frozenset((dict, list))


def prepared(path: str, texts: Iterable[TextBlock]) -> Iterator[TextBlock]:
    """Pass the text on, in whole top-level objects. The parser checks what lies between them."""
    pruner, line = _Pruner(path), 1
    parts, size, wanted = list[str](), 0, 0
    for block in texts:
        pruner.budget.earn(len(block.text))
        parts.append(block.text.decode())
        size += len(parts[-1])
        if wanted == 0 and parts[0].lstrip().startswith("{"):
            wanted = sys.maxsize  # The file is one object.
        if size > wanted:
            done, rest = _pruned("".join(parts), path, line, pruner, is_last=False)
            yield TextBlock(done.encode(), line)
            # An object that was cut is tried again once the text is much longer.
            line += done.count("\n")
            parts, size, wanted = [rest], len(rest), 4 * len(rest) + 1
    text, parts = "".join(parts), []
    yield TextBlock(_pruned(text, path, line, pruner, is_last=True)[0].encode(), line)


def _pruned(text: str, path: str, line: int, pruner: "_Pruner", is_last: bool) -> tuple[str, str]:
    """Return the text of the whole objects, with as many lines as before, and the text after it."""
    decode, parts, copied, end = json.JSONDecoder().raw_decode, [], 0, 0
    while (start := text.find("{", end)) >= 0:
        try:
            node, end = decode(text, start)
            is_changed = pruner.prune(node)
        except (ValueError, RecursionError, TooLong) as error:
            if not is_last and isinstance(error, json.JSONDecodeError):
                break
            line += text.count("\n", 0, getattr(error, "pos", start))
            raise _refusal(f"{path}, line {line}", error) from None
        if is_changed:
            parts += [text[copied:start], json.dumps(node), "\n" * text.count("\n", start, end)]
            copied = end
    end = len(text) if start < 0 else start
    return "".join([*parts, text[copied:end]]), text[end:]


def _refusal(place: str, error: Exception) -> DataError:
    if isinstance(error, DataError):
        return error
    if isinstance(error, RecursionError):
        return limits.too_deep(place, "objects, arrays or the terms of a context")
    if isinstance(error, TooLong):
        return limits.too_long(place, f"the IRI of {excerpt(str(error))} in the @context")
    cause = re.sub(r"( starting)? at$", "", getattr(error, "msg", str(error)))
    return DataError(f"{place}: the JSON cannot be read: {cause}")


class _Pruner:
    """Walks through nodes as the expansion algorithm of JSON-LD 1.1 does.

    `size` is the charge for one statement at that place, and `graph` is its graph's part in that.
    """

    def __init__(self, path: str) -> None:
        self.budget, self._is_changed = limits.ExpansionBudget(path), False
        self._empty = Context()

    def prune(self, node: dict[str, Any]) -> bool:
        """Delete the undefined keys, and say whether there were any."""
        self._is_changed = False
        self.budget.spend(self._node(node, self._empty, PLAIN, 1, 0, 0))
        return self._is_changed

    def _node(
        self, node: dict[str, Any], context: Context, term: Term, depth: int, graph: int, size: int
    ) -> int:
        """Take the value of `term`, and return the charge for its statements."""
        if len(node) == 1 and type(node.get("@id")) is str and not term.scoped:
            return size  # Most nodes are such references.
        if context.previous is not None and term.iri not in ("@nest", "@reverse"):
            context = context.previous
        if term.scoped:
            context = context.updated(term.scoped[0], self.budget)
        if "@context" in node:
            self._literal(node["@context"], depth + 1)
            context = context.updated(node["@context"], self.budget)
        if context.has_scoped:
            context = self._with_types(node, context)
        name = 0
        for key in context.id_keys:
            if key in node:
                name = len(str(node[key]))
        # Under a keyword such as @list or @reverse, the enclosing node is part of the statements.
        inherited = size if term.iri in _WITHIN_A_NODE else context.longest + graph
        size = inherited + name + _LEVEL_BYTES * depth
        charge, undefined = size * len(node), []
        for key, value in node.items():
            own = context[key]
            if own.iri is None:
                undefined.append(key)
            elif type(value) not in _NESTED:
                if own.scoped:
                    context.updated(own.scoped[0], self.budget)
            elif own.is_json or own.iri == "@value":
                self._literal(value, depth + 1)
            elif key != "@context":
                if term.scoped and own.iri in ("@list", "@set"):
                    own = own._replace(scoped=term.scoped)
                inner = graph + name if own.iri == "@graph" else graph
                charge += self._values(value, context, own, depth + 1, inner, size + len(key))
        for key in undefined:
            del node[key]
            self._is_changed = True
        return charge

    def _with_types(self, node: dict[str, Any], context: Context) -> Context:
        """Apply the contexts that come with the node's types."""
        typed = context
        for key, value in node.items():
            if context[key].iri == "@type":
                for kind in sorted(map(str, value)) if type(value) is list else [str(value)]:
                    for scoped in context[kind].scoped:
                        typed = typed.updated(scoped, self.budget, propagates=False)
        return typed

    def _values(
        self, value: Any, context: Context, term: Term, depth: int, graph: int, size: int
    ) -> int:
        """Take an array, a map or a node, which is the value of `term`."""
        if depth > limits.MAX_DEPTH:
            raise RecursionError
        if type(value) is dict:
            take = self._map if term.is_map else self._node
            return take(value, context, term, depth, graph, size)
        if term.is_map:
            term = term._replace(is_map=False)
        charge = len(value) * size
        for item in value:
            if type(item) not in _NESTED:
                if term.scoped:
                    context.updated(term.scoped[0], self.budget)
            elif type(item) is list or depth == limits.MAX_DEPTH:
                charge += self._values(item, context, term, depth + 1, graph, size)
            else:
                charge += self._node(item, context, term, depth + 1, graph, size)
        return charge

    def _map(
        self, items: dict[str, Any], context: Context, term: Term, depth: int, graph: int, size: int
    ) -> int:
        charge, term = 0, term._replace(is_map=False)
        context = context if context.previous is None else context.previous
        for index, item in items.items():
            own = context
            for scoped in context[index].scoped:  # The index may be a type.
                own = context.updated(scoped, self.budget)
            listed = item if type(item) is list else [item]
            charge += self._values(listed, own, term, depth + 1, graph + len(index), size)
        return charge

    def _literal(self, value: Any, depth: int) -> None:
        """Take JSON that holds no nodes."""
        if type(value) in _NESTED:
            if depth > limits.MAX_DEPTH:
                raise RecursionError
            self.budget.spend(len(value) * _LEVEL_BYTES * depth)
            for item in value.values() if type(value) is dict else value:
                self._literal(item, depth + 1)
