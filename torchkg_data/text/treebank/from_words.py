"""Writes the lines of CoNLL-U for a sentence that has only its words, its id and its text."""

from typing import Any

from torchkg_data._runtime.arguments import is_missing
from torchkg_data.text.treebank.as_lines import checked_fields
from torchkg_data.text.treebank.formats import BadLine, Block


def unannotated_block(number: int, tokens: Any, id: Any, text: str | None) -> Block:
    """A token is a word, or a pair of a multiword token and its words."""
    comments = {"sent_id": id, "text": None if text is None else " ".join(text.split())}
    lines = [
        f"# {k} = {checked_fields(number, [v], 1)[0]}" for k, v in comments.items() if v is not None
    ]
    rest, count = comments["text"], 0
    for token in tokens:
        is_pair = isinstance(token, (list, tuple))
        if is_pair and (len(token) != 2 or isinstance(token[1], str) or len(token[1]) < 2):
            raise BadLine(number, f"{token!r} is no pair of a token and a list of its words")
        parts = [token[0], *token[1]] if is_pair else [token]
        if any(map(is_missing, parts)):
            raise BadLine(number, "a word is missing. With pandas, pass keep_default_na=False")
        (form, *words), misc = checked_fields(number, parts, len(parts)), "_"
        if rest is not None:
            if not rest.startswith(spelt := " ".join(form.split())):
                raise BadLine(number, f"the token is {form!r}, where the text has {rest[:20]!r}")
            rest = rest[len(spelt) :]
            rest, misc = rest.lstrip(" "), "SpaceAfter=No" if rest[:1].strip() else "_"
        span = f"{count + 1}-{count + len(words)}" if words else count + 1
        rows = [(span, form, misc), *((count + at, word, "_") for at, word in enumerate(words, 1))]
        lines += [f"{at}\t{word}\t_\t_\t_\t_\t_\t_\t_\t{own}" for at, word, own in rows]
        count += len(words) or 1
    if rest or not count:
        raise BadLine(number, f"no token spells {rest[:20]!r}" if rest else "there are no words")
    return Block([number] * len(lines), lines)
