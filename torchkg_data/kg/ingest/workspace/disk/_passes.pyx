"""Passes over adjacency lists that lie in files. Each call does a part, so that Python can show progress."""

from libc.stdint cimport uint32_t, uint64_t

from torchkg_data.kg.index._adjacency cimport Adjacency, native_lists


cdef extern from "core/set_bits.hpp" namespace "tkd" nogil:
    uint32_t count_bits64(uint64_t)


cdef extern from "kg/index/from_lists.hpp" namespace "tkd" nogil:
    const uint32_t kMaxLinkShift

    ctypedef struct IndexSizes:
        uint64_t words[4]
        uint64_t grouped
        uint32_t largest_group

    ctypedef struct GroupWriter:
        uint32_t* words
        uint64_t capacity, used
        uint64_t* links
        uint64_t link_capacity, links_used
        uint32_t shift

    void native_measure "tkd::measure_groups"(
        const Adjacency&, uint32_t, uint32_t, uint32_t*, uint32_t, IndexSizes&
    ) except +
    void native_write "tkd::write_groups"(const Adjacency&, uint32_t, uint32_t, GroupWriter&) except +


def count_marks(uint64_t[:, ::1] marks not None):
    """Each row of `marks` has 64 bits. Set its second column to the number of set bits in the earlier rows."""
    cdef Py_ssize_t at
    cdef uint64_t total = 0
    if marks.shape[1] != 2:
        raise ValueError("the marks must have two columns")
    with nogil:
        for at in range(marks.shape[0]):
            marks[at, 1] = total
            total += count_bits64(marks[at, 0])


def close_gaps(uint32_t[:] rows not None, const uint64_t[:, ::1] marks not None):
    """Lower each row by the number of marked rows before it."""
    cdef Py_ssize_t at, word
    if marks.shape[1] != 2 or not marks.shape[0]:
        raise ValueError("the marks must have two columns")
    with nogil:
        for at in range(rows.shape[0]):
            word = min(rows[at] >> 6, marks.shape[0] - 1)
            rows[at] -= marks[word, 1] + count_bits64(marks[word, 0] & ((<uint64_t>1 << (rows[at] & 63)) - 1))


def measure_groups(lists, uint32_t first, uint32_t end, uint32_t[::1] queries not None):
    """Count some entities' queries by relation. Return their words by shift, their grouped rows and largest group."""
    cdef Adjacency native = native_lists(lists)
    cdef IndexSizes sizes = IndexSizes([0, 0, 0, 0], 0, 1)
    if not first <= end <= native.entities or not 0 < queries.shape[0] < 2**31:
        raise ValueError("there are no such entities, or no relations")
    with nogil:
        native_measure(native, first, end, &queries[0], queries.shape[0], sizes)
    return sizes.words, sizes.grouped, sizes.largest_group


def write_groups(
    lists, uint32_t first, uint32_t end, uint32_t shift, uint32_t[::1] words not None, uint64_t used,
    uint64_t[::1] links not None, uint64_t links_used,
):
    """Append some entities' groups to `words`, and their rows' links to `links`. Return the two new sizes."""
    cdef Adjacency native = native_lists(lists)
    if not first <= end <= native.entities or shift > kMaxLinkShift or not words.shape[0] or not links.shape[0]:
        raise ValueError("there are no such entities, or the shift or the arrays are wrong")
    cdef GroupWriter out = GroupWriter(&words[0], words.shape[0], used, &links[0], links.shape[0], links_used, shift)
    with nogil:
        native_write(native, first, end, out)
    return out.used, out.links_used
