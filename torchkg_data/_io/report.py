"""Shows a summary as text or HTML. A summary maps names to values, or to lists of like dicts."""

import html
from collections.abc import Sequence
from typing import Any


class Summary(dict[str, Any]):
    """A dict that shows as tables, in a terminal and in Jupyter."""

    def __repr__(self) -> str:
        return _as_text(self)

    def _repr_html_(self) -> str:
        return _as_html(self)


def _as_text(summary: Summary) -> str:
    blocks = []
    for title, rows in _tables(summary):
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        blocks.append("\n".join([f"{title}:", *lines] if title else lines))
    return "\n\n".join(blocks)


def _as_html(summary: Summary) -> str:
    parts = []
    for title, rows in _tables(summary):
        parts.append(f"<table><caption>{html.escape(title)}</caption>")
        for number, row in enumerate(rows):
            tag = "th" if title and not number else "td"
            cells = (f"<{tag} style='text-align:left'>{html.escape(cell)}</{tag}>" for cell in row)
            parts.append(f"<tr>{''.join(cells)}</tr>")
        parts.append("</table>")
    # The class keeps Jupyter from reading text between two dollar signs as mathematics.
    return f"<div class='tex2jax_ignore mathjax_ignore'>{''.join(parts)}</div>"


def _tables(summary: Summary) -> list[tuple[str, list[Sequence[str]]]]:
    plain: list[Sequence[str]] = []
    tables = [("", plain)]
    for name, value in summary.items():
        if not isinstance(value, list):
            plain.append((_words(name), _cell(value)))
        elif value:
            keys = [key for key in value[0] if any(row[key] is not None for row in value)]
            rows = ([_cell(row[key]) for key in keys] for row in value)
            tables.append((_words(name), [list(map(_words, keys)), *rows]))
    return tables


def _words(key: str) -> str:
    return key.replace("_", " ")


def _cell(value: Any) -> str:
    if isinstance(value, str):
        # A label may hold a line end, or a terminal's escape sequence.
        return value if value.isprintable() else repr(value)
    if isinstance(value, float):
        return f"{value:,.6g}"
    return "" if value is None else f"{value:,}"
