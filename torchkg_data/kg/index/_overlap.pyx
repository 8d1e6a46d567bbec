"""Wraps the search for the facts that two lists share."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from torchkg_data._runtime._thread_pool cimport Parallel, parallel

ctypedef fused Id:
    int32_t
    int64_t


cdef extern from "kg/index/overlap.hpp" namespace "tkd" nogil:
    cdef cppclass FactList[T]:
        const T* triples
        const int64_t* times
        uint32_t rows

    void native_mark "tkd::mark_shared"[T](FactList[T], FactList[T], uint8_t*, Parallel) except +


cdef int fill(FactList[Id]& facts, const Id[:, ::1] triples, const int64_t[::1] times) except -1:
    if triples.shape[1] != 3 or not 0 < triples.shape[0] < <Py_ssize_t>0xFFFFFFFF:
        raise ValueError("triples must have the shape [N, 3], with N from 1 to 2**32 - 2")
    if times is not None and times.shape[0] != triples.shape[0]:
        raise ValueError("there must be a time for each triple")
    facts.triples, facts.rows = &triples[0, 0], <uint32_t>triples.shape[0]
    facts.times = NULL
    if times is not None:
        facts.times = &times[0]
    return 0


def mark_shared(
    const Id[:, ::1] triples not None,
    const int64_t[::1] times,
    const Id[:, ::1] others not None,
    const int64_t[::1] other_times,
    uint8_t[::1] marks not None,
    uint32_t threads,
):
    """Set the mark of each fact that is among the others."""
    cdef FactList[Id] first, second
    fill(first, triples, times)
    fill(second, others, other_times)
    if marks.shape[0] != triples.shape[0]:
        raise ValueError("there must be a mark for each triple")
    with nogil:
        native_mark(first, second, &marks[0], parallel(threads))
