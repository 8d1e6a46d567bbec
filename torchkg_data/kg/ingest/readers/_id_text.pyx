"""Wraps the parsers of id files. Each parser returns its rows and how many bytes it read."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

import numpy as np


cdef extern from "kg/id_text.hpp" namespace "tkd" nogil:
    ctypedef struct Parsed:
        uint64_t rows, consumed

    uint64_t native_lines "tkd::count_lines"(const uint8_t*, uint64_t)
    uint64_t copy_with_bare_newlines(const uint8_t*, uint64_t, uint8_t*)
    Parsed native_triples "tkd::parse_triples"(const uint8_t*, uint64_t, int32_t*)


cdef extern from "kg/id_map_text.hpp" namespace "tkd" nogil:
    ctypedef struct MapForm:
        uint8_t separator
        bint label_first, quoted, wide, mixed

    Parsed native_map "tkd::parse_map"(const uint8_t*, uint64_t, MapForm, int32_t*, int64_t*, uint8_t*)


cdef Py_ssize_t count_lines(const uint8_t[::1] text) except -1:
    cdef Py_ssize_t lines
    if text.shape[0] and text[text.shape[0] - 1] != b"\n":
        raise ValueError("the text must end in a newline")
    with nogil:
        lines = native_lines(&text[0], text.shape[0])
    return lines


def bare_newlines(bytes text not None):
    """End each line, the last one too, in a newline alone. `bytes.replace` is slower, and holds the GIL."""
    cdef const uint8_t* given = text
    cdef uint64_t size = len(text)
    cdef uint8_t[::1] copy
    if b"\r" in text:
        copy = np.empty(size, np.uint8)
        with nogil:
            size = copy_with_bare_newlines(given, size, &copy[0])
        text = (<char*>&copy[0])[:size]
    return text if text.endswith(b"\n") else text + b"\n"


def parse_triples(const uint8_t[::1] text not None):
    """Parse lines of `head tail relation` into an array [N, 3] of head, relation, tail."""
    triples = np.empty((count_lines(text) + 1, 3), np.int32)
    cdef int32_t[:, ::1] out = triples
    cdef Parsed parsed
    with nogil:
        parsed = native_triples(&text[0], text.shape[0], &out[0, 0])
    return triples[:parsed.rows], parsed.consumed


def parse_map(
    const uint8_t[::1] text not None, uint8_t separator, bint label_first, bint quoted, bint wide, bint mixed
):
    """Parse lines of a label and an id into the ids, the labels' lengths, and the labels' joined bytes."""
    if separator not in b"\t,;| ":
        raise ValueError("the separator must be a tab, a comma, a semicolon, a bar or a space")
    cdef MapForm form
    form.separator, form.label_first = separator, label_first
    form.quoted, form.wide, form.mixed = quoted, wide, mixed
    cdef Py_ssize_t lines = count_lines(text) + 1
    ids, lengths = np.empty(lines, np.int32), np.empty(lines, np.int64)
    labels = np.empty(text.shape[0] + 1, np.uint8)
    cdef int32_t[::1] ids_out = ids
    cdef int64_t[::1] lengths_out = lengths
    cdef uint8_t[::1] labels_out = labels
    cdef Parsed parsed
    with nogil:
        parsed = native_map(&text[0], text.shape[0], form, &ids_out[0], &lengths_out[0], &labels_out[0])
    lengths = lengths[:parsed.rows]
    return (ids[:parsed.rows], lengths, labels[:lengths.sum()]), parsed.consumed
