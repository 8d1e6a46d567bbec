"""Puts predictions into the lines of a treebank's sentences."""

from collections.abc import Mapping
from typing import Any

from torchkg_data._runtime.arguments import choice
from torchkg_data.errors import Advice, warn
from torchkg_data.text.treebank import columns
from torchkg_data.text.treebank.as_lines import checked_fields
from torchkg_data.text.treebank.formats import BadLine, Block, word_in_cycle
from torchkg_data.text.treebank.tags import TAGS

ARCS = ("HEAD", "DEPREL")


def changed_columns(
    heads: Any, rels: Any, tags: Mapping[str, Any] | None, size: int
) -> dict[str, Any]:
    """Return the predictions by the name of their column."""
    changes = {name: own for name, own in zip(ARCS, (heads, rels), strict=True) if own is not None}
    changes |= {
        choice("a key of tags", name, TAGS).upper(): own for name, own in (tags or {}).items()
    }
    if any(len(values) != size for values in changes.values()):
        raise ValueError(f"predictions must have a list for each of {size} sentences")
    return changes


def rewritten(
    lines: list[str],
    names: columns.Names | None,
    position: int,
    words: int,
    changes: Mapping[str, Any],
    clear: bool,
) -> list[str]:
    """Change one sentence. The three-line format has no `names`. `clear` also blanks DEPS."""
    rows = [line.split("\t") for line in lines]
    pairs = zip(rows, lines, strict=True)
    nodes = [row for row, line in pairs if names and not columns.is_comment(line, names)]
    for name, values in changes.items():
        if values[position] is None:
            raise BadLine(position, "there are none. Give '_' for each unannotated word")
        if name != "HEAD" and not all(isinstance(v, str) and v for v in values[position]):
            kind = "relations" if name == "DEPREL" else "tags"
            raise BadLine(position, f"{kind} must be labels, not ids or empty text")
        fields = checked_fields(position, values[position], words)
        if names is None:
            rows[columns.SENTENCE_COLUMNS.index(name)] = fields
            continue
        own, at = (row for row in nodes if columns.is_word(row, names)), names.index(name)
        for row, field in zip(own, fields, strict=True):
            row[at] = field
    if clear and names:
        columns.clear_other_arcs(nodes, names)
    return list(map("\t".join, rows))


def as_conllu(position: int, lines: list[str]) -> Block:
    """Give a sentence of CoNLL-X ten columns, without the projective arcs that CoNLL-U lacks."""
    rows = [line.split("\t") for line in lines]
    for row in rows:
        if row[0][:1] != "#" and (len(row) == 8 or row[8].isdecimal()):
            row[8:] = [columns.UNANNOTATED] * 2
    return Block([position] * len(rows), list(map("\t".join, rows)))


def warn_of_non_trees(path: str, heads: list[Any], one_root: bool) -> None:
    bad = [
        n for n, own in enumerate(heads) if word_in_cycle(own) or (one_root and own.count(0) > 1)
    ]
    if bad:
        warn(
            f"{path}: the heads of {len(bad):,} of {len(heads):,} sentences are no tree, such as "
            f"those of sentence {bad[0]}, so the official scorer will refuse the file. If they are "
            "predictions, decode them with a spanning tree algorithm, and not with argmax",
            Advice("To read the file as it is, pass {}", check_trees=False),
        )
