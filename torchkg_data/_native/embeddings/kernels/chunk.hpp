// The loss and the gradients of one chunk: its queries, three matrix products, and the softmax between them.

// The stages of a chunk that are the same for every model.
struct Chunk {
    const Objective& work;
    const uint64_t first_row, first_candidate;
    const uint32_t rows, width, dimensions, ahead = work.entities.rows_ahead();
    const Matrix candidates, scores, columns;
    OwnCandidates* const own;
    float *const offsets = columns[0], *const column_sums = columns[1];

    TKD_INLINE Chunk(const Objective& objective, uint64_t index, Lane& lane)
        : work(objective),
          first_row(index * work.batch.chunk_size),
          first_candidate(index * work.batch.candidates),
          rows(uint32_t(std::min<uint64_t>(work.batch.chunk_size, work.batch.rows - first_row))),
          width(work.batch.candidates),
          dimensions(uint32_t(work.entities.columns)),
          candidates(lane.candidates.matrix(width, dimensions)),
          scores(lane.scores.matrix(rows, width)),
          columns(lane.columns.matrix(2, width)),
          own(lane.own.data()) {}

    TKD_INLINE void prefetch_ends(uint64_t i) const {
        if (i >= rows) return;
        for (const int64_t id : {work.batch.given(first_row + i), work.batch.answer(first_row + i)}) {
            work.entities.prefetch(id);
            TKD_PREFETCH(work.prior + id);
        }
    }

    // Gathers the candidates, scores them, and returns the loss. `own` must hold the other two scores of each row.
    TKD_INLINE double score(const Matrix& queries, bool is_distance, Lane& lane) const {
        const int64_t* const ids = work.batch.negatives + first_candidate;
        for (uint32_t k = 0; k < width; ++k) {
            if (k + 2 * ahead < width) work.entities.prefetch(ids[k + 2 * ahead]);
            Vec squares = splat(0);
            for (uint32_t j = 0; j < dimensions; j += kLanes) {
                const Vec values = load(work.entities[ids[k]] + j, dimensions - j);
                store(candidates[k] + j, values);
                if (is_distance) squares = multiply_add(values, values, squares);
            }
            offsets[k] = (work.prior ? work.prior[ids[k]] : 0) - work.batch.log_q[first_candidate + k];
            if (is_distance) offsets[k] -= total(squares) / 2;
        }
        std::fill(offsets + width, offsets + whole_lines(width), -kInfinity);
        std::fill_n(column_sums, whole_lines(width), 0.0f);
        const Matrix by_column = lane.transposed.matrix(dimensions, width);
        transpose(candidates, by_column);
        multiply(as_it_is(queries), by_column, scores);
        return softmax(work, first_row, scores, offsets, own, is_distance ? column_sums : nullptr);
    }

    // Carries the gradients of the scores to the candidates' slots, and to `of_queries`.
    TKD_INLINE void backward(const Matrix& queries, const Matrix& of_queries, bool is_distance) const {
        const Matrix slots = work.of_candidates.part(first_candidate, width);
        multiply(transposed(scores), queries, slots);
        for (uint32_t k = 0; k < (is_distance ? width : 0); ++k)
            for (uint32_t j = 0; j < dimensions; j += kLanes)
                store(slots[k] + j, multiply_add(splat(-column_sums[k]), load(candidates[k] + j), load(slots[k] + j)));
        multiply(as_it_is(scores), candidates, of_queries);
    }
};

