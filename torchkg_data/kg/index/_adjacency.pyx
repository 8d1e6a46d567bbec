"""Builds and searches the lists of kg/index/adjacency.py. An id out of range raises an IndexError."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from torchkg_data._runtime._thread_pool cimport Parallel, parallel

import numpy as np


cdef extern from "kg/index/adjacency_builder.hpp" namespace "tkd" nogil:
    void native_place "tkd::place_edges"(
        const uint32_t*, uint32_t, uint32_t, uint32_t, uint32_t*, uint32_t, Edge*, uint32_t, Parallel
    ) except +
    void native_sort "tkd::sort_lists"(const Adjacency&, Edge*, uint32_t, uint32_t, Parallel) except +
    void native_date "tkd::date_lists"(const Adjacency&, DatedEdge*, uint32_t, uint32_t, Parallel) except +
    void native_list "tkd::list_by_relation"(const Timeline&, uint32_t*, uint32_t, uint32_t, Parallel) except +


cdef extern from "kg/index/history.hpp" namespace "tkd" nogil:
    ctypedef struct HistoryQueries:
        const int64_t* entities
        const int64_t* relations
        const int64_t* before
        uint64_t size, last
        uint32_t since, until

    cdef cppclass History:
        uint64_t find(const vector[Timeline]&, const HistoryQueries&, Parallel) except +
        void store(int64_t*, Parallel) except +


cdef extern from "kg/index/lookups.hpp" namespace "tkd" nogil:
    cdef cppclass Answers:
        vector[uint32_t] entities
        vector[uint64_t] ends

    void find_facts[Id](
        const vector[Adjacency]&, uint32_t, const Id*, const int64_t*, uint64_t, uint8_t*, Parallel
    ) except +
    Answers find_answers(
        const vector[Adjacency]&, const int64_t*, const int64_t*, const int64_t*, const int64_t*, uint64_t
    ) except +
    vector[uint32_t] find_rows_between(
        const Adjacency&, const Adjacency&, const int64_t*, const int64_t*, uint64_t
    ) except +


cdef void set_bounds(ListBounds& native, lists, Py_ssize_t size) except *:
    cdef const uint32_t[::1] offsets = lists.offsets, owners = lists.owners
    if not 1 < offsets.shape[0] <= 2**31 or not 0 < size < 2**32:
        raise ValueError("the adjacency lists have the wrong shape")
    cdef uint32_t count = offsets.shape[0] - 1
    native.offsets, native.entities, native.size = &offsets[0], count, size
    if owners is not None:
        if owners.shape[0] != offsets.shape[0] or not 0 < owners[count] <= 0x7FFFFFFF:
            raise ValueError("the owners do not fit the adjacency lists")
        native.entities, native.owners, native.owner_count = owners[count], &owners[0], count


cdef Adjacency native_lists(lists) except *:
    cdef const uint32_t[:, ::1] edges = lists.edges
    cdef Adjacency native
    set_bounds(native, lists, edges.shape[0] * (edges.shape[1] == 3))
    native.edges, native.times = <const Edge*>&edges[0, 0], values_of(lists.times, edges.shape[0])
    if lists.during is not None:
        native.since, native.until = lists.during
    return native


cdef Timeline native_timeline(lists) except *:
    cdef const uint32_t[:, ::1] edges = lists.edges
    cdef const uint32_t[::1] by_relation = lists.by_relation
    cdef Timeline native
    set_bounds(native, lists, edges.shape[0] * (edges.shape[1] == 4 and by_relation.shape[0] == edges.shape[0]))
    native.edges, native.by_relation = <const DatedEdge*>&edges[0, 0], &by_relation[0]
    return native


cdef vector[Adjacency] each_native(list splits, bint needs_times) except *:
    cdef vector[Adjacency] found
    for lists in splits:
        found.push_back(native_lists(lists))
        if needs_times and not found.back().times:
            raise ValueError("the adjacency lists have no times")
    return found


cdef const int64_t* values_of(const int64_t[::1] values, Py_ssize_t size) except? NULL:
    if values is not None and values.shape[0] != size:
        raise ValueError("the arrays differ in length")
    if values is None or not size:
        return NULL
    return &values[0]


def place_edges(
    const int32_t[:, ::1] triples not None, uint32_t first, uint32_t end, uint32_t owner,
    uint32_t[::1] ends not None, uint32_t[:, ::1] edges not None, uint32_t threads,
):
    """Append some rows to the lists of the entities in column `owner`, and move those lists' `ends`."""
    if not first < end <= triples.shape[0] == edges.shape[0] < 2**32 or not triples.shape[1] == edges.shape[1] == 3:
        raise ValueError("the rows do not fit the triples and the edges")
    if owner not in (0, 2) or not 0 < ends.shape[0] < 2**31:
        raise ValueError("the owner must be the head or the tail, and there must be 1 to 2**31 - 1 lists")
    cdef const uint32_t* ids = <const uint32_t*>&triples[0, 0]
    with nogil:
        native_place(
            ids, first, end, owner, &ends[0], ends.shape[0], <Edge*>&edges[0, 0], edges.shape[0], parallel(threads)
        )


