"""Draws a dependency tree as SVG."""

import html
import itertools
import unicodedata
from collections.abc import Sequence

_LEVEL, _GAP = 24, 18


def draw_tree(words: Sequence[str], heads: Sequence[int | None], rels: Sequence[str]) -> str:
    widths = [max(_width(w, 8), _width(r, 6.5)) + _GAP for w, r in zip(words, rels, strict=True)]
    centres = [end - w / 2 for end, w in zip(itertools.accumulate(widths), widths, strict=True)]
    arcs = [(word, head - 1) for word, head in enumerate(heads) if head]
    # Each arc is drawn one level above all the shorter arcs that it overlaps.
    over_gap, levels = [0] * len(words), {}
    for word, head in sorted(arcs, key=lambda arc: abs(arc[0] - arc[1])):
        left, right = sorted((word, head))
        levels[word] = max(over_gap[left:right], default=0) + 1
        over_gap[left:right] = [levels[word]] * (right - left)
    base = (max(levels.values(), default=0) + 2) * _LEVEL
    parts = []
    for word, (x, above) in enumerate(zip(centres, heads, strict=True)):
        parts.append(_text(x, base + 18, 14, words[word]))
        if above is None:
            continue
        top = base - levels[word] * _LEVEL if above else _LEVEL
        start = centres[above - 1] + (5 if word >= above else -5) if above else x
        path = f"M{start:g} {base if above else top}V{top}H{x:g}V{base}m-3 -6l3 6l3 -6"
        parts.append(f'<path d="{path}" fill="none" stroke="#4a78b5"/>')
        parts.append(_text((start + x) / 2, top - 4, 11, rels[word]))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{sum(widths):g}" height="{base + 28}" '
        f'font-family="sans-serif" text-anchor="middle" style="background:white">'
        f"{''.join(parts)}</svg>"
    )


def _width(text: str, letter: float) -> float:
    return letter * sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _text(x: float, y: float, size: int, text: str) -> str:
    # XML cannot hold most control characters, so they are shown as escapes.
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return f'<text x="{x:g}" y="{y:g}" font-size="{size}">{html.escape(shown)}</text>'
