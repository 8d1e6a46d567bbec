"""Wraps the fused step: checks the shapes of its arrays, and runs it without the GIL."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memset
from libcpp cimport bool as cpp_bool
from libcpp.vector cimport vector

from torchkg_data._runtime._thread_pool cimport Parallel, parallel

import ctypes
import threading

import torch

from torchkg_data._runtime._thread_pool import cpu_path


ctypedef const int64_t* Ids


cdef extern from "embeddings/torch_threads.hpp" namespace "tkd" nogil:
    void use_torch_parallel_for(uintptr_t)
    Parallel on_torch_threads(Parallel)


cdef extern from "embeddings/step.hpp" namespace "tkd" nogil:
    enum ModelKind:
        kComplex, kDistMult, kTranslation, kGivenQueries

    ctypedef struct Matrix:
        float* data
        uint64_t rows, columns, stride

    ctypedef struct SharedBatch:
        const int64_t* positives
        const int64_t* negatives
        const uint8_t* is_true
        const float* log_q
        const float* weights
        uint32_t rows, chunk_size, candidates
        cpp_bool predicts_head

    ctypedef struct Objective:
        ModelKind model
        SharedBatch batch
        Matrix entities, relations, of_relations
        const float* prior
        float regularisation, scale
        cpp_bool with_gradients

    ctypedef struct Update:
        Matrix weights, sums
        float rate

    ctypedef struct Scoring:
        Matrix queries, entities, scores
        const float* bias

    cdef cppclass Stepper:
        double step(Objective, Update, Update, int, Parallel) except +
        double loss(Objective, Matrix, int, Parallel) except +
        void adagrad(Update, const vector[Matrix]&, const vector[Ids]&, int, Parallel) except +
        void score(const Scoring&, int, Parallel) except +


cdef dict MODELS = {"complex": kComplex, "distmult": kDistMult, "translation": kTranslation}
cdef object _local = threading.local()

use_torch_parallel_for(
    ctypes.cast(getattr(ctypes.CDLL(torch._C.__file__), "torch_parallel_for", None), ctypes.c_void_p).value or 0
)


cdef class _Workspace:
    cdef Stepper stepper


cdef Stepper* own_stepper() except NULL:
    """Each Python thread keeps its own scratch memory from call to call."""
    if not hasattr(_local, "workspace"):
        _local.workspace = _Workspace()
    return &(<_Workspace>_local.workspace).stepper


cdef Matrix matrix(const float[:, ::1] array, Py_ssize_t rows=-1, Py_ssize_t columns=-1) except *:
    if not (0 < array.shape[0] <= 2LL**32 - 1 and 0 < array.shape[1] <= 2**24):
        raise ValueError("a matrix is empty or too large")
    if rows not in (-1, array.shape[0]) or columns not in (-1, array.shape[1]):
        raise ValueError("the shapes of two matrices do not fit")
    return Matrix(<float*>&array[0, 0], array.shape[0], array.shape[1], array.shape[1])


cdef Update update_of(float[:, ::1] weights, float[:, ::1] sums, float rate) except *:
    cdef Update update
    memset(&update, 0, sizeof(update))
    update.weights, update.rate = matrix(weights), rate
    update.sums = matrix(sums, weights.shape[0], weights.shape[1])
    return update


cdef class Batch:
    """The arrays of a shared batch. `is_true` is viewed as bytes."""

    cdef SharedBatch native
    cdef tuple arrays

    def __cinit__(
        self, const int64_t[:, ::1] positives not None, const int64_t[:, ::1] negatives not None,
        const uint8_t[:, ::1] is_true not None, const float[:, ::1] log_q not None, const float[::1] weights,
        uint32_t chunk_size, bint predicts_head,
    ):
        cdef Py_ssize_t rows = positives.shape[0], width = negatives.shape[1]
        if not (
            0 < rows == is_true.shape[0] < 2**29 and positives.shape[1] == 3 and width == is_true.shape[1]
            and chunk_size and negatives.shape[0] == (rows - 1) // chunk_size + 1
            and (weights is None or weights.shape[0] == rows)
        ):
            raise ValueError("the shapes of the batch's tensors do not fit one another")
        self.native = SharedBatch(
            &positives[0, 0], &negatives[0, 0], &is_true[0, 0], matrix(log_q, negatives.shape[0], width).data,
            NULL, rows, chunk_size, width, predicts_head,
        )
        if weights is not None:
            self.native.weights = &weights[0]
        self.arrays = positives, negatives, is_true, log_q, weights


cdef class FusedStep:
    """Trains a model's two tables in place. Each table is a pair of its weights and Adagrad's sums."""

    cdef Stepper stepper
    cdef Objective objective
    cdef Update entities, relations
    cdef tuple arrays
    cdef uint32_t threads
    cdef int path

    def __cinit__(
        self, str model, tuple entities, tuple relations, const float[::1] prior not None, float regularisation,
        uint32_t threads,
    ):
        self.entities, self.relations = update_of(entities[0], entities[1], 0), update_of(relations[0], relations[1], 0)
        cdef uint64_t width = self.entities.weights.columns
        if (
            self.relations.weights.columns != width * (2 if model == "translation" else 1)
            or (model == "complex" and width % 2)
            or <uint64_t>prior.shape[0] != self.entities.weights.rows
        ):
            raise ValueError("the tables do not fit the model")
        self.objective.model, self.objective.prior = MODELS[model], &prior[0]
        self.objective.regularisation, self.objective.scale, self.objective.with_gradients = regularisation, 1, True
        self.arrays, self.threads, self.path = (entities, relations, prior), threads, cpu_path()

    def __call__(self, Batch batch not None, float entity_rate, float relation_rate):
        """Learn from a batch, and return the sum of its rows' softmax losses."""
        cdef double loss
        self.objective.batch, self.entities.rate, self.relations.rate = batch.native, entity_rate, relation_rate
        with nogil:
            loss = self.stepper.step(self.objective, self.entities, self.relations, self.path, parallel(self.threads))
        return loss


