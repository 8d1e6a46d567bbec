"""States each option of a load once: its type, its check, its default and its flag in a shell.

The methods of `KnowledgeGraph`, the command's flags, the datamodule's arguments and the reference
all come from here. The first sentence of an option's description is also the help of its flag.
"""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypedDict, cast

from torchkg_data._runtime.arguments import choice, flag, integer
from torchkg_data._runtime.options import Default
from torchkg_data.kg.triples import NEGATIVES, SPLITS

DELIMITERS = ("\t", ",", ";", " ")  # These are detected. "|" is used only if it is named.

Column = str | int  # A column's name, or its position from 0.


@dataclass(frozen=True, kw_only=True)
class Option(Default):
    """What the package knows of an option, beside its type and its description."""

    value: Any = None  # This is the default.
    check: Callable[[str, Any], Any] = lambda name, value: value  # This returns the value to use.
    words: str = ""  # These stand for the values of the flag. Without any, it is a switch.
    parse: Callable[[list[str]], Any] = lambda words: words[0]
    of_tables: bool = False  # Only a table has what the option describes.


def _column(name: str, value: Any) -> Column:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool) or not hasattr(value, "__index__") or hasattr(value, "__len__"):
        raise TypeError(f"{name} takes the name or the position of a column, not {value!r:.60}")
    return integer(f"the position in {name}", value)


def _columns(name: str, values: Any) -> tuple[Column, ...]:
    if isinstance(values, (Mapping, Set)):
        raise TypeError(f"{name} must be a list of columns, not a {type(values).__name__}")
    is_one = isinstance(values, str) or not hasattr(values, "__iter__")
    listed = [] if values is None else [values] if is_one else values
    return tuple(dict.fromkeys(_column(name, value) for value in listed))


def _triple(name: str, values: Any) -> tuple[Column, ...]:
    if isinstance(values, (str, Mapping, Set)) or not 2 <= len(set(values)) == len(values) <= 3:
        problem = "must list the head, relation and tail, or the head and tail of an edge list"
        raise ValueError(f"{name} {problem}, not {values!r}")
    if all(isinstance(value, str) for value in values):
        return tuple(values)
    return tuple(integer("a column's position", value) for value in values)


def _pair(name: str, values: Any) -> tuple[Column, ...]:
    if not _columns(name, values) or isinstance(values, (str, int)) or len(values) != 2:
        problem = f"{name} must list the columns of the head's type and the tail's type"
        raise ValueError(f"{problem}, not {values!r}")
    return tuple(_column(name, value) for value in values)


def _bool(name: str, value: Any) -> bool:
    # 0 cannot stand for False, because header=0 tells pandas that there is a header.
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be True, False or None, not {value!r}")
    return value


def _delimiter(name: str, value: Any) -> Any:
    return choice(name, value, (*DELIMITERS, "|", None))


def _repeats(name: str, value: Any) -> Any:
    return choice(name, value, ("first", "last", "keep", None))


def _files(name: str, value: Any) -> Any:
    if not isinstance(value, Mapping):
        example = {"train": ["train.txt", "facts.txt"]}
        raise TypeError(f"{name} must be a dict such as {example}, not {value!r}")
    for split in value:
        choice(f"a split in {name}", split, (*SPLITS, *NEGATIVES.values()))
    return value


def _predicates(name: str, value: Any) -> Any:
    listed = [value] if isinstance(value, str) else value
    if not isinstance(value, bool) and not all(isinstance(own, str) for own in listed):
        raise TypeError(f"{name} must be True or a list of IRIs, not {value!r:.60}")
    return value if isinstance(value, bool) else tuple(listed)


def _parse_columns(words: list[str]) -> list[Column]:
    return [int(word) if word.isdecimal() else word for word in words]


def _parse_one(words: list[str]) -> Column:
    return _parse_columns(words)[0]


def _parse_triple(words: list[str]) -> Sequence[Column]:
    return _parse_columns(words) if all(map(str.isdecimal, words)) else words


def _parse_files(words: list[str]) -> dict[str, list[str]]:
    files: dict[str, list[str]] = {}
    for split, sign, name in (word.partition("=") for word in words):
        if not sign:
            raise ValueError(f"--files takes a split and a name, such as train={split}")
        files.setdefault(split, []).extend(filter(None, [name]))
    return files


_ONE_COLUMN = Option(check=_column, words="COLUMN", parse=_parse_one, of_tables=True)
_SWITCH = Option(value=False, check=flag)


