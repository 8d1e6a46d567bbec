"""Wraps the sampling core: allocates a batch, and fills it without the GIL.

This module knows no strategy and no layout. Both are chosen by name from the tables in _native/kg.
"""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.list cimport PyList_GET_ITEM
from cpython.memoryview cimport PyMemoryView_GET_BUFFER
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uintptr_t
from libcpp cimport bool as cpp_bool
from libcpp.map cimport map
from libcpp.memory cimport unique_ptr
from libcpp.string cimport string
from libcpp.utility cimport move
from libcpp.vector cimport vector

from torchkg_data._runtime._thread_pool cimport Parallel, parallel

import numpy as np
import torch

from torchkg_data._runtime._thread_pool import cpu_path
from torchkg_data.errors import DataError


cdef extern from "Python.h":
    Py_ssize_t Py_REFCNT(PyObject*)


cdef extern from "kg/batch_filler.hpp" namespace "tkd" nogil:
    const int kHead, kTail, kEither
    vector[string] strategy_names "tkd::names_in(tkd::strategies)"
    vector[string] layout_names "tkd::names_in(tkd::layouts)"

    ctypedef struct SamplerSettings:
        string strategy, layout
        uint32_t triples, entities, relations, neg_ent, neg_rel, chunk_size
        cpp_bool bernoulli, filter_entities, filter_relations, compact, with_index
        uint64_t seed
        int order, cpu_path

    ctypedef struct Array "tkd::NamedArrays::Array":
        const void* data
        uint64_t bytes, element_size

    cdef cppclass NamedArrays:
        map[string, Array] by_name

    cdef cppclass OutputArray:
        const char* name
        int type
        uint32_t axes
        uint64_t shape[3]
        void* data

    cdef cppclass Batch:
        uint64_t negatives
        vector[OutputArray] arrays

    cdef cppclass NativeSampler "tkd::Sampler":
        NativeSampler(const SamplerSettings&, const NamedArrays&) except +
        Batch describe(uint64_t, uint64_t, uint32_t, int, const int64_t*, uint64_t, uint32_t) except +

    cdef cppclass BatchFiller:
        BatchFiller(const NativeSampler&, Batch, const uint32_t*, Parallel) except +
        uint64_t scratch_words()
        void use_scratch(uint64_t*)
        void start()
        void wait() except +
        uint64_t distinct_entities()

    cdef cppclass ParallelLoop:
        void start()
        void wait()

    ParallelLoop* fill_together(vector[BatchFiller*], Parallel) except +


cdef extern from "kg/listed.hpp" namespace "tkd" nogil:
    void native_listed "tkd::draw_listed"(
        uint64_t, uint64_t, const int32_t*, uint64_t, const int64_t*, const int64_t*, uint64_t, uint64_t, int64_t*
    ) except +


STRATEGIES = tuple([name.decode() for name in list(strategy_names)])
LAYOUTS = tuple([name.decode() for name in list(layout_names)])

cdef tuple ORDERS = ("in order", "shuffled", "with replacement")  # By Order.
cdef dict MODES = {"normal": kEither, "head_batch": kHead, "tail_batch": kTail}
cdef tuple DTYPES = (np.dtype(np.int64), np.dtype(np.float32), np.dtype(bool))  # By ArrayType.
cdef size_t[3] ELEMENT_SIZES = [8, 4, 1]
cdef size_t MAX_RECENT = 32, MAX_RECENT_WORDS = 1 << 23  # A sampler keeps up to 64 MB for later batches.
cdef object empty = np.empty, ndarray = np.ndarray, from_numpy = torch.from_numpy


class BatchTooLarge(MemoryError, ValueError):
    """The arguments ask for a batch that cannot be allocated."""


