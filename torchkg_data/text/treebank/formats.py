"""Detects the format of a treebank, cuts its lines into sentences, and parses each sentence."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from torchkg_data._io.compression import without_codec_suffix
from torchkg_data._io.text import excerpt
from torchkg_data.text.treebank import columns
from torchkg_data.text.treebank.columns import SENTENCE_COLUMNS, STANDARD, UNANNOTATED, Names
from torchkg_data.text.treebank.sentence import OtherRow, Sentence, set_layout

FORMATS = ("conllu", "conllx", "three-line")
MAX_SENTENCE_LINES = 100_000
FORM, HEAD, REL = 1, 6, 7

_USE_TABS = ". Fields are separated by tabs, not by spaces"
_THREE_LINES = ("words", "heads", "relations")
_ID = re.compile(r"([0-9]{1,9})(?:([-.])([0-9]{1,9}))?")
_HEADS = re.compile(r"(?:[0-9]+|_)(?:\t(?:[0-9]+|_))*")

NumberedLine = tuple[int, str]


class BadLine(Exception):
    """Holds a line's number, its fault and any advice. The catcher adds the file's name."""


class Block(NamedTuple):
    """A sentence's lines, and their numbers in the file."""

    numbers: Sequence[int]
    lines: Sequence[str]
    unterminated: bool = False  # The file ends here, without the blank line that ends a sentence.


def is_blank(line: str) -> bool:
    return not line.strip(" \t")


def detect(source: str, first_lines: Iterable[NumberedLine]) -> str | None:
    """Return a file's format, or None for a CoNLL file whose name does not give the variant."""
    filled = [line for _, line in first_lines if not is_blank(line)]
    if not filled or not is_conll(filled):
        return "three-line"
    suffix = suffix_of(source)
    return suffix if suffix in FORMATS else None


def suffix_of(path: str) -> str:
    """Return the letters that name a file's format, such as "conllu" for `x.conllu.gz`."""
    return os.path.splitext(without_codec_suffix(path))[1][1:].lower()


def is_conll(first_lines: Sequence[str]) -> bool:
    """Judge by the first lines that are not blank. Any format may start with `#` or a number."""
    rows = [line.rstrip(" \t").split("\t") for line in first_lines]
    has_heads = len(rows) > 2 and len(rows[0]) == len(rows[1]) and are_heads(first_lines[1])
    # In the three-line format, line 3 starts with a relation, which is never a comment or an id.
    if has_heads and not rows[2][0].startswith("#") and not _ID.fullmatch(rows[2][0]):
        return False
    first = next((row for row in rows if not row[0].startswith("#")), [""])
    # A line with spaces for its tabs is still CoNLL, so that the message can name that fault.
    has_word = any(len(r) > 5 and _ID.fullmatch(r[0]) for r in (first, " ".join(first).split()))
    return has_word or first_lines[0].startswith("# ") or bool(columns.declared_by(first_lines[0]))


def declared_columns(first_lines: Iterable[NumberedLine]) -> Names | None:
    """Return the columns that a comment before the first word declares, as in CoNLL-U Plus."""
    for number, line in first_lines:
        if (names := columns.declared_by(line)) is not None:
            for name in (*SENTENCE_COLUMNS, *names):
                if names.count(name) != 1:
                    cause = f"must name {name} once, but names it {names.count(name)} times"
                    raise BadLine(number, f"global.columns {cause}")
            return names
        if not is_blank(line) and line[0] != "#":
            break
    return None


def are_heads(line: str) -> bool:
    return bool(_HEADS.fullmatch(line.rstrip(" \t")))


def three_line_blocks(lines: Iterable[NumberedLine]) -> Iterator[Block]:
    filled = ((number, line.rstrip(" \t")) for number, line in lines if not is_blank(line))
    while group := list(itertools.islice(filled, 3)):
        yield Block([number for number, _ in group], [line for _, line in group])


def conll_blocks(lines: Iterable[NumberedLine], names: Names) -> Iterator[Block]:
    numbers: list[int] = []
    held: list[str] = []
    for number, line in lines:
        if not is_blank(line):
            numbers.append(number)
            held.append(line.rstrip("\t"))
            if line[0] == "#" and columns.declared_by(line) not in (None, names):
                cause = f"the columns change here, from {' '.join(names)}"
                raise BadLine(number, f"{cause}. Put each layout in a file of its own")
            if len(held) > MAX_SENTENCE_LINES:
                raise BadLine(number, f"a sentence may have {MAX_SENTENCE_LINES:,} lines at most")
        elif held and not columns.is_comment(held[-1], names):
            yield Block(numbers, held)
            numbers, held = [], []
    if held:
        yield Block(numbers, held, unterminated=True)


def parse(block: Block, format: str | None, names: Names) -> tuple[Sentence, Sequence[int]]:
    """Return the sentence, and the number of the line that gives each word's head."""
    if format == "three-line":
        return _parse_three_lines(block)
    return _parse_conll(block) if names == STANDARD else _parse_declared(block, names)


def _parse_three_lines(block: Block) -> tuple[Sentence, Sequence[int]]:
    rows = [line.split("\t") for line in block.lines]
    if len(rows) > 1:
        lines = [block.numbers[1]] * len(rows[1])
        heads = _heads(rows[1], lines, len(rows[0]) if len(rows[0]) == len(rows[1]) else None)
    for number, row, name in zip(block.numbers, rows, _THREE_LINES, strict=False):
        if len(row) != len(rows[0]):
            cause = f"there are {len(row)} {name} for {len(rows[0])} words"
            (_, short), (_, long) = sorted((len(r), r) for r in (row, rows[0]))
            if len(" ".join(short).split()) == len(long):
                raise BadLine(number if short is row else block.numbers[0], cause + _USE_TABS)
            raise BadLine(number, cause)
        if "" in row:
            raise BadLine(number, f"field {row.index('') + 1} of the {name} is empty")
    if len(rows) < 3:
        cause = "the last sentence is cut: it needs a line each of words, heads and relations"
        raise BadLine(block.numbers[-1], cause)
    return Sentence(rows[0], heads, rows[2]), lines