// The given entity is one more candidate of its row, unless it is the answer.
template <class Model>
double learn_with_model(const Objective& work, uint32_t index, Lane& lane) {
    using Entity = Parts<Model::kParts>;
    using Relation = Parts<Model::kRelationParts>;
    const Chunk chunk(work, index, lane);
    const SharedBatch batch = work.batch;
    const Matrix entities = work.entities, relations = work.relations;
    const Matrix queries = lane.queries.matrix(chunk.rows, chunk.dimensions);
    const Matrix of_queries = lane.of_queries.matrix(chunk.rows, chunk.dimensions);
    const uint32_t length = chunk.dimensions / Model::kParts;

    for (uint64_t i = 0, row = chunk.first_row; i < chunk.rows; ++i, ++row) {
        chunk.prefetch_ends(i + chunk.ahead);
        const float *given = entities[batch.given(row)], *answer = entities[batch.answer(row)];
        const float* relation = relations[batch.relation(row)];
        Vec of_answer = splat(0), of_given = splat(0);
        for (uint32_t j = 0; j < length; j += kLanes) {
            const Entity g = Entity::at(given, j, length), a = Entity::at(answer, j, length);
            Entity to_answer = Model::query(g, Relation::at(relation, j, length)), to_given = to_answer;
            to_answer.put(queries[i], j, length);
            if (Model::kIsDistance) to_answer.add(splat(-0.5f), a), to_given.add(splat(-0.5f), g);
            of_answer = a.dot(to_answer, of_answer), of_given = g.dot(to_given, of_given);
        }
        const bool is_loop = batch.given(row) == batch.answer(row);
        chunk.own[i] = {total(of_answer) + work.prior[batch.answer(row)],
                        is_loop ? -kInfinity : total(of_given) + work.prior[batch.given(row)]};
    }

    const double loss = chunk.score(queries, Model::kIsDistance, lane);
    chunk.backward(queries, of_queries, Model::kIsDistance);

    for (uint64_t i = 0, row = chunk.first_row; i < chunk.rows; ++i, ++row) {
        chunk.prefetch_ends(i + chunk.ahead);
        const float *given = entities[batch.given(row)], *answer = entities[batch.answer(row)];
        const float* relation = relations[batch.relation(row)];
        float *const to_given = work.of_given[row], *const to_answer = work.of_answers[row];
        float* const to_relation = work.of_relations[row];
        const Vec of_answer = splat(chunk.own[i].answer), of_given = splat(chunk.own[i].given);
        const Vec strength = splat(work.regularisation * work.weight(row));
        for (uint32_t j = 0; j < length; j += kLanes) {
            typename Model::Values at, of = {};
            at.given = Entity::at(given, j, length), at.answer = Entity::at(answer, j, length);
            at.relation = Relation::at(relation, j, length), at.query = Model::query(at.given, at.relation);
            of.query = Entity::at(of_queries[i], j, length);
            of.query.add(of_answer, at.answer), of.query.add(of_given, at.given);
            of.answer.add(of_answer, at.query), of.given.add(of_given, at.query);
            if (Model::kIsDistance)
                of.answer.add(splat(0) - of_answer, at.answer), of.given.add(splat(0) - of_given, at.given);
            Model::backward(at, strength, of);
            of.given.put(to_given, j, length), of.answer.put(to_answer, j, length);
            of.relation.put(to_relation, j, length);
        }
    }
    return loss;
}

// `relations` holds a query for each row, and `of_relations` receives its gradient.
inline double learn_with_given_queries(const Objective& work, uint32_t index, Lane& lane) {
    const Chunk chunk(work, index, lane);
    const uint32_t dimensions = chunk.dimensions;
    const Matrix queries = lane.queries.matrix(chunk.rows, dimensions);
    for (uint64_t i = 0, row = chunk.first_row; i < chunk.rows; ++i, ++row) {
        if (i + chunk.ahead < chunk.rows) work.entities.prefetch(work.batch.answer(row + chunk.ahead));
        const float* const answer = work.entities[work.batch.answer(row)];
        Vec score = splat(0);
        for (uint32_t j = 0; j < dimensions; j += kLanes) {
            const Vec query = load(work.relations[row] + j, dimensions - j);
            store(queries[i] + j, query);
            score = multiply_add(query, load(answer + j, dimensions - j), score);
        }
        chunk.own[i] = {total(score), -kInfinity};
    }
    const double loss = chunk.score(queries, false, lane);
    if (!work.with_gradients) return loss;

    const Matrix of_queries = lane.of_queries.matrix(chunk.rows, dimensions);
    chunk.backward(queries, of_queries, false);
    for (uint64_t i = 0, row = chunk.first_row; i < chunk.rows; ++i, ++row) {
        const float* const answer = work.entities[work.batch.answer(row)];
        const Vec of_score = splat(chunk.own[i].answer);
        for (uint32_t j = 0; j < dimensions; j += kLanes) {
            const Vec of_query = multiply_add(of_score, load(answer + j, dimensions - j), load(of_queries[i] + j));
            store(work.of_relations[row] + j, of_query, dimensions - j);
            store(work.of_answers[row] + j, of_score * load(queries[i] + j));
        }
    }
    return loss;
}

inline double learn_chunk(const Objective& work, uint32_t index, Lane& lane) {
    if (work.model == kComplex) return learn_with_model<Complex>(work, index, lane);
    if (work.model == kDistMult) return learn_with_model<DistMult>(work, index, lane);
    if (work.model == kTranslation) return learn_with_model<Translation>(work, index, lane);
    return learn_with_given_queries(work, index, lane);
}
