"""Finds a dataset's files, and refuses a folder or a glob that is not one whole dataset."""
