"""Where downloads and indexes are kept."""

import os


def cache_folder() -> str:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("TORCHKG_DATA_CACHE") or os.path.join(base, "torchkg_data")
