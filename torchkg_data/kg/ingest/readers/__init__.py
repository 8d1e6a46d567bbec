"""Lists the formats. Each has one module, which yields blocks of labels or ids, and no graph."""

from collections import ChainMap

from torchkg_data.kg.ingest.readers import delimited, folder, kgx, ogb, openke, parquet, rdf, saved
from torchkg_data.kg.ingest.readers.base import Format, TableFormat

# A file of one of these formats is one table. The first format that recognises a path reads it.
TABLE_FORMATS: dict[str, TableFormat] = {
    "kgx": kgx.KGXEdges(),
    "parquet": parquet.Parquet(),
    "rdfxml": rdf.RDFXML(),
    "jsonld": rdf.JSONLD(),
    "ntriples": rdf.NTriples(),
    "nquads": rdf.NQuads(),
    "turtle": rdf.Turtle(),
    "csv": delimited.DelimitedText(),
    "tsv": delimited.TabSeparatedText(),
}
# These formats hold whole graphs, and are asked first.
_GRAPH_FORMATS: dict[str, Format] = {
    "saved": saved.SavedGraph(),
    "openke": openke.OpenKEFolder(),
    "folder": folder.FolderOfTables(TABLE_FORMATS),
    "libkge": folder.LibKGEFolder(TABLE_FORMATS),
    "dglke": folder.DGLKEFolder(TABLE_FORMATS),
    "ogb": ogb.OGBFolder(),
}
FORMATS = ChainMap[str, Format](TABLE_FORMATS, _GRAPH_FORMATS)  # type: ignore[arg-type]
