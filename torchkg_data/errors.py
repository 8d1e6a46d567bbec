"""The error and the warning that report a problem with the data."""

import contextlib
import inspect
import warnings
from collections.abc import Callable, Iterator


def as_keyword(name: str, value: object) -> str:
    """Spell an argument as it is written in a Python call."""
    return f"{name}=" if value is ... else f"{name}={value!r}"


class Advice:
    """A sentence that advises arguments, which are kept as data so that a CLI can show flags.

    Args:
        sentence: The text, with one `{}` for each argument.
        **arguments: The arguments to advise. The value `...` leaves the choice to the reader.

    Examples:
        >>> str(DataError("line 1 is short", Advice("If it is a title, pass {}", skip_rows=1)))
        'line 1 is short. If it is a title, pass skip_rows=1'
    """

    def __init__(self, sentence: str, /, **arguments: object) -> None:
        self.sentence, self.arguments = sentence, arguments


class DataProblem(Exception):
    """The base of `DataError` and `DataWarning`: a problem, followed by any advice."""

    def __init__(self, problem: object = "", *advice: Advice) -> None:
        self.problem, self.advice = str(problem), advice
        super().__init__(self.worded(as_keyword))

    # A DataLoader cannot raise a worker's error again if its class has an attribute `message`.
    def worded(self, spell: Callable[[str, object], str]) -> str:
        """Return the message, in which `spell(name, value)` writes each advised argument."""
        sentences = [
            advice.sentence.format(*(spell(*item) for item in advice.arguments.items()))
            for advice in self.advice
        ]
        return ". ".join([self.problem, *sentences])


class DataError(DataProblem, ValueError):
    """The content of a file or an array is wrong. The message names the place and the cause."""


class DataWarning(DataProblem, UserWarning):
    """The result is right, but something about the data is worth knowing.

    `warnings.simplefilter("error", DataWarning)` turns every such warning into an error.
    """


@contextlib.contextmanager
def advising(*advice: Advice) -> Iterator[None]:
    """Add advice to any DataError that the block raises."""
    try:
        yield
    except DataError as error:
        if not advice:
            raise
        raise DataError(error.problem, *error.advice, *advice) from None


def warn(problem: str, *advice: Advice) -> None:
    """Give a DataWarning that points at the line which called into this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(DataWarning(problem, *advice), stacklevel=level)
