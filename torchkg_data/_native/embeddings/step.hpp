// Checks a step's ids, and runs its kernels on the thread pool.
//
// A step has two stages. First each chunk writes its gradients to slots of its own. Then each row of a table sums its
// slots in a fixed order, and is updated. No two threads write one float, so their number changes nothing.
#pragma once

#include <numeric>

#include "core/parallel.hpp"
#include "embeddings/paths.hpp"

namespace tkd {

// Treats denormal floats as 0 while it lives. Tiny probabilities would otherwise slow some CPUs a hundredfold.
struct FlushDenormals {
#ifdef TKD_X86
    const unsigned before = _mm_getcsr();
    FlushDenormals() { _mm_setcsr(before | 0x8040); }
    ~FlushDenormals() { _mm_setcsr(before); }
#endif
};

// Owns the scratch memory of steps. Only one thread may call it at a time.
class Stepper {
   public:
    // Learns from a batch, and returns its loss. The second half of `relations` holds the reciprocals.
    double step(Objective work, Update entities, Update relations, int cpu_path, Parallel parallel) {
        const uint64_t count = relations.weights.rows / 2, first = work.batch.predicts_head ? count : 0;
        relations.weights = relations.weights.part(first, count), relations.sums = relations.sums.part(first, count);
        work.entities = entities.weights, work.relations = relations.weights;
        make_slots(work);
        entities.groups = &entity_groups_, relations.groups = &relation_groups_;
        const double loss = learn(work, cpu_path, parallel);
        if (std::isfinite(loss)) update({relations, entities}, cpu_path, parallel);
        return loss;
    }

    // Returns the loss of given queries. With gradients, it fills `of_relations` and every row of `of_entities`.
    double loss(Objective work, Matrix of_entities, int cpu_path, Parallel parallel) {
        make_slots(work);
        const double loss = learn(work, cpu_path, parallel);
        if (!work.with_gradients) return loss;
        update({{of_entities, {}, 0, &entity_groups_}}, cpu_path, parallel);
        std::vector<uint8_t> has_slot(of_entities.rows);
        for (const uint32_t id : entity_groups_.ids) has_slot[id] = true;
        for (uint64_t id = 0; id < of_entities.rows; ++id)
            if (!has_slot[id]) std::fill_n(of_entities[id], of_entities.columns, 0.0f);
        return loss;
    }

    // Updates a table from some matrices of gradients, each of which has an id for each of its rows.
    void adagrad(Update work, const std::vector<Matrix>& gradients, const std::vector<const int64_t*>& ids,
                 int cpu_path, Parallel parallel) {
        entity_groups_.clear();
        for (size_t k = 0; k < ids.size(); ++k) entity_groups_.add(gradients[k], ids[k], 1, work.weights.rows);
        entity_groups_.group(work.weights.rows);
        work.groups = &entity_groups_;
        update({work}, cpu_path, parallel);
    }

    void score(const Scoring& work, int cpu_path, Parallel parallel) {
        constexpr uint64_t kBlock = 256;
        const uint64_t entities = work.entities.rows;
        run(parallel.limited(entities * work.queries.rows, 1 << 16), (entities + kBlock - 1) / kBlock,
            [&](uint64_t block, Lane& lane) {
                const uint32_t count = uint32_t(std::min(+kBlock, entities - block * kBlock));
                kernels_for(cpu_path).score_block(work, block * kBlock, count, lane);
            });
    }

   private:
    // Gives the objective its slots. Adding them to the groups checks every id that the kernels will read.
    void make_slots(Objective& work) {
        const SharedBatch& batch = work.batch;
        const uint64_t shared = uint64_t(batch.chunks()) * batch.candidates, entities = work.entities.rows;
        const uint64_t given = work.model == kGivenQueries ? 0 : batch.rows;
        const Matrix slots = entity_slots_.matrix(batch.rows + shared + given, work.entities.columns);
        work.of_answers = slots.part(0, batch.rows), work.of_candidates = slots.part(batch.rows, shared);
        entity_groups_.clear(), relation_groups_.clear();
        entity_groups_.add(work.of_answers, batch.positives + 2 * !batch.predicts_head, 3, entities);
        entity_groups_.add(work.of_candidates, batch.negatives, 1, entities);
        if (!given) return;
        work.of_given = slots.part(batch.rows + shared, given);
        work.of_relations = relation_slots_.matrix(batch.rows, work.relations.columns);
        entity_groups_.add(work.of_given, batch.positives + 2 * batch.predicts_head, 3, entities);
        relation_groups_.add(work.of_relations, batch.positives + 1, 3, work.relations.rows);
    }

    // The last two tasks group the slots. They are shorter than a chunk, so they fill a gap at the end.
    double learn(const Objective& work, int cpu_path, Parallel parallel) {
        const uint32_t chunks = work.batch.chunks();
        losses_.resize(chunks);
        const uint64_t products = uint64_t(work.batch.rows) * (work.batch.candidates + 64) * work.entities.columns;
        run(parallel.limited(products, 1 << 18), chunks + 2 * work.with_gradients, [&](uint64_t task, Lane& lane) {
            if (task == chunks) return entity_groups_.group(work.entities.rows);
            if (task > chunks) return relation_groups_.group(work.relations.rows);
            lane.own.resize(std::min(work.batch.chunk_size, work.batch.rows));
            losses_[task] = kernels_for(cpu_path).learn_chunk(work, uint32_t(task), lane);
        });
        return std::accumulate(losses_.begin(), losses_.end(), 0.0);
    }

    void update(std::initializer_list<Update> tables, int cpu_path, Parallel parallel) {
        struct Task {
            const Update* table;
            uint32_t first, count;
        };
        std::vector<Task> tasks;
        uint64_t floats = 0;
        for (const Update& table : tables) {
            const uint32_t groups = uint32_t(table.groups->first.size()), step = groups / (8 * parallel.threads) + 1;
            for (uint32_t first = 0; first < groups; first += step)
                tasks.push_back({&table, first, std::min(step, groups - first)});
            floats += table.groups->ids.size() * table.weights.columns;
        }
        run(parallel.limited(floats, 1 << 14), tasks.size(), [&](uint64_t index, Lane&) {
            kernels_for(cpu_path).update_rows(*tasks[index].table, tasks[index].first, tasks[index].count);
        });
    }

    // Calls body(task, lane) for each task. A thread keeps one lane, whose memory so stays in its core's cache.
    template <class Body>
    void run(Parallel parallel, uint64_t tasks, Body body) {
        const uint32_t lanes = uint32_t(std::min<uint64_t>(parallel.threads, tasks));
        if (lanes_.size() < lanes) lanes_.resize(lanes);
        std::atomic<uint64_t> next{0};
        parallel.for_each(lanes, [&](uint32_t lane) {
            [[maybe_unused]] const FlushDenormals flushing;
            for (uint64_t task; (task = next.fetch_add(1, std::memory_order_relaxed)) < tasks;)
                body(task, lanes_[lane]);
        });
    }

    std::vector<Lane> lanes_;
    Scratch entity_slots_, relation_slots_;
    RowGroups entity_groups_, relation_groups_;
    std::vector<double> losses_;
};

}  // namespace tkd
