"""Opening files, decoding text and showing progress."""
