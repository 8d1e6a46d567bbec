from libc.stdint cimport uint32_t


cdef extern from "parallel.hpp" namespace "tkd" nogil:
    ctypedef void (*Task)(void*, uint32_t) noexcept nogil
    ctypedef void (*RunTasks)(Task, void*, uint32_t, uint32_t) noexcept nogil

    ctypedef struct Parallel:
        RunTasks run
        uint32_t threads


cdef Parallel parallel(uint32_t threads) noexcept nogil