def softmax_loss(
    const float[:, ::1] queries not None, const float[:, ::1] rows not None, Batch batch not None, float scale,
    list gradients not None, uint32_t threads,
):
    """Return `scale` times the weighted sum of the rows' losses. `gradients` is empty, or has two arrays to fill."""
    cdef Objective work
    cdef Matrix of_entities
    memset(&work, 0, sizeof(work))
    work.model, work.batch, work.scale = kGivenQueries, batch.native, scale
    work.entities, work.relations = matrix(rows), matrix(queries, batch.native.rows, rows.shape[1])
    of_entities = work.entities
    cdef float[:, ::1] of_queries, of_rows
    if gradients:
        of_queries, of_rows = gradients
        work.with_gradients, work.of_relations = True, matrix(of_queries, queries.shape[0], queries.shape[1])
        of_entities = matrix(of_rows, rows.shape[0], rows.shape[1])
    cdef Stepper* stepper = own_stepper()
    cdef int path = cpu_path()
    cdef double loss
    with nogil:
        loss = stepper.loss(work, of_entities, path, on_torch_threads(parallel(threads)))
    return loss


def adagrad(
    float[:, ::1] weights not None, float[:, ::1] sums not None, tuple parts not None, float rate, uint32_t threads,
):
    """Update some rows. Each part is a pair of ids and their gradients. Those of one id are summed first."""
    cdef Update work = update_of(weights, sums, rate)
    cdef vector[Matrix] gradients
    cdef vector[Ids] lists
    cdef const int64_t[::1] ids
    for ids, own in parts:
        gradients.push_back(matrix(own, ids.shape[0], weights.shape[1]))
        lists.push_back(&ids[0])
    cdef Stepper* stepper = own_stepper()
    cdef int path = cpu_path()
    with nogil:
        stepper.adagrad(work, gradients, lists, path, on_torch_threads(parallel(threads)))


def score_all(
    const float[:, ::1] queries not None, const float[:, ::1] entities not None, const float[::1] bias not None,
    float[:, ::1] scores not None, uint32_t threads,
):
    """Fill `scores` with `queries @ entities.T + bias`."""
    cdef Scoring work = Scoring(
        matrix(queries), matrix(entities, bias.shape[0], queries.shape[1]),
        matrix(scores, queries.shape[0], entities.shape[0]), &bias[0],
    )
    cdef Stepper* stepper = own_stepper()
    cdef int path = cpu_path()
    with nogil:
        stepper.score(work, path, parallel(threads))