@cython.internal
@cython.no_gc  # The garbage collector could free the arrays before the threads have stopped.
cdef class Sampling:
    """A batch that is being made. This is a `Job` of loading/prefetching.py."""

    cdef unique_ptr[BatchFiller] filler
    cdef Sampler sampler
    cdef object chosen, given, scratch
    cdef dict batch

    def __dealloc__(self):
        self.filler.reset()

    def start(self):
        with nogil:
            self.filler.get().start()

    def wait(self):
        try:
            with nogil:
                self.filler.get().wait()
        except RuntimeError as error:
            raise DataError(str(error)) from None
        if self.scratch is not None:
            self.batch["entity_ids"] = self.batch["entity_ids"][:self.filler.get().distinct_entities()]
            self.scratch = None

    def arrays(self):
        """Finish the batch if need be, and return it as NumPy arrays."""
        self.wait()
        return self.batch

    def tensors(self):
        return {key: value if key == "mode" else from_numpy(value) for key, value in self.arrays().items()}


@cython.no_gc
cdef class Run:
    """Makes several batches in one job. `jobs` are pairs of a key and a Sampling that has one thread."""

    cdef unique_ptr[ParallelLoop] loop
    cdef readonly tuple jobs

    def __cinit__(self, jobs, uint32_t threads):
        cdef vector[BatchFiller*] fillers
        self.jobs = tuple([(key, job) for key, job in jobs])
        for _, job in self.jobs:
            if job is None:
                raise TypeError("each key needs a job")
            fillers.push_back((<Sampling?>job).filler.get())
        self.loop.reset(fill_together(fillers, parallel(threads)))

    def __dealloc__(self):
        self.loop.reset()

    def start(self):
        with nogil:
            self.loop.get().start()

    def wait(self):
        with nogil:
            self.loop.get().wait()


@cython.no_gc
cdef class Sampler:
    """Makes the batches of one graph. The keywords are the fields of SamplerSettings in kg/inputs.hpp."""

    cdef unique_ptr[NativeSampler] native
    cdef list views
    cdef list recent  # The latest allocations, newest last.
    cdef size_t recent_words

    def __cinit__(self, dict arrays not None, *, str strategy, str layout, str order, **settings):
        settings = {"compact": False, "with_index": False, **settings}
        settings.update(strategy=strategy.encode(), layout=layout.encode(), order=ORDERS.index(order))
        cdef SamplerSettings converted = dict(settings, cpu_path=cpu_path())
        cdef NamedArrays named
        self.recent = []
        self.views = [memoryview(array) for array in arrays.values()]
        for name, view in zip(arrays, self.views):
            if not view.c_contiguous:
                raise ValueError(f"the array {name} must be contiguous")
            named.by_name[name.encode()] = Array(PyMemoryView_GET_BUFFER(view).buf, view.nbytes, view.itemsize)
        self.native.reset(new NativeSampler(converted, named))

    def prepare(
        self, uint64_t epoch, uint64_t first, uint32_t rows, str mode, uint32_t threads,
        const uint32_t[::1] chosen=None, allocator=empty, const int64_t[:, ::1] given=None,
    ):
        """Allocate the batch at an epoch's positions `first` to `first + rows`, and return the job that fills it.

        If `chosen` is given, it holds the row in train of each positive. `allocator` stands in for `np.empty`.
        `given` is `Batch::given` of kg/layout.hpp.
        """
        cdef Sampling job = Sampling.__new__(Sampling)
        cdef const uint32_t* chosen_rows = NULL
        if chosen is not None and rows:
            if chosen.shape[0] != rows:
                raise ValueError("there must be a chosen triple for each row")
            job.chosen, chosen_rows = chosen, &chosen[0]
        cdef const int64_t* given_ids = NULL
        cdef uint64_t chunks = 0
        cdef uint32_t width = 0
        if given is not None:
            if not given.shape[0] or not 0 < given.shape[1] < 2**31:
                raise ValueError("a chunk needs from 1 to 2**31 - 1 candidates")
            job.given, given_ids, chunks, width = given, &given[0, 0], given.shape[0], given.shape[1]
        cdef Batch batch = self.native.get().describe(epoch, first, rows, MODES[mode], given_ids, chunks, width)
        cdef uint64_t negatives = batch.negatives
        try:
            if rows * (negatives + 1) >= <uint64_t>1 << 48:
                raise MemoryError  # The size in bytes could overflow.
            words = words_of(batch.arrays)
            memory = self.recycled(words) if allocator is empty else allocator(words, DTYPES[0])
            job.sampler, job.batch = self, placed(batch.arrays, memory)
            with nogil:
                job.filler.reset(new BatchFiller(self.native.get()[0], move(batch), chosen_rows, parallel(threads)))
            if job.filler.get().scratch_words():
                job.scratch = self.recycled(job.filler.get().scratch_words() + 8)
                job.filler.get().use_scratch(<uint64_t*>aligned(address_of(job.scratch)))
        except MemoryError:
            raise BatchTooLarge(
                f"a batch of {rows:,} positives with {negatives:,} negatives each is too large for the memory. "
                "neg_ent and neg_rel count the negatives of each positive: lower them, or lower batch_size"
            ) from None
        job.batch["mode"] = mode
        return job

    cdef object recycled(self, size_t words):
        """Return memory that nothing refers to any more, or else new memory.

        malloc gives freed batches back to the system, and their pages would then fault in again.
        """
        cdef Py_ssize_t k
        for k in reversed(range(len(self.recent))):
            if Py_REFCNT(PyList_GET_ITEM(self.recent, k)) == 1 and words <= <size_t>len(self.recent[k]) <= 2 * words:
                return self.recent[k]
        memory = empty(words, DTYPES[0])
        self.recent.append(memory)
        self.recent_words += words
        while <size_t>len(self.recent) > MAX_RECENT or self.recent_words > MAX_RECENT_WORDS:
            self.recent_words -= len(self.recent.pop(0))
        return memory


