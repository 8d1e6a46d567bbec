"""Reads, holds and saves the sentences of dependency treebanks."""

from torchkg_data._migrations import moved_names

__getattr__ = moved_names(__name__)
