"""Allocates a batch's arrays, and has the native decoder fill them without the GIL."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libcpp.atomic cimport atomic
from libcpp.memory cimport unique_ptr
from libcpp.string cimport string
from libcpp.vector cimport vector

from torchkg_data._runtime._thread_pool cimport Parallel, parallel
from torchkg_data.tfrecord._framing cimport Bytes, Pieces, Window
from torchkg_data.tfrecord.reading._messages cimport Message, Messages
from torchkg_data.tfrecord.reading._numbering cimport Numberer, Numbering
from torchkg_data.tfrecord.reading._strings cimport Strings

import numpy as np
import torch

from torchkg_data._runtime._thread_pool import cpu_path
from torchkg_data.tfrecord.ragged import FeatureList, Ragged
from torchkg_data.tfrecord.reading.faults import RecordFaults


cdef extern from *:
    """
    #include <system_error>

    static void raise_native_error() {
        try {
            throw;
        } catch (const std::system_error& error) {
            errno = error.code().value();
            PyErr_SetFromErrno(PyExc_OSError);
        } catch (const std::bad_alloc&) {
            PyErr_NoMemory();
        }
    }
    """
    void raise_native_error()


cdef extern from "tfrecord/decoder.hpp" namespace "tkd" nogil:
    const int kBytes, kFloat, kInt64
    const uint32_t kTaskRows "tkd::RecordSource::kTaskRows"

    cdef cppclass FeatureSpec:
        string name
        int kind
        bint sequence, pad
        int64_t length
        const void* defaults
        Numberer numberer
        bint fixed_size()

    ctypedef struct Target:
        void* values
        int64_t* value_offsets
        int64_t* step_offsets
        int64_t* step_values
        int64_t* ids

    ctypedef struct Finding:
        int fault
        int32_t feature
        int64_t found

    cdef cppclass RecordSource:
        void read_from(int, uint64_t, uint64_t) except +
        void copy_records() except +

    cdef cppclass FeatureTable:
        FeatureTable(vector[FeatureSpec]) except +

    cdef cppclass BatchDecoder:
        BatchDecoder(const FeatureTable*, const Pieces&, const int64_t*, uint32_t, int, Parallel, uint32_t) except +
        RecordSource source
        void start()
        bint first_pass() except +raise_native_error
        void second_pass() except +
        Message* messages
        vector[Message] records
        vector[Finding] findings
        vector[Target] targets
        vector[atomic[int64_t]] cuts


cdef extern from "tfrecord/list_decoding.hpp" namespace "tkd" nogil:
    uint32_t lists_in_a_task(uint64_t)
    void attach_parts(BatchDecoder*, BatchDecoder*, BatchDecoder*, uint32_t, int64_t*) except +


cdef object empty = np.empty
cdef object from_numpy = torch.from_numpy
cdef object INT64 = np.dtype(np.int64)
cdef Window EMPTY_WINDOW = Window([])
cdef tuple DTYPES = (None, np.dtype((np.void, sizeof(Bytes))), np.dtype(np.float32), INT64)


cdef void* address(array) except? NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    PyBuffer_Release(&view)
    return view.buf


cdef object rebased(offsets, Py_ssize_t* first, Py_ssize_t* end):
    """Return a tensor of some rows' offsets, counted from 0, and replace the rows' range by that of their values."""
    cdef Py_ssize_t i, count = end[0] - first[0]
    cdef const int64_t* old = <const int64_t*>address(offsets) + first[0]
    part = empty(count + 1, INT64)
    cdef int64_t* counted = <int64_t*>address(part)
    first[0], end[0] = old[0], old[count]
    for i in range(count + 1):
        counted[i] = old[i] - old[0]
    return from_numpy(part)


cdef int raise_faults(BatchDecoder* batch) except -1:
    raise RecordFaults([
        (row, batch.findings[row].fault, batch.findings[row].feature, batch.findings[row].found)
        for row in range(batch.findings.size())
        if batch.findings[row].fault
    ])


cdef class Decoder:
    """Each feature is (name, kind, is a sequence, shape or None, defaults or None, pad).

    Each feature also has a converter, which is a Numbering or a function that makes a column of its Strings. If
    `features` is None, a batch holds the raw records.
    """

    cdef unique_ptr[FeatureTable] table
    cdef vector[FeatureSpec] specs
    cdef list names, shapes, borrowed, converters
    cdef int cpu_path

    def __cinit__(self, features, converters=()):
        cdef FeatureSpec spec
        self.names, self.shapes, self.borrowed = [], [], []
        self.cpu_path, self.converters = cpu_path(), list(converters)
        if features is None:
            return
        for (name, kind, sequence, shape, defaults, pad), converter in zip(features, self.converters, strict=True):
            if kind not in (kBytes, kFloat, kInt64) or min(shape or [0]) < 0:
                raise ValueError(f"the feature {name!r} has a bad kind or shape")
            spec.name, spec.kind, spec.sequence, spec.pad = name.encode(), kind, sequence, pad
            spec.length = -1 if shape is None else np.prod(shape, dtype=object)
            spec.defaults = NULL if defaults is None else self.copy_defaults(defaults, kind, spec.length)
            numbered = kind == kBytes and isinstance(converter, Numbering)
            spec.numberer = (<Numbering>converter).native() if numbered else Numberer(NULL, NULL)
            self.specs.push_back(spec)
            self.names.append(name)
            self.shapes.append(tuple(shape or ()))
        self.table.reset(new FeatureTable(self.specs))

    cdef void* copy_defaults(self, defaults, int kind, int64_t length) except NULL:
        cdef Bytes* views
        cdef bytes text
        if len(defaults) != length:
            raise ValueError("there must be a default for each value")
        array = empty(length + 1, DTYPES[kind])
        self.borrowed += [array, tuple(defaults) if kind == kBytes else None]
        if kind == kBytes:
            views = <Bytes*>address(array)
            for i, text in enumerate(defaults):
                views[i].data, views[i].size = <const uint8_t*>text, len(text)
        else:
            array[:length] = defaults
        return address(array)

    def prepare(self, source, const int64_t[::1] offsets, uint32_t threads):
        """Return the job that decodes the records at `offsets` in a Window or a FileRange, or else Messages."""
        # Long tasks take fewer reads, but a small batch needs short ones to be shared evenly.
        is_small = offsets is not None and offsets.shape[0] < 16 * kTaskRows
        return self.job_for(source, offsets, threads, kTaskRows // 2 if is_small else kTaskRows)

    def prepare_lists(
        self, source, const int64_t[::1] offsets, uint32_t threads, Decoder context, Decoder examples, uint64_t size
    ):
        """Do the same for lists. The job also decodes each context and `size` examples, which `parts` returns."""
        if self.table or context is None or examples is None:
            raise ValueError("lists take a decoder of raw records, and a decoder for each kind of part")
        cdef Decoding job = self.job_for(source, offsets, threads, lists_in_a_task(min(size, 2**31)))
        if size >= 2**31 or size * job.rows >= 2**31:
            raise ValueError(f"a batch of {job.rows:,} lists of {size:,} examples is too large")
        cdef Decoding first = context.absent(job.rows, threads), second = examples.absent(size * job.rows, threads)
        lengths = empty(job.rows, INT64)
        job.held_parts, job.list_size = (lengths, first, second), size
        attach_parts(job.native.get(), first.native.get(), second.native.get(), size, <int64_t*>address(lengths))
        return job

    cdef Decoding absent(self, size_t count, uint32_t threads):
        cdef Messages messages = Messages()
        messages.views.resize(count)
        return self.job_for(messages, None, threads, kTaskRows)

    cdef Decoding job_for(self, source, const int64_t[::1] offsets, uint32_t threads, uint32_t task_rows):
        cdef Window window = source if isinstance(source, Window) else EMPTY_WINDOW
        cdef Messages messages = <Messages?>source if offsets is None else None
        cdef Py_ssize_t rows = offsets.shape[0] if messages is None else messages.views.size()
        if not (messages is None) <= rows < 2**31 or source is None:
            raise ValueError("the number of records is out of range")
        cdef const int64_t* first = &offsets[0] if messages is None else NULL
        cdef Decoding job = Decoding.__new__(Decoding)
        job.decoder, job.source, job.offsets, job.rows = self, source, offsets, rows
        job.native.reset(
            new BatchDecoder(self.table.get(), window.pieces, first, rows, self.cpu_path, parallel(threads), task_rows)
        )
        cdef BatchDecoder* batch = job.native.get()
        if messages is not None:
            batch.messages = messages.views.data()
        elif window is EMPTY_WINDOW:
            batch.source.read_from(source.file.fileno(), source.origin, source.end)
        elif window.mapped:
            batch.source.copy_records()
        job.arrays = [self.allocate(f, &batch.targets[f], rows) for f in range(self.specs.size())]
        return job

    cdef list allocate(self, size_t f, Target* target, Py_ssize_t rows):
        """Return a Target's four arrays, with None for any that is unused or has yet to be measured."""
        cdef list arrays = [None, None, None, None]
        if self.specs[f].fixed_size():
            arrays[0] = empty((rows,) + <tuple>self.shapes[f], DTYPES[self.specs[f].kind])
            target.values = address(arrays[0])
            return arrays
        arrays[1] = empty(rows + 1, INT64)
        target.value_offsets = <int64_t*>address(arrays[1])
        if self.specs[f].sequence:
            arrays[2] = empty(rows + 1, INT64)
            target.step_offsets = <int64_t*>address(arrays[2])
        return arrays

    cdef int allocate_measured(self, size_t f, Target* target, Py_ssize_t rows, list arrays) except -1:
        cdef FeatureSpec* spec = &self.specs[f]
        if spec.length >= 0:
            arrays[0] = empty((target.step_offsets[rows],) + <tuple>self.shapes[f], DTYPES[spec.kind])
        else:
            arrays[0] = empty(target.value_offsets[rows], DTYPES[spec.kind])
            if spec.sequence:
                arrays[3] = np.zeros(target.step_offsets[rows] + 1, INT64)
                target.step_values = <int64_t*>address(arrays[3])
        target.values = address(arrays[0])
        return 0

    cdef object finish(self, size_t f, list arrays, Py_ssize_t first, Py_ssize_t end, owner):
        """Return a feature's column for the rows from `first` to `end`."""
        cdef FeatureSpec* spec = &self.specs[f]
        if not spec.fixed_size():
            offsets = rebased(arrays[2 if spec.sequence else 1], &first, &end)
        if arrays[3] is not None:
            step_values = rebased(arrays[3], &first, &end)
        values = arrays[0][first:end]
        if spec.kind == kBytes and not spec.numberer.run:
            values = self.converters[f](Strings.of(<Bytes*>address(values), values.shape, values.size, owner))
        else:
            values = from_numpy(values)
        if spec.fixed_size():
            return values
        if not spec.sequence:
            return Ragged(values, offsets)
        if spec.length < 0:
            values = Ragged(values, step_values)
        return FeatureList(values, offsets)


