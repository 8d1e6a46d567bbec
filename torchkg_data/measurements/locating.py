"""Finds the logs that a path, a glob or a folder names."""

import glob
import os
import warnings

from torchkg_data._io.opening import files_in, matches
from torchkg_data.errors import Advice, DataError
from torchkg_data.measurements.reading import LogReader


def logs_at(path: str, encoding: str | None) -> list[str]:
    if (listing := files_in(path)) is None:
        # A glob that takes every name passes over the same files as a folder does.
        takes_all = os.path.basename(path) in ("*", "**")
        logs = [f for f in matches(path) if not takes_all or _may_be_log(os.path.basename(f))]
    else:
        logs = [file for name, file in listing.items() if name[-1] != "/" and _may_be_log(name)]
        if nested := _log_below(listing, encoding):
            folder = glob.escape(path.rstrip("/"))
            advice = [Advice("To read the subfolders too, pass {}", paths=f"{folder}/**")]
            if logs:
                advice.append(Advice("To leave them out, pass {}", paths=f"{folder}/*"))
            raise DataError(f"{path} has logs in subfolders, such as {nested}", *advice)
    if not logs:
        raise FileNotFoundError(f"{'' if listing is None else 'the folder '}{path} holds no log")
    return logs


def _may_be_log(name: str) -> bool:
    return not (name.startswith((".", "_")) or name.lower().endswith((".lock", ".json", ".md")))


def _log_below(listing: dict[str, str], encoding: str | None) -> str | None:
    """Return a log that lies in one of a folder's subfolders."""
    for name, folder in listing.items():
        if name[-1] == "/" and _may_be_log(name):
            try:
                files = matches(f"{glob.escape(folder)}/**")
            except FileNotFoundError:
                continue
            for file in files:
                if _may_be_log(os.path.basename(file)) and _starts_as_log(file, encoding):
                    return file
    return None


def _starts_as_log(path: str, encoding: str | None) -> bool:
    reader = LogReader(keep_unterminated=True, skip=True, encoding=encoding)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            reader.read(path, False, 1)
    except DataError:
        return False
    return sum(len(ids) for ids, _ in reader.parts) > reader.malformed
