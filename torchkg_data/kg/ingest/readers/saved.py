"""Recognises a saved graph, which `kg/store` opens."""

from torchkg_data.kg.ingest.contents import Contents
from torchkg_data.kg.ingest.readers.base import Format
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.store import array_file


class SavedGraph(Format):
    description = "a file from KnowledgeGraph.save"
    suffixes = (".tkg",)
    has_columns = False

    def recognises(self, source: Source) -> bool:
        """Accept a file whose magic bytes are cut or have one error, to report the damage."""
        head, magic = source.raw_head, array_file.MAGIC
        wrong = sum(map(int.__ne__, head, magic))
        is_named = source.listing is None and source.path.endswith(self.suffixes)
        return is_named or (bool(head) and wrong <= (len(head) >= len(magic)))

    def contents(self, source: Source) -> Contents:
        return Contents({}, source.options, saved=source)