class TableOptions(TypedDict, total=False):
    """The options of any table. A column is given by its name, or by its position from 0.

    Attributes:
        columns: The names or the positions of the head, relation and tail. Two columns are an edge
            list, whose one relation is "edge".
        time: The column of each fact's time. It holds whole numbers, or ISO dates or timestamps.
        types: The columns of the head's type and of the tail's. An entity's label is then its type
            and its name, as in "gene::TP53". The head's or the tail's own column gives its name
            as the type.
        truth: A column in which -1, 0 or false marks a false triple. Such rows go to `negatives`.
        extra: More columns to keep.
        repeats: Which training rows stay if one fact has several with other values: the "first",
            the "last", or with "keep" all of them. By default, such rows are a `DataError`.
        ids: Whether to keep the table's own ids, and follow any maps beside it, such as
            entity2id.txt. By default, whole numbers are ids if such a map names them.
    """

    columns: Annotated[
        Sequence[str] | Sequence[int] | None,
        Option(check=_triple, words="COLUMN ...", parse=_parse_triple, of_tables=True),
    ]
    time: Annotated[int | str | None, _ONE_COLUMN]
    types: Annotated[
        Sequence[int | str] | None,
        Option(check=_pair, words="H T", parse=_parse_columns, of_tables=True),
    ]
    truth: Annotated[int | str | None, _ONE_COLUMN]
    extra: Annotated[
        list[int | str] | tuple[int | str, ...],  # LightningCLI can append only to a list.
        Option(value=(), check=_columns, words="COLUMN ...", parse=_parse_columns, of_tables=True),
    ]
    repeats: Annotated[
        Literal["first", "last", "keep"] | None, Option(check=_repeats, words="first|last|keep")
    ]
    ids: Annotated[bool | None, Option(check=flag)]


class LabelOptions(TableOptions, total=False):
    """The options of a table whose labels get ids.

    Attributes:
        entities: The entity ids to keep. Give the path of a map or of a graph, a `Vocabulary`, a
            list of labels, or a dict from label to id. A label that it lacks is a `DataError`.
        relations: The relation ids to keep. They come in any of the forms of `entities`.
        grow: Give an unknown label the next id, instead of refusing it.
    """

    entities: Annotated[Any, Option(words="PATH")]
    relations: Annotated[Any, Option(words="PATH")]
    grow: Annotated[bool, _SWITCH]


class FileOptions(TableOptions, total=False):
    """The options of a table in a file. What is left as None is detected.

    Attributes:
        delimiter: The tab, comma, semicolon, space or bar between the fields.
        header: Whether the first row names the columns.
        quoted: Whether a pair of quotes encloses a field. If False, quotes are text.
        skip_rows: The number of lines to skip at the top of each table.
        encoding: The encoding of text that is neither UTF-8 nor marked as UTF-16.
        format: The name of the format, such as "csv", "parquet" or "openke". For a folder, a
            table's format applies to each table.
    """

    delimiter: Annotated[
        str | None,
        Option(
            check=_delimiter,
            words="CHARACTER",
            parse=lambda w: w[0].replace(r"\t", "\t"),
            of_tables=True,
        ),
    ]
    header: Annotated[bool | None, Option(check=_bool, of_tables=True)]
    quoted: Annotated[bool | None, Option(check=_bool, of_tables=True)]
    skip_rows: Annotated[
        int, Option(value=0, check=integer, words="N", parse=_parse_one, of_tables=True)
    ]
    encoding: Annotated[str | None, Option(words="NAME")]
    format: Annotated[str | None, Option(words="NAME")]


class LoadOptions(LabelOptions, FileOptions, total=False):
    """All the options of a load.

    Attributes:
        files: The tables of a folder to read for any of the splits. An example is
            `{"train": ["train.txt", "facts.txt"]}`. The other splits are found by their names.
            A key such as "valid_negatives" names the tables of a split's false triples.
        literals: The predicates of RDF whose literals become columns of the entities. True takes
            all, as "all" does in a shell. A literal with a language goes to `predicate@language`.
        verify: Whether to read all of a saved graph, and check its checksums. By default it is
            checked, unless it is a large file that has passed before and is unchanged.
    """

    files: Annotated[
        Mapping[str, str | Sequence[str]] | None,
        Option(check=_files, words="SPLIT=NAME ...", parse=_parse_files),
    ]
    literals: Annotated[
        bool | list[str] | tuple[str, ...] | None,
        Option(check=_predicates, words="IRI ...", parse=lambda w: w == ["all"] or w),
    ]
    verify: Annotated[bool | None, Option(check=flag)]


OPTIONS: dict[str, Option] = {
    name: hint.__metadata__[0] for name, hint in LoadOptions.__annotations__.items()
}
DEFAULTS = cast(LoadOptions, {name: option.value for name, option in OPTIONS.items()})


def checked_options(given: Mapping[str, Any], allowed: type = LoadOptions) -> LoadOptions:
    """Check the options that a caller has given, and add the default of every other one."""
    if unknown := given.keys() - allowed.__annotations__.keys():
        names = ", ".join(allowed.__annotations__)
        raise TypeError(f"there is no option {min(unknown)!r}. The options are {names}")
    checked = {
        name: OPTIONS[name].check(name, value)
        for name, value in given.items()
        if value is not OPTIONS[name].value
    }
    return cast(LoadOptions, {**DEFAULTS, **checked})


def options_of_tables(options: LoadOptions) -> list[str]:
    """Name the options that are set, and that only a table can follow."""
    return [
        name
        for name, value in options.items()
        if OPTIONS[name].of_tables and value != OPTIONS[name].value
    ]
