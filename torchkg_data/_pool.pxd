from libc.stdint cimport uint32_t


cdef extern from "parallel.hpp" namespace "tkd" nogil:
    ctypedef struct Parallel:
        uint32_t threads


cdef Parallel parallel(uint32_t threads) noexcept nogil
