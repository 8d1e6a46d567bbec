"""Takes a path or a chained URL apart into the names of its folders and its file."""

import os
from typing import NamedTuple

from torchkg_data._io import opening


class Address(NamedTuple):
    """A path, with any caches that stand before it and any archive that follows it."""

    before: str
    names: list[str]
    after: str

    @classmethod
    def of(cls, path: str) -> "Address":
        if not opening.is_url(path):
            return cls("", path.replace(os.sep, "/").split("/"), "")
        links = path.split("::")
        at = next((n for n, link in enumerate(links) if "://" in link), len(links) - 1)
        protocol, mark, inner = links[at].rpartition("://")
        before = "::".join([*links[:at], protocol + mark])
        return cls(before, inner.split("/"), "::".join(["", *links[at + 1 :]]))

    def at(self, *names: str) -> str:
        return self.before + "/".join(names) + self.after


def name_of(path: str) -> str:
    return Address.of(path).names[-1]
