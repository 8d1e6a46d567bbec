"""The saved graph: one file of checked arrays, which is memory-mapped."""
