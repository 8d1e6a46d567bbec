"""Fills the padded arrays of text batches."""

from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.vector cimport vector

import numpy as np


ctypedef fused Cell:
    int64_t
    uint8_t

cdef object empty = np.empty
cdef object INT64 = np.dtype(np.int64)
cdef object BOOL = np.dtype(bool)


cpdef Py_ssize_t round_up(Py_ssize_t size, Py_ssize_t multiple) except -1:
    if multiple < 1:
        raise ValueError("the multiple must be positive")
    return (size + multiple - 1) // multiple * multiple


cdef void fill_rows(
    Cell* place, Py_ssize_t width, const int32_t* line, vector[int64_t]& starts, vector[int64_t]& sizes, Cell fill,
    bint left,
) noexcept:
    cdef Py_ssize_t i, size, row, rows = sizes.size()
    cdef Cell* values
    for i in range(rows * width):  # One long loop is faster than a short one for each row.
        place[i] = fill
    for row in range(rows):
        source, size = line + starts[row], sizes[row]
        values = place + row * width + (width - size if left else 0)
        for i in range(size):
            values[i] = source[i] != 0 if Cell is uint8_t else source[i]


def pad_rows(
    const int32_t[:, ::1] table not None,
    const int64_t[::1] offsets not None,
    const int64_t[::1] rows not None,
    tuple fills not None,
    Py_ssize_t multiple,
    bint left=False,
):
    """Pad the spans of `rows` into one array for each line of `table`: bool if its fill is a bool, or int64."""
    cdef Py_ssize_t line, row, i, longest = 0, count = rows.shape[0]
    cdef vector[int64_t] starts, sizes
    for row in range(count):
        i = rows[row]
        if not 0 <= i < offsets.shape[0] - 1 or not 0 <= offsets[i] <= offsets[i + 1] <= table.shape[1]:
            raise IndexError(f"there is no row {i}")
        starts.push_back(offsets[i])
        sizes.push_back(offsets[i + 1] - offsets[i])
        longest = max(longest, sizes.back())
    if len(fills) > table.shape[0]:
        raise ValueError("there are more fills than lines")
    longest = round_up(longest, multiple)
    cdef list arrays = [empty((count, longest), BOOL if type(fill) is bool else INT64) for fill in fills]
    cdef Py_buffer view
    for line in range(len(fills) if longest else 0):
        value = <int64_t>fills[line]
        PyObject_GetBuffer(arrays[line], &view, PyBUF_WRITABLE)
        if type(fills[line]) is bool:
            fill_rows[uint8_t](<uint8_t*>view.buf, longest, &table[line, 0], starts, sizes, value, left)
        else:
            fill_rows[int64_t](<int64_t*>view.buf, longest, &table[line, 0], starts, sizes, value, left)
        PyBuffer_Release(&view)
    return arrays


def windows_of(
    const int64_t[::1] offsets not None, const int64_t[::1] rows not None, int64_t[:, ::1] word_rows not None
):
    """Return the windows of these sentences, end to end, and make `word_rows` count among them all."""
    cdef Py_ssize_t row, i, column
    cdef vector[int64_t] windows
    if word_rows.shape[0] != rows.shape[0]:
        raise ValueError("word_rows must have a row for each sentence")
    for row in range(rows.shape[0]):
        if not 0 <= rows[row] < offsets.shape[0] - 1:
            raise IndexError(f"there is no row {rows[row]}")
        i = windows.size()
        for column in range(word_rows.shape[1]):
            word_rows[row, column] += i
        for i in range(offsets[rows[row]], offsets[rows[row] + 1]):
            windows.push_back(i)
    found = empty(windows.size(), INT64)
    cdef int64_t[::1] out = found
    for i in range(out.shape[0]):
        out[i] = windows[i]
    return found


cdef int64_t share(int64_t* lengths, Py_ssize_t count, int64_t budget) noexcept:
    """Cut `lengths` to the budget, by raising a common cap until the budget is spent. Return their sum."""
    cdef int64_t level = 0, spare, longer
    cdef Py_ssize_t i
    while True:
        spare, longer = budget, 0
        for i in range(count):
            spare -= min(lengths[i], level)
            longer += lengths[i] > level
        if not longer:
            return budget - spare
        if spare < longer:
            break
        level += spare // longer
    for i in range(count):
        if lengths[i] > level:
            lengths[i] = level + (spare > 0)
            spare -= 1
    return budget


def shared_lengths(vector[int64_t] lengths, int64_t budget):
    """Keep the short lengths, and share the rest of the budget evenly. Earlier lengths get the remainder."""
    share(lengths.data(), lengths.size(), max(budget, 0))
    return lengths


def pack_pairs(
    list items not None, layouts, int64_t max_length, Py_ssize_t multiple, tuple fills, bint left, bint cut_left
):
    """Return [4, B, S]: the ids, types, attention mask and p_mask of items that are lists of lists of ids.

    `layouts[n]` has an (id, type, mask) for each slot of an item with n segments. A segment's id is None.
    `left` puts the padding on the left, and with `cut_left` a segment that is cut keeps its end.
    """
    cdef vector[int64_t] lengths, totals
    cdef Py_ssize_t row, i, at, first, skip = 0, width = 0, number = 0
    cdef list segments, ids
    cdef int64_t specials
    for segments in items:
        first, specials = lengths.size(), len(<list?>layouts[len(segments)]) - len(segments)
        for ids in segments:
            lengths.push_back(len(ids))
        if not 0 <= specials <= max_length:
            raise ValueError(f"max_length is {max_length}, but an item's separators alone take {specials}")
        totals.push_back(specials + share(lengths.data() + first, len(segments), max_length - specials))
        width = max(width, totals.back())
    width = round_up(width, multiple)
    packed = empty((4, len(items), width), INT64)
    cdef int64_t[:, :, ::1] out = packed
    cdef int64_t[4] pad = fills
    cdef int64_t kind, mask, size, line
    cdef int64_t* place
    for row in range(<Py_ssize_t>totals.size()):
        at = width - totals[row] if left else 0
        for line in range(4):
            place = &out[line, row, 0 if left else totals[row]]
            for i in range(width - totals[row]):
                place[i] = pad[line]
        segments = items[row]
        remaining = iter(segments)
        for id, kind, mask in layouts[len(segments)]:
            size = 1
            if id is None:
                ids, size = next(remaining), lengths.at(number)
                skip = max(len(ids) - size, 0) if cut_left else 0
                number += 1
            if at + size > width:
                raise ValueError("a layout does not fit its item")
            place = &out[0, row, at]
            if id is not None:
                place[0] = id
            for i in range(size if id is None else 0):
                if skip + i >= len(ids) or type(ids[skip + i]) is not int:
                    raise TypeError(f"item {row} has a token that is not an integer id")
                place[i] = ids[skip + i]
            for i in range(at, at + size):
                out[1, row, i], out[2, row, i], out[3, row, i] = kind, 1, mask
            at += size
    return packed
