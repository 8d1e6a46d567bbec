"""The exceptions and warnings of the package."""


class DataError(ValueError):
    """The content of a file or an array is wrong. The message names the place and the cause."""