def draw_listed(
    uint64_t seed, uint64_t epoch, const int32_t[:, ::1] lists not None, const int64_t[::1] owners not None,
    const int64_t[::1] rows not None, Py_ssize_t count,
):
    """Return [rows, count]: distinct entries of the list `owners[i]` for each `rows[i]`, padded with -1."""
    cdef Py_ssize_t i, size = rows.shape[0]
    if owners.shape[0] != size or not (size and count > 0 and lists.shape[1]):
        raise ValueError("each row needs a list, and at least one draw")
    for i in range(size):
        if not 0 <= owners[i] < lists.shape[0]:
            raise IndexError(f"there is no list {owners[i]}")
    drawn = empty((size, count), DTYPES[0])
    cdef int64_t[:, ::1] out = drawn
    native_listed(seed, epoch, &lists[0, 0], lists.shape[1], &owners[0], &rows[0], size, count, &out[0, 0])
    return drawn


cdef char* address_of(memory) except NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(memory, &view, PyBUF_WRITABLE)
    cdef char* start = <char*>view.buf
    PyBuffer_Release(&view)
    return start


cdef size_t padded_bytes(const OutputArray& array) noexcept:
    cdef size_t axis, size = ELEMENT_SIZES[array.type]
    for axis in range(array.axes):
        size *= array.shape[axis]
    return (size + 63) // 64 * 64


cdef object shape_of(const OutputArray& array):
    if array.axes == 1:
        return array.shape[0]  # NumPy reads an int faster than a tuple.
    return (array.shape[0], array.shape[1], array.shape[2])[:array.axes]


cdef char* aligned(char* start) noexcept:
    return start + (-<uintptr_t>start & 63)


cdef size_t words_of(const vector[OutputArray]& arrays) noexcept:
    cdef size_t k, size = 64  # The spare bytes serve to align the first array.
    for k in range(arrays.size()):
        size += padded_bytes(arrays[k])
    return size // 8


cdef dict placed(vector[OutputArray]& arrays, memory):
    """Place the arrays in one allocation, each at the start of a cache line, and return them by name."""
    cdef char* start = address_of(memory)
    cdef size_t k, offset = aligned(start) - start
    batch = {}
    for k in range(arrays.size()):
        arrays[k].data = start + offset
        batch[arrays[k].name.decode()] = ndarray(shape_of(arrays[k]), DTYPES[arrays[k].type], memory, offset)
        offset += padded_bytes(arrays[k])
    return batch
