"""The `torchkg-data` command."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence

from torchkg_data import __version__
from torchkg_data.cli import convert, demo, inspect

_COMMANDS = {"demo": demo, "inspect": inspect, "convert": convert}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="torchkg-data", description="Training data for PyTorch.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        module.add_arguments(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    options = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Labels may be in any script, whatever the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _report("warning", message)
            _COMMANDS[options.command].run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, ImportError, MemoryError) as error:
        _report("error", error)
        return 1
    except Exception as error:
        # The libraries behind a URL raise errors of their own.
        _report("error", f"{type(error).__name__}: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _report(kind: str, message: object) -> None:
    text = " ".join(str(message).splitlines()) or type(message).__name__
    print(f"torchkg-data: {kind}: {text}", file=sys.stderr)
