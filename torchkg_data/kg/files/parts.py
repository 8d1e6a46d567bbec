"""What a reader gives, and a writer takes."""

from typing import NamedTuple

from torchkg_data.kg.labels import Labels
from torchkg_data.kg.triples import Triples


class Parts(NamedTuple):
    splits: dict[str, Triples]
    entities: Labels
    relations: Labels