def sort_lists(lists, uint32_t first, uint32_t end, uint32_t threads):
    """Sort the lists of the entities `first` to `end - 1`."""
    cdef Adjacency native = native_lists(lists)
    cdef uint32_t[:, ::1] edges = lists.edges
    if native.owners or not first <= end <= native.entities:
        raise ValueError("there are no such entities")
    with nogil:
        native_sort(native, <Edge*>&edges[0, 0], first, end, parallel(threads))


def date_lists(lists, uint32_t[:, ::1] edges not None, uint32_t first, uint32_t end, uint32_t threads):
    """Fill the timelines of the entities `first` to `end - 1` from their lists, which need not be sorted."""
    cdef Adjacency native = native_lists(lists)
    if native.owners or not first <= end <= native.entities:
        raise ValueError("there are no such entities")
    if not native.times or edges.shape[0] != native.size or edges.shape[1] != 4:
        raise ValueError("the timelines do not fit the lists")
    with nogil:
        native_date(native, <DatedEdge*>&edges[0, 0], first, end, parallel(threads))


def list_by_relation(timeline, uint32_t first, uint32_t end, uint32_t threads):
    """Fill `by_relation` for the entities `first` to `end - 1`."""
    cdef Timeline native = native_timeline(timeline)
    cdef uint32_t[::1] by_relation = timeline.by_relation
    if native.owners or not first <= end <= native.entities:
        raise ValueError("there are no such entities")
    with nogil:
        native_list(native, &by_relation[0], first, end, parallel(threads))


def history(list timelines, entities not None, relations, before not None, during, uint64_t last, uint32_t threads):
    """Return [4, M]: (i, relation, answer, time) for the `last` latest facts of query i, within `during`."""
    cdef Py_ssize_t size = len(entities)
    cdef vector[Timeline] parts
    for lists in timelines:
        parts.push_back(native_timeline(lists))
    cdef HistoryQueries queries = HistoryQueries(
        values_of(entities, size), values_of(relations, size), values_of(before, size), size, last, during[0], during[1]
    )
    cdef History native
    cdef uint64_t count
    with nogil:
        count = native.find(parts, queries, parallel(threads))
    facts = np.empty((4, count), np.int64)
    cdef int64_t[:, ::1] out = facts
    if count:
        with nogil:
            native.store(&out[0, 0], parallel(threads))
    return facts


def contains(list by_head, uint32_t relations, triples, times, uint32_t threads):
    """Say whether each of the int32 or int64 `triples` is in any of the lists."""
    cdef const int32_t[:, ::1] narrow = triples if triples.dtype == np.int32 else None
    cdef const int64_t[:, ::1] wide = triples if narrow is None else None
    cdef Py_ssize_t size = len(triples)
    if triples.shape[1] != 3:
        raise ValueError("triples must have the shape [N, 3]")
    cdef vector[Adjacency] lists = each_native(by_head, times is not None)
    cdef const int64_t* when = values_of(times, size)
    found = np.zeros(size, np.uint8)
    cdef uint8_t[::1] out = found
    if size and narrow is None:
        with nogil:
            find_facts[int64_t](lists, relations, &wide[0, 0], when, size, &out[0], parallel(threads))
    elif size:
        with nogil:
            find_facts[int32_t](lists, relations, &narrow[0, 0], when, size, &out[0], parallel(threads))
    return found.view(bool)


def answers(list splits, entities not None, relations not None, times, without):
    """Return [2, M]: (i, answer) for each distinct answer of query i, except `without[i]`."""
    cdef Py_ssize_t query, size = len(entities)
    cdef vector[Adjacency] lists = each_native(splits, times is not None)
    cdef const int64_t* given = values_of(entities, size)
    cdef const int64_t* kinds = values_of(relations, size)
    cdef const int64_t* when = values_of(times, size)
    cdef const int64_t* unwanted = values_of(without, size)
    cdef Answers found
    with nogil:
        found = find_answers(lists, given, kinds, when, unwanted, size)
    pairs = np.empty((2, found.entities.size()), np.int64)
    cdef int64_t[:, ::1] out = pairs
    cdef uint64_t at, start = 0
    with nogil:
        for query in range(size):
            for at in range(start, found.ends[query]):
                out[0, at], out[1, at] = query, found.entities[at]
            start = found.ends[query]
    return pairs


def rows_between(by_head, by_tail, heads not None, tails not None):
    """Return, in ascending order, the rows of the facts that join any of the pairs, in either direction."""
    cdef Adjacency outgoing = native_lists(by_head), incoming = native_lists(by_tail)
    cdef Py_ssize_t size = len(heads)
    cdef const int64_t* first = values_of(heads, size)
    cdef const int64_t* second = values_of(tails, size)
    cdef vector[uint32_t] found
    if outgoing.entities != incoming.entities:
        raise ValueError("the lists are those of two graphs")
    with nogil:
        found = find_rows_between(outgoing, incoming, first, second, size)
    rows = np.empty(found.size(), np.int64)
    cdef int64_t[::1] out = rows
    cdef size_t at
    for at in range(found.size()):
        out[at] = found[at]
    return rows
