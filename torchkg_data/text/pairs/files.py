"""Reads a file of pairs, a row at a time."""

import hashlib
import re
from collections.abc import Iterator
from typing import Annotated, Any, TypedDict

from torchkg_data._io.opening import PathLike, location, open_binary
from torchkg_data._io.rows import FileRows
from torchkg_data._io.text import excerpt
from torchkg_data._runtime.options import Default
from torchkg_data.errors import Advice, DataError


class PairFileOptions(TypedDict, total=False):
    """The options of a file of pairs. What is left as None is detected.

    Attributes:
        header: Whether the first row of CSV or TSV names the columns. If not, the rows are tuples.
        quoted: Whether a pair of quotes encloses a field. If False, quotes are text.
        encoding: The encoding of text that is neither UTF-8 nor marked as UTF-16.
    """

    header: Annotated[bool | None, Default(None)]
    quoted: Annotated[bool | None, Default(None)]
    encoding: Annotated[str | None, Default(None)]


class PairFile:
    """The items of a file, which can be iterated again and again."""

    def __init__(self, path: PathLike, options: PairFileOptions) -> None:
        self.path, self._options = location(path), options

    def __iter__(self) -> Iterator[Any]:
        header, quoted, encoding = map(self._options.get, ("header", "quoted", "encoding"))
        given: Any = (self._is_header if header is None else header, quoted, encoding)
        rows = FileRows(self.path, *given)
        for number, row in rows:
            if rows.delimiter and header is False:
                yield tuple(row.values())
            elif isinstance(row, dict) and isinstance(row.get("data"), list) and len(row) < 3:
                yield from _questions(row["data"], rows.place(number))
            else:
                yield row

    def _is_header(self, rows: list[list[str]]) -> bool:
        if any(re.search(r"^[-+.\d]+$|[.?!。？！]$|(\s\S+){4}", name) for name in rows[0]):
            raise DataError(
                f"{self.path}: the first row, {excerpt(' | '.join(rows[0]))}, looks like no header",
                Advice("If it is data, pass {}, and give the collator positions", header=False),
                Advice("If it names the columns, pass {}", header=True),
            )
        return True

    def digest(self) -> str:
        """Identify the content, and the way in which it is read."""
        kind = self.path.lower().rpartition("/")[2].partition(".")[2]
        options = sorted(own for own in self._options.items() if own[1] is not None)
        digest = hashlib.sha256(ascii([kind, options]).encode())
        with open_binary(self.path) as file:
            while block := file.read(1 << 20):
                digest.update(block)
        return digest.hexdigest()


def _questions(articles: list[Any], place: str) -> Iterator[dict[str, Any]]:
    """Give each question of SQuAD's layout its paragraph."""
    try:
        for article in articles:
            for paragraph in article["paragraphs"]:
                for asked in paragraph["qas"]:
                    answers = {"answers": asked["answers"]} if "answers" in asked else {}
                    texts = {"question": asked["question"], "context": paragraph["context"]}
                    yield {
                        "id": asked.get("id"),
                        "title": article.get("title", ""),
                        **texts,
                        **answers,
                    }
    except (KeyError, TypeError, AttributeError) as error:
        raise DataError(f"{place}: the JSON does not have SQuAD's layout ({error!r})") from None
