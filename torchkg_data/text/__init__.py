"""Treebanks, dependency batches and sequence pairs."""
