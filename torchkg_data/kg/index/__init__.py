"""`AnswerIndex` filters negatives, `Adjacency` finds any fact, and `AnswerTable` holds pools."""

from torchkg_data._migrations import moved_names

__getattr__ = moved_names(__name__)