def _parse_conll(block: Block) -> tuple[Sentence, Sequence[int]]:
    comments: list[str] = []
    rows: list[list[str]] = []
    others: list[OtherRow] = []
    lines, width, covered = [], 0, 0
    for number, line in zip(block.numbers, block.lines, strict=True):
        if line[0] == "#":
            comments.append(line)
            continue
        row = line.split("\t")
        width = width or (8 if len(row) == 8 and not _hides_head(row) else 10)
        if len(row) != width:
            raise _wrong_width(block, number, line, width)
        if row[0] != str(len(rows) + 1):
            covered = max(covered, _last_word_covered(row[0], len(rows), number))
            others.append((len(rows), row))
        elif not row[FORM] or not row[REL].strip(" "):
            raise BadLine(number, f"the {'relation' if row[FORM] else 'word'} is empty")
        else:
            rows.append(row)
            lines.append(number)
    if not rows or covered > len(rows) or (block.unterminated and _stops_short(block, comments)):
        raise BadLine(block.numbers[-1], "the sentence is cut: words are missing at its end")
    heads = _heads([row[HEAD] for row in rows], lines, len(rows))
    sentence = Sentence([row[FORM] for row in rows], heads, [row[REL].strip(" ") for row in rows])
    sentence.comments, sentence.columns = comments, rows
    if others:
        set_layout(sentence, None, others)
    return sentence, lines


def _parse_declared(block: Block, names: Names) -> tuple[Sentence, Sequence[int]]:
    """Parse a sentence of CoNLL-U Plus, by putting its columns in the standard order."""
    rows: list[list[str]] = []
    others: list[OtherRow] = []
    standard = list(block.lines)
    for at, (number, line) in enumerate(zip(block.numbers, block.lines, strict=True)):
        if columns.is_comment(line, names):
            continue
        row = line.split("\t")
        if len(row) != len(names):
            raise _wrong_width(block, number, line, len(names))
        standard[at] = "\t".join(columns.rearranged(row, names, STANDARD, len(rows) + 1))
        if columns.is_word(row, names):
            rows.append(row)
        else:
            others.append((len(rows), row))
    sentence, lines = _parse_conll(block._replace(lines=standard))
    sentence.columns = rows
    set_layout(sentence, names, others)
    return sentence, lines


def _hides_head(row: Sequence[str]) -> bool:
    """Detect ten columns that look like eight, because two of their tabs are spaces."""
    fields = [] if row[HEAD].isdecimal() else " ".join(row).split()
    return len(fields) == 10 and fields[HEAD].isdecimal()


def _wrong_width(block: Block, number: int, line: str, width: int) -> BadLine:
    found = line.count("\t") + 1
    cause = f"expected {width} tab-separated columns but found {found}, in {excerpt(line)}"
    fields = len(line.split())
    if found < min(fields, width) and (fields >= width or fields == 8 or found == 1):
        return BadLine(number, cause + _USE_TABS)
    is_cut = found < width and block.unterminated and number == block.numbers[-1]
    return BadLine(number, "the last sentence is cut: " * is_cut + cause)


def _last_word_covered(id: str, words: int, number: int) -> int:
    """Check the id of a range or an empty node after `words` words, and return its last word."""
    if match := _ID.fullmatch(id):
        if match[2] == "." and int(match[1]) == words:
            return words
        if match[2] == "-" and words + 1 == int(match[1]) < int(match[3]):
            return int(match[3])
    hint = ". Is the blank line between two sentences missing?" if id == "1" else ""
    raise BadLine(number, f"ids are out of order: expected {words + 1}, not {excerpt(id)}{hint}")


def _stops_short(block: Block, comments: Sequence[str]) -> bool:
    """Detect a cut between two lines: the tokens then spell only a part of the `text` comment."""
    text = "".join("".join(c[9:].split()) for c in comments if c.startswith("# text = "))
    spelt, covered = "", 0
    for id, form, *_ in (line.split("\t") for line in block.lines if line[0] != "#"):
        if "-" in id or (id.isdecimal() and int(id) > covered):
            spelt += "".join(form.split())
            covered = int(id.rpartition("-")[2])
    return text.startswith(spelt) and text != spelt


def _heads(fields: Sequence[str], lines: Sequence[int], words: int | None) -> list[int | None]:
    heads: list[int | None] = []
    for field, number in zip(fields, lines, strict=True):
        if field == UNANNOTATED:
            heads.append(None)
        elif not (field.isascii() and field.removeprefix("-").isdecimal()):
            hint = _USE_TABS if " " in field else ""
            raise BadLine(number, f"the head {excerpt(field)} is no number{hint}")
        elif len(field) > 9 or field[0] == "-" or (words is not None and int(field) > words):
            raise BadLine(number, f"the head {field[:20]} is out of range for {words} words")
        else:
            heads.append(int(field))
    return heads


def word_in_cycle(heads: Sequence[int | None]) -> int | None:
    """Return a word, counted from 1, that is its own ancestor, if there is such a word."""
    reached_from = [0] * (len(heads) + 1)
    for start in range(1, len(heads) + 1):
        word: int | None = start
        while word and not reached_from[word]:
            reached_from[word] = start
            word = heads[word - 1]
        if word and reached_from[word] == start:
            return word
    return None
