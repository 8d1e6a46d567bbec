"""The trials of an auto-tuner: collecting them, and reading them for a cost model."""
