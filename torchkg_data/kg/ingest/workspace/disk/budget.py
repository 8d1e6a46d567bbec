"""Reads the option `memory`, and divides it between DuckDB and the parts that Python works on."""

import re
from typing import Any, NamedTuple

from torchkg_data._runtime.arguments import integer
from torchkg_data._runtime.threads import thread_count

LEAST_BYTES = 200_000_000
_ENGINE_BYTES_PER_THREAD = 100_000_000


class Budget(NamedTuple):
    engine_bytes: int
    threads: int
    part_rows: int  # Python handles this many rows at a time.

    @property
    def piece_bytes(self) -> int:
        """Long text is handled in pieces of this size."""
        return self.part_rows << 3

    @classmethod
    def of(cls, memory: Any) -> "Budget":
        total = _as_bytes(memory)
        if total < LEAST_BYTES:
            least = f"{LEAST_BYTES // 10**6}MB"
            raise ValueError(f"a memory of {total:,} bytes is too small: the least is {least!r}")
        engine = total * 6 // 10
        threads = thread_count(max(1, engine // _ENGINE_BYTES_PER_THREAD))
        return cls(engine, threads, min(total >> 11, 1 << 18))


def _as_bytes(memory: Any) -> int:
    if not isinstance(memory, str):
        return integer("memory", memory, 0, 2**62)
    if not (found := re.fullmatch(r"(\d+\.?\d*) ?(?:([kmgt])(i?))?b?", memory.strip().lower())):
        raise ValueError(f"memory must be a size such as '2GB' or '512MiB', not {memory!r}")
    power = " kmgt".index(found[2] or " ")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** power)
