from libc.stdint cimport int64_t, uint32_t


cdef extern from "kg/index/adjacency.hpp" namespace "tkd" nogil:
    ctypedef struct Edge:
        pass

    ctypedef struct Adjacency:
        const uint32_t* offsets
        const Edge* edges
        const int64_t* times
        uint32_t entities, size
        const uint32_t* owners
        uint32_t owner_count


# The result points into the arrays of `lists`, which the caller must keep alive.
cdef Adjacency native_lists(lists) except *
