from libc.stdint cimport int64_t, uint32_t


cdef extern from "kg/index/timeline.hpp" namespace "tkd" nogil:
    ctypedef struct Edge:
        pass

    ctypedef struct DatedEdge:
        pass

    cdef cppclass ListBounds:
        const uint32_t* offsets
        uint32_t entities, size
        const uint32_t* owners
        uint32_t owner_count

    cdef cppclass Adjacency(ListBounds):
        const Edge* edges
        const int64_t* times
        int64_t since, until

    cdef cppclass Timeline(ListBounds):
        const DatedEdge* edges
        const uint32_t* by_relation


# Each result points into the arrays of `lists`, which the caller must keep alive.
cdef Adjacency native_lists(lists) except *
cdef Timeline native_timeline(lists) except *
