"""The workspace of a graph that is larger than the memory.

Its arrays are temporary files, which are mapped, and DuckDB does whatever needs sorting.
"""
