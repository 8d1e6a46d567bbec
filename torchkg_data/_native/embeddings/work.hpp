// Describes the work that the drivers in step.hpp give to the kernels of a CPU path.
#pragma once

#include <cmath>
#include <cstring>
#include <limits>

#include "embeddings/matrix.hpp"
#include "embeddings/row_groups.hpp"

namespace tkd {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// With kGivenQueries, the caller has computed the queries, and gets their gradients.
enum ModelKind : int { kComplex, kDistMult, kTranslation, kGivenQueries };

// A batch of SharedSamplingDataset.
struct SharedBatch {
    const int64_t *positives, *negatives;  // [rows, 3] and [chunks, candidates]
    const uint8_t* is_true;                // [rows, candidates]
    const float* log_q;                    // [chunks, candidates]
    const float* weights;                  // [rows]. If this is null, each row weighs `Objective::scale` alone.
    uint32_t rows, chunk_size, candidates;
    bool predicts_head;

    uint32_t chunks() const { return (rows - 1) / chunk_size + 1; }
    TKD_INLINE int64_t given(uint64_t row) const { return positives[3 * row + 2 * predicts_head]; }
    TKD_INLINE int64_t relation(uint64_t row) const { return positives[3 * row + 1]; }
    TKD_INLINE int64_t answer(uint64_t row) const { return positives[3 * row + 2 * !predicts_head]; }
};

// The loss of one batch, and the slots that receive its gradients.
struct Objective {
    ModelKind model;
    SharedBatch batch;
    Matrix entities;
    Matrix relations;    // Those of the batch's side. With kGivenQueries, these are the queries.
    const float* prior;  // A fixed term of each entity's score. kGivenQueries has none.
    float regularisation, scale;
    bool with_gradients;
    Matrix of_given, of_answers, of_candidates, of_relations;

    TKD_INLINE float weight(uint64_t row) const { return batch.weights ? scale * batch.weights[row] : scale; }
};

// What a row knows about the two candidates that it does not share: first their scores, and then their gradients.
struct OwnCandidates {
    float answer, given;
};

// The memory of one thread.
struct Lane {
    Scratch queries, candidates, transposed, scores, of_queries, columns;
    std::vector<OwnCandidates> own;
};

// Adagrad's state for a table. If `sums` has no data, the summed gradients are written to `weights` as they are.
struct Update {
    Matrix weights, sums;
    float rate;
    const RowGroups* groups;
};

// The scores of some queries against every entity.
struct Scoring {
    Matrix queries, entities, scores;
    const float* bias;
};

struct Kernels {
    double (*learn_chunk)(const Objective&, uint32_t chunk, Lane&);
    void (*update_rows)(const Update&, uint32_t first_group, uint32_t count);
    void (*score_block)(const Scoring&, uint64_t first_entity, uint32_t count, Lane&);
};

}  // namespace tkd
