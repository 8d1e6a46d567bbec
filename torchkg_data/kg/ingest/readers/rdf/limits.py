"""States the limits on RDF. pyoxigraph has none, and aborts the process if memory runs out."""

from torchkg_data.errors import DataError

MAX_DEPTH = 256  # This holds for JSON and for triple terms, which the parser reads by recursion.
MAX_XML_DEPTH = 4096  # Some writers nest the items of a list in one another.
MAX_ATTRIBUTES = 4096
MAX_NESTED_ENTITIES = 1024
MAX_PREFIX_LENGTH = 2048
MAX_TOKEN_BYTES = 8 << 20  # The parser's buffer always has room for this much.
MAX_EXPANSION = 200
_FREE_BYTES = 32 << 20


def too_deep(place: str, what: str, limit: int = MAX_DEPTH) -> DataError:
    return DataError(f"{place}: {what} are nested deeper than the limit of {limit:,} levels")


def too_long(place: str, what: str) -> DataError:
    return DataError(
        f"{place}: {what} is longer than the limit of {MAX_PREFIX_LENGTH:,} characters. "
        "Write the IRIs that use it in full"
    )


def too_large(place: str) -> DataError:
    return DataError(f"{place}: a term is longer than the limit of {MAX_TOKEN_BYTES:,} bytes")


class ExpansionBudget:
    """Bounds what a file's abbreviations expand to, by the text that has been read so far."""

    def __init__(self, path: str) -> None:
        self._path, self._left = path, _FREE_BYTES

    def earn(self, text_bytes: int) -> None:
        self._left += MAX_EXPANSION * text_bytes

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise DataError(
                f"{self._path}: the statements expand beyond the limit of {MAX_EXPANSION} times "
                "the size of the text. Convert the file to N-Triples, which abbreviates nothing"
            )
