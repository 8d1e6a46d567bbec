"""The `torchkg-data` command."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence

from torchkg_data import __version__
from torchkg_data.cli import convert, demo, inspect, predict, train
from torchkg_data.cli.load_flags import as_flag
from torchkg_data.errors import DataProblem

_COMMANDS = {
    "demo": demo,
    "inspect": inspect,
    "convert": convert,
    "train": train,
    "predict": predict,
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="torchkg-data", description="Training data for PyTorch.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
    flags = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label may hold characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _report("warning", message)
            _COMMANDS[flags.command].run(flags)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has closed the pipe, as `head` does. The flush at exit must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        # The libraries behind a URL raise errors of their own, whose class says what went wrong.
        is_plain = isinstance(error, (ValueError, OSError, ImportError, MemoryError))
        _report("error", error if is_plain else f"{type(error).__name__}: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _report(kind: str, problem: object) -> None:
    message = problem.worded(as_flag) if isinstance(problem, DataProblem) else str(problem)
    text = " ".join(message.splitlines()) or type(problem).__name__
    print(f"torchkg-data: {kind}: {text}", file=sys.stderr)