@cython.internal
@cython.no_gc  # The garbage collector could free the arrays while the threads still write to them.
cdef class Decoding:
    """A batch that is being decoded."""

    cdef unique_ptr[BatchDecoder] native
    cdef Decoder decoder
    cdef object source
    cdef const int64_t[::1] offsets
    cdef Py_ssize_t rows
    cdef list arrays
    cdef tuple held_parts
    cdef readonly object list_size  # This is None unless the job decodes the parts of lists.
    cdef bint waited, complete

    def __dealloc__(self):
        self.native.reset()

    def start(self):
        with nogil:
            self.native.get().start()

    def wait(self):
        """Finish decoding, or raise RecordFaults with every bad record."""
        cdef BatchDecoder* batch = self.native.get()
        cdef bint sound
        if self.waited:
            raise RuntimeError("wait() may be called only once")
        self.waited = True
        with nogil:
            sound = batch.first_pass()
        if not sound:
            raise_faults(batch)
        for f in range(self.decoder.specs.size()):
            if not self.decoder.specs[f].fixed_size():
                self.decoder.allocate_measured(f, &batch.targets[f], self.rows, self.arrays[f])
            if self.decoder.specs[f].numberer.run:
                strings = self.arrays[f][0]
                self.arrays[f].append(strings)  # The ids take their place, but the second pass still uses them.
                self.arrays[f][0] = empty(strings.shape, INT64)
                batch.targets[f].ids = <int64_t*>address(self.arrays[f][0])
        with nogil:
            batch.second_pass()
        self.complete = True

    def cuts(self):
        """Return (feature, the length of one of its lists) for each feature that has lost values."""
        cdef BatchDecoder* batch = self.native.get()
        cdef size_t f
        return [(f, batch.cuts[f].load()) for f in range(batch.cuts.size()) if batch.cuts[f].load()]

    def longest_list(self):
        if not self.complete:
            raise RuntimeError("call wait() before longest_list()")
        return int((self.held_parts[0] if self.held_parts else self.messages().list_lengths()).max(initial=0))

    def parts(self):
        """Return the lists' lengths, and the jobs of their contexts and their examples. Call this once."""
        cdef Decoding part
        if not self.complete or self.held_parts is None:
            raise RuntimeError("parts() may be called once, after wait()")
        # The parts point into this job's records, so from now on they own this job.
        parts, self.held_parts = self.held_parts, None
        for part in parts[1:]:
            (<Messages>part.source).owner = self
        return parts

    def messages(self):
        """Return the raw records."""
        cdef Messages messages = Messages()
        if not self.complete:
            raise RuntimeError("call wait() before messages()")
        messages.views, messages.owner = self.native.get().records, self
        return messages

    def batch(self, Py_ssize_t first=0, Py_ssize_t end=2**31 - 1):
        """Return the batch of the rows from `first` to `end`."""
        cdef Decoder decoder = self.decoder
        cdef vector[Bytes] records
        cdef Py_ssize_t row
        if not self.complete:
            raise RuntimeError("call wait() before batch()")
        end = min(end, self.rows)
        if not 0 <= first <= end:
            raise IndexError("the rows are out of range")
        if not decoder.table:
            for row in range(first, end):
                records.push_back(self.native.get().records[row].bytes)
            return {"record": Strings.of(records.data(), (end - first,), end - first, self).objects()}
        return {
            decoder.names[f]: decoder.finish(f, self.arrays[f], first, end, self) for f in range(decoder.specs.size())
        }
