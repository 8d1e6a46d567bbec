"""Names the folder that keeps downloads, and keeps there what a pass over a large file found."""

import contextlib
import hashlib
import os
import time

from torchkg_data._io.atomic import AtomicFile

MIN_BYTES = 1 << 24  # A smaller file is simply read again.
# A file written this recently could change again within one tick of its file system's clock.
MIN_AGE_SECONDS = 3.0


def cache_folder() -> str:
    import platformdirs

    return os.getenv("TORCHKG_DATA_CACHE") or platformdirs.user_cache_dir("torchkg_data", False)


class CacheEntry:
    """The place for what is known of a local file. It is valid only together with its `key`."""

    def __init__(self, folder: str, suffix: str, file: str, status: os.stat_result) -> None:
        name = hashlib.sha256(os.fsencode(os.path.realpath(file))).hexdigest()[:32]
        self.path = os.path.join(cache_folder(), folder, name + suffix)
        # The key includes the ctime, because copying tools preserve the modification time.
        self.key = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        self.file_age = time.time() - max(status.st_mtime, status.st_ctime)

    def write(self, content: bytes | memoryview) -> None:
        """A cache that cannot be written is no error."""
        with contextlib.suppress(OSError):
            os.makedirs(os.path.dirname(self.path), exist_ok=True)
            with AtomicFile(self.path, expendable=True) as draft:
                draft.write(content)
