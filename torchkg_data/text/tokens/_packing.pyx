"""Joins segments into sequences of tokens, and pads those into the arrays of a batch."""

from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.long cimport PyLong_CheckExact
from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libcpp.algorithm cimport fill_n
from libcpp.vector cimport vector

import operator

import numpy as np


ctypedef fused Cell:
    int64_t
    uint8_t

ctypedef fused Stored:
    uint8_t
    uint16_t
    int32_t
    int64_t

ctypedef const int32_t* ConstTokens

cdef object empty = np.empty
cdef object INT32 = np.dtype(np.int32)
cdef object INT64 = np.dtype(np.int64)
cdef object BOOL = np.dtype(bool)


cpdef Py_ssize_t round_up(Py_ssize_t size, Py_ssize_t multiple) except -1:
    if multiple < 1:
        raise ValueError("the multiple must be positive")
    return (size + multiple - 1) // multiple * multiple


cdef void fill_rows(
    Cell* place, Py_ssize_t width, const Stored* line, vector[int64_t]& starts, vector[int64_t]& sizes, Cell fill,
    bint left,
) noexcept:
    cdef Py_ssize_t i, size, row, rows = sizes.size()
    cdef Cell* values
    cdef bint is_narrow = width < 128  # One long loop is then faster than a short one for each row's padding.
    if is_narrow:
        fill_n(place, rows * width, fill)
    for row in range(rows):
        source, size = line + starts[row], sizes[row]
        if not is_narrow:
            fill_n(place + row * width + (0 if left else size), width - size, fill)
        values = place + row * width + (width - size if left else 0)
        for i in range(size):
            values[i] = source[i] != 0 if Cell is uint8_t else source[i]


def pad_rows(
    table not None,
    const int64_t[::1] offsets not None,
    const int64_t[::1] rows not None,
    tuple fills not None,
    Py_ssize_t multiple,
    bint left=False,
):
    """Pad the spans of `rows` into one array for each line of `table`: bool if its fill is a bool, or int64."""
    # Cython's own choice of a fused type would take longer than a small batch.
    cdef int size = table.itemsize
    if size == 8:
        return padded[int64_t](table, offsets, rows, fills, multiple, left)
    if size == 2:
        return padded[uint16_t](table, offsets, rows, fills, multiple, left)
    if size == 1:
        return padded[uint8_t](table, offsets, rows, fills, multiple, left)
    return padded[int32_t](table, offsets, rows, fills, multiple, left)


cdef list padded(
    const Stored[:, ::1] table, const int64_t[::1] offsets, const int64_t[::1] rows, tuple fills, Py_ssize_t multiple,
    bint left,
):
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
    for line in range(len(fills) if longest else 0):
        value, place = <int64_t>fills[line], address_of(arrays[line])
        if type(fills[line]) is bool:
            fill_rows[uint8_t, Stored](<uint8_t*>place, longest, &table[line, 0], starts, sizes, value, left)
        else:
            fill_rows[int64_t, Stored](<int64_t*>place, longest, &table[line, 0], starts, sizes, value, left)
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


def gather_segments(
    list segments not None, list slots not None, int64_t max_length, bint cut_left, tuple fills not None, bint pad_left
):
    """Join one stored text of each segment for each row, as `join_segments` does, and pad the rows.

    A segment is its flat tokens, their offsets, and each row's text. A slot is an (id, type), and a segment's id is
    None. Return [lines, rows, width]: the ids, the attention mask and, if there is a third fill, the types.
    """
    cdef Py_ssize_t part, row, i, slot, parts = len(segments), count = len(segments[0][2]), lines = len(fills)
    cdef const int32_t[::1] tokens
    cdef const int64_t[::1] offsets, texts
    cdef vector[ConstTokens] starts = vector[ConstTokens](count * parts)
    cdef vector[int64_t] wholes = vector[int64_t](count * parts), totals, ids, types
    cdef vector[uint8_t] is_text
    for id, kind in slots:
        is_text.push_back(id is None)
        ids.push_back(<int64_t>(0 if id is None else id))
        types.push_back(kind)
    cdef int64_t specials = len(slots) - parts, width = 0, size, at
    if [id for id, _ in slots].count(None) != parts or specials > max_length or lines not in (2, 3):
        raise ValueError("the layout does not fit the segments")
    for part in range(parts):
        tokens, offsets, texts = segments[part]
        if texts.shape[0] != count or not tokens.shape[0]:
            raise ValueError("each segment needs tokens, and a text for each row")
        for row in range(count):
            i = texts[row]
            if not 0 <= i < offsets.shape[0] - 1 or not 0 <= offsets[i] <= offsets[i + 1] <= tokens.shape[0]:
                raise IndexError(f"there is no text {i}, among {offsets.shape[0] - 1:,}")
            starts[row * parts + part] = &tokens[0] + offsets[i]
            wholes[row * parts + part] = offsets[i + 1] - offsets[i]
    cdef vector[int64_t] kept = wholes
    for row in range(count):
        size = 0
        for part in range(parts):
            size += kept[row * parts + part]
        if size > max_length - specials:
            size = share(&kept[row * parts], parts, max_length - specials)
        totals.push_back(size + specials)
        width = max(width, totals.back())
    table = empty((lines, count, width), INT64)
    cdef int64_t* out = <int64_t*>address_of(table)
    cdef int64_t* place
    cdef const int32_t* source
    cdef int64_t[3] padding = [fills[0], fills[1], fills[lines - 1]]
    cdef Py_ssize_t line, plane = count * width
    for row in range(count):
        at, part = row * width + (width - totals[row] if pad_left else 0), row * parts
        for line in range(lines):
            fill_n(out + line * plane + row * width, width, padding[line])
        fill_n(out + plane + at, totals[row], 1)
        for slot in range(<Py_ssize_t>ids.size()):
            place, size = out + at, 1
            if is_text[slot]:
                size = kept[part]
                source = starts[part] + (wholes[part] - size if cut_left else 0)
                for i in range(size):
                    place[i] = source[i]
                part += 1
            else:
                place[0] = ids[slot]
            if lines == 3 and types[slot] != padding[2]:
                fill_n(place + 2 * plane, size, types[slot])
            at += size
    return table


