"""Samples a subgraph from adjacency lists or from timelines, without the GIL."""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libcpp cimport bool as cpp_bool

from torchkg_data._runtime._thread_pool cimport Parallel, parallel
from torchkg_data.kg.index._adjacency cimport Adjacency, ListBounds, Timeline, native_lists, native_timeline

import numpy as np

from torchkg_data._runtime._thread_pool import cpu_path


cdef extern from "kg/subgraphs/subgraph_sampler.hpp" namespace "tkd" nogil:
    cdef cppclass MessageGraph:
        uint32_t entities, relations, list_count, since, until
        cpp_bool inverses, is_past
        Adjacency by_head, by_tail
        Timeline timelines[4]
        const ListBounds& lists(uint32_t)

    cdef cppclass NativeSampler "tkd::SubgraphSampler":
        void begin(const MessageGraph&, const int64_t*, uint64_t, uint64_t, uint64_t, uint64_t) except +
        void hide(const int64_t*, const int64_t*, uint64_t, bint, Parallel) except +
        void expand(uint64_t, int, Parallel) except +
        uint64_t most_nodes()
        uint64_t edges()
        uint64_t store(int64_t*, int64_t*, int, Parallel) except +


cdef MessageGraph native_graph(given) except *:
    cdef MessageGraph graph
    cdef uint32_t at
    graph.entities, graph.relations, graph.inverses = given.entities, given.relations, given.inverses
    graph.is_past, graph.list_count = given.during is not None, len(given.lists)
    if graph.list_count != 2 and not (graph.is_past and graph.list_count in (0, 4)):
        raise ValueError("the lists must come in pairs")
    if graph.is_past:
        graph.since, graph.until = given.during
        for at in range(graph.list_count):
            graph.timelines[at] = native_timeline(given.lists[at])
    else:
        graph.by_tail, graph.by_head = native_lists(given.lists[0]), native_lists(given.lists[1])
    for at in range(graph.list_count):
        if graph.lists(at).entities != graph.entities:
            raise ValueError("the lists are those of another graph")
    return graph


cdef class SubgraphSampler:
    """Keeps its working memory from one subgraph to the next, so only one thread may use it at a time."""

    cdef NativeSampler native
    cdef bint busy

    def sample(
        self, message_graph, const int64_t[::1] seeds not None, fanouts, key, const int64_t[:, ::1] hidden,
        const int64_t[::1] times, bint whole_pairs, uint32_t threads, allocator,
    ):
        """Return the arrays of `KnowledgeGraph.subgraph`. `key` is a seed, an epoch and a position in that epoch.

        `hidden` holds the facts that subgraphs/hiding.hpp describes. `allocator` stands in for `np.empty`.
        """
        cdef MessageGraph graph = native_graph(message_graph)
        cdef Py_ssize_t rows = 0 if hidden is None else hidden.shape[0]
        cdef uint64_t fanout, seed, epoch, position
        cdef int path = cpu_path()
        if rows and (hidden.shape[1] != 3 + graph.is_past or (times is not None and times.shape[0] != rows)):
            raise ValueError("the hidden facts must be [N, 3] with any times [N], or [N, 4] in a past")
        cdef const int64_t* first_seed = NULL
        cdef const int64_t* facts = NULL
        cdef const int64_t* when = NULL
        if seeds.shape[0]:
            first_seed = &seeds[0]
        if rows:
            facts = &hidden[0, 0]
        if rows and times is not None:
            when = &times[0]
        seed, epoch, position = key
        if self.busy:
            raise ValueError("another thread is using this sampler")
        self.busy = True
        try:
            with nogil:
                self.native.begin(graph, first_seed, seeds.shape[0], seed, epoch, position)
                self.native.hide(facts, when, rows, whole_pairs, parallel(threads))
            for given in fanouts:
                fanout = <uint64_t><int64_t>given  # This turns -1 into the largest number.
                with nogil:
                    self.native.expand(fanout, path, parallel(threads))
            return self.stored(graph.is_past, path, threads, allocator)
        finally:
            self.busy = False

    cdef dict stored(self, bint is_past, int path, uint32_t threads, allocator):
        cdef Py_ssize_t nodes = self.native.most_nodes(), edges = self.native.edges(), end = (4 + is_past) * edges
        # The size is rounded up, so that the allocator can reuse the block of an earlier batch.
        cdef Py_ssize_t size = end + nodes + 1, step = 1 << max(0, int(size).bit_length() - 5)
        memory = allocator((size + step - 1) // step * step, np.dtype(np.int64))
        cdef int64_t[::1] view = memory
        if view.shape[0] < size:
            raise ValueError("the allocator has returned too little")
        cdef int64_t* out = &view[0]
        with nogil:
            nodes = self.native.store(out + end, out, path, parallel(threads))
        arrays = {
            "entity_ids": memory[end : end + nodes],
            "edge_index": memory[: 2 * edges].reshape(2, edges),
            "edge_type": memory[2 * edges : 3 * edges],
            "edge_ids": memory[3 * edges : 4 * edges],
        }
        if is_past:
            arrays["edge_times"] = memory[4 * edges : end]
        return arrays
