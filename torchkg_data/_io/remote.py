"""Connects to fsspec's file systems, and reads their files whole however slowly they are used."""

import contextlib
import io
import os
import re
import threading
import zlib
from collections.abc import Iterable, Iterator
from typing import Any
from weakref import WeakValueDictionary

from torchkg_data._io.failures import named, naming
from torchkg_data.errors import DataError

# A server may be silent for this long, unless fsspec's configuration gives it a `timeout`.
PATIENCE_SECONDS = 300.0

# A forked child must never free these, because that would end its parent's SSH session.
_CONNECTIONS: list[Any] = []
# Opening an archive reads its whole table of contents, and fsspec does that for every member.
_ARCHIVES: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()
_LOCAL_MEMBER = re.compile(r"(zip|tar)://([^:]*)::(?:file://)?((?:(?!::|://).)+)")


def file_system(url: str) -> tuple[Any, str]:
    """Return the file system of a URL, and the path within it."""
    match = _LOCAL_MEMBER.fullmatch(url)
    if not match or not os.path.isfile(match[3]):
        return _connect(url)
    status = os.stat(match[3])
    version = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    key = (match[1], version, os.getpid(), threading.get_ident())
    if (system := _ARCHIVES.get(key)) is None:
        system = _ARCHIVES[key] = _connect(url)[0]
    return system, match[2].strip("/")


def archive_of(url: str) -> Any:
    """Return the local archive that `url` is in, if any. Its members share it while it is held."""
    return file_system(url)[0] if _LOCAL_MEMBER.fullmatch(url) else None


def holding_archives(urls: Iterable[str]) -> Iterator[str]:
    """Yield each URL while its archive is held, so that a run of members opens the archive once."""
    for url in urls:
        _held = archive_of(url)
        yield url


def _connect(url: str) -> tuple[Any, str]:
    import fsspec

    schemes = re.findall(r"(?:^|::)(https?)://", url)
    try:
        options = {scheme: {"timeout": _web_timeout()} for scheme in schemes}
        system, inner = fsspec.core.url_to_fs(url, **options)
        if "sftp" in system.protocol and system.ftp.get_channel().closed:
            system.clear_instance_cache()
            system, inner = fsspec.core.url_to_fs(url, **options)
    except (ImportError, ValueError):
        raise
    except OSError as error:
        if error.filename:
            raise
        raise named(error, url) from error
    except Exception as error:  # Each kind of archive raises its own class of error.
        raise DataError(f"{url} cannot be opened: {error}") from error
    if "sftp" in system.protocol and not any(system is known for known in _CONNECTIONS):
        _CONNECTIONS.append(system)
        system.ftp.get_channel().settimeout(system.ssh_kwargs.get("timeout") or PATIENCE_SECONDS)
    return system, inner


def _web_timeout() -> Any:
    """Return a limit on silence, in place of aiohttp's limit on the whole of a download."""
    import fsspec

    settings = fsspec.config.apply_config(fsspec.get_filesystem_class("http"), {})
    import aiohttp  # If this is missing, fsspec has just said what to install.

    given = settings.get("timeout") or (settings.get("client_kwargs") or {}).get("timeout")
    if isinstance(given, aiohttp.ClientTimeout):
        given = given.sock_read or given.total
    seconds = float(given or PATIENCE_SECONDS)
    return aiohttp.ClientTimeout(total=None, sock_connect=min(30, seconds), sock_read=seconds)


class RemoteFile(io.BufferedIOBase):
    """A file whose reads are short only at its end, and whose failures name its URL."""

    _file: Any = None

    def __init__(self, url: str, system: Any, inner: str) -> None:
        # An archive's file system must stay alive for as long as its files are open.
        self._url, self._system, self._inner, self._owner = url, system, inner, os.getpid()
        with naming(url):
            self._open()

    def _open(self) -> None:
        self._file = self._system.open(self._inner, "rb")

    def _read_some(self, size: int) -> Any:
        return self._file.read(size)

    def read(self, size: int | None = -1) -> bytes:
        parts, left = [], -1 if size is None else size
        with naming(self._url):
            while left and (part := self._read_some(left if left > 0 else 1 << 24)):
                parts.append(part)
                left -= len(part)
        return b"".join(parts)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with naming(self._url):
            self._file.seek(offset, whence)
            return int(self._file.tell())

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        if os.getpid() != self._owner:
            _CONNECTIONS.append(self._file)
        elif self._file is not None:
            with contextlib.suppress(Exception):  # Nothing that was read depends on this.
                self._file.close()
        super().close()


class Download(RemoteFile):
    """A web server's file, read forward. It goes on over a new connection if one is lost.

    Servers hang up on a client that reads slowly, as training does. The file is streamed, because
    not every server can send a range.

    No library does this. fsspec and smart_open raise when a connection is lost, and obstore goes on
    only if the server sends both ranges and tags.
    """

    _position = _checksum = 0
    _resumed_at = -1

    def _open(self, **headers: str) -> None:
        headers = {**self._system.kwargs.get("headers", {}), **headers}
        self._file = self._system.open(self._inner, "rb", block_size=0, headers=headers)

    def _read_some(self, size: int) -> Any:
        while True:
            try:
                data = self._file.read(size)
            except Exception:  # aiohttp and fsspec have many classes for a lost connection.
                if self._resumed_at == self._position:
                    raise
                self._resume()
            else:
                self._position += len(data)
                self._checksum = zlib.crc32(data, self._checksum)
                return data

    def _version(self) -> tuple[Any, ...]:
        """Return what the response says of the whole file: its tag, its time and its size."""
        headers = self._file.r.headers
        size = headers.get("Content-Range", "").partition("/")[2] or headers.get("Content-Length")
        return headers.get("ETag"), headers.get("Last-Modified"), size

    def _resume(self) -> None:
        version, self._resumed_at = self._version(), self._position
        # A range is safe only if a change would show, and if it counts the bytes that were read.
        ranged = any(version[:2]) and version[2] and "Content-Encoding" not in self._file.r.headers
        self._file.close()
        wanted = {"Range": f"bytes={self._position}-", "Accept-Encoding": "identity"}
        self._open(**(wanted if ranged else {}))
        same = self._version() == version
        if self._file.r.status != 206:
            left, checksum = self._position, 0
            while left and (data := self._file.read(min(left, 1 << 20))):
                left, checksum = left - len(data), zlib.crc32(data, checksum)
            same = same and not left and checksum == self._checksum
        if not same:
            raise DataError(f"{self._url} changed while it was being read: read it again")

    def seekable(self) -> bool:
        return False