def are_id_lists(list rows not None):
    """Say whether each row is a tuple or a list of segments, each of which is a list that begins with an int."""
    for row in rows:
        if type(row) is not tuple and type(row) is not list or len(row) == 0:
            return False
        for ids in row:
            if type(ids) is not list or len(<list>ids) and type((<list>ids)[0]) is not int:
                return False
    return True


def any_segment_has(list rows not None, bint at_end, id):
    """Say whether any row has a segment that begins with this id, or that ends with it."""
    for row in rows:
        for ids in row:
            if len(ids) and ids[len(ids) - 1 if at_end else 0] == id:
                return True
    return False


def join_segments(list rows not None, layouts, int64_t max_length, bint cut_left):
    """Cut each row's lists of ids evenly to `max_length`, and join them into a sequence.

    `layouts[n]` has an (id, type, mask) for each slot of a row with n segments. A segment's id is None. With
    `cut_left`, a segment that is cut keeps its end.

    Return the table [4, tokens] of the ids, types, attention mask and p_mask, the offsets of the sequences in it, and
    whether each sequence was cut. An empty sequence follows those of the rows.
    """
    cdef Py_ssize_t row, first, count = len(rows)
    cdef int64_t specials, whole, kept
    cdef vector[int64_t] lengths
    cdef list ids, slots = []
    offsets, truncated = empty(count + 2, INT64), empty(count + 1, BOOL)
    cdef int64_t* ends = <int64_t*>address_of(offsets)
    cdef uint8_t* is_cut = <uint8_t*>address_of(truncated)
    ends[0], rows = 0, rows[:]  # No code that runs meanwhile can change the copy.
    for row in range(count):
        segments, first, whole = rows[row], lengths.size(), 0
        slots.append(<list?>layouts[len(segments)])
        for ids in segments:
            lengths.push_back(len(ids))
            whole += lengths.back()
        specials = len(<list>slots[row]) - (<Py_ssize_t>lengths.size() - first)
        if not 0 <= specials <= max_length:
            raise ValueError("a layout does not fit its row")
        kept = share(lengths.data() + first, lengths.size() - first, max_length - specials)
        ends[row + 1], is_cut[row] = ends[row] + specials + kept, kept < whole
    ends[count + 1], is_cut[count] = ends[count], False
    try:
        table = empty((4, ends[count]), INT32)
        write_slots[int32_t](<int32_t*>address_of(table), ends[count], rows, slots, lengths, cut_left)
    except OverflowError:  # A vocabulary's ids fit in 32 bits, but hashed ids may not.
        table = empty((4, ends[count]), INT64)
        write_slots[int64_t](<int64_t*>address_of(table), ends[count], rows, slots, lengths, cut_left)
    return table, offsets, truncated


cdef int write_slots(
    Stored* table, Py_ssize_t total, list rows, list slots, vector[int64_t]& lengths, bint cut_left
) except -1:
    cdef Py_ssize_t row, size, skip, at = 0, number = 0
    cdef Stored kind, mask
    cdef list ids
    for row in range(len(slots)):
        remaining = iter(rows[row])
        for id, kind, mask in <list>slots[row]:
            size = lengths.at(number) if id is None else 1
            if at + size > total:
                raise ValueError("a layout does not fit its row")
            if id is None:
                ids, number = next(remaining), number + 1
                skip = len(ids) - size if cut_left else 0
                if not copy_ints(table + at, ids, skip, size):
                    # The list may hold NumPy's integers. Anything that is no integer raises here.
                    copy_ints(table + at, list(map(operator.index, ids[skip : skip + size])), 0, size)
                fill_n(table + total + at, size, kind)
                fill_n(table + 3 * total + at, size, mask)
            else:
                table[at], table[total + at], table[3 * total + at] = id, kind, mask
            at += size
    fill_n(table + 2 * total, total, 1)
    return 0


cdef inline bint copy_ints(Stored* place, list ids, Py_ssize_t first, Py_ssize_t size) except -1:
    """Return False at a value that is no plain int. Reading one could run code that changes the list."""
    cdef Py_ssize_t i
    if not 0 <= first <= len(ids) - size:
        raise RuntimeError("a list changed its size while it was packed")
    cdef PyObject** tokens = PySequence_Fast_ITEMS(ids) + first
    for i in range(size):
        if not PyLong_CheckExact(<object>tokens[i]):
            return False
        place[i] = <object>tokens[i]
    return True


cdef void* address_of(array) except? NULL:
    """Return the memory of a new array, which is valid for as long as the caller holds the array."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    cdef void* address = view.buf
    PyBuffer_Release(&view)
    return address
