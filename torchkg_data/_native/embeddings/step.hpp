// Checks a step's ids, and runs its kernels on the thread pool.
//
// A step has two stages. First each chunk writes its gradients to slots of its own. Then each row of a table sums its
// slots in a fixed order, and is updated. No two threads write one float, so their number changes nothing.
#pragma once

#include <numeric>
#include <stdexcept>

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
    // Learns from a batch, and returns its loss. `relations` holds the table's reciprocal rows too.
    double step(Objective work, Update entities, Update relations, int cpu_path, Parallel parallel) {
        const SharedBatch& batch = work.batch;
        const uint64_t count = relations.weights.rows / 2, first = batch.predicts_head ? count : 0;
        work.entities = entities.weights, work.relations = relations.weights.part(first, count);
        relations.gradients = work.of_relations = relation_slots_.matrix(batch.rows, work.relations.columns);
        relation_groups_.ids.resize(batch.rows);
        for (uint32_t i = 0; i < batch.rows; ++i)
            relation_groups_.ids[i] = uint32_t(first) + checked(batch.relation(i), count);
        entities.gradients = make_entity_slots(work);
        entities.groups = &entity_groups_, relations.groups = &relation_groups_;
        const double loss = learn(work, cpu_path, parallel);
        if (std::isfinite(loss)) update({relations, entities}, cpu_path, parallel);
        return loss;
    }

    // Returns the loss of given queries. With gradients, it fills `of_relations` and every row of `of_entities`.
    double loss(Objective work, Matrix of_entities, int cpu_path, Parallel parallel) {
        relation_groups_.ids.clear();
        const Matrix slots = make_entity_slots(work);
        const double loss = learn(work, cpu_path, parallel);
        if (!work.with_gradients) return loss;
        std::fill_n(of_entities.data, of_entities.rows * of_entities.stride, 0.0f);
        update({{of_entities, {}, slots, 0, &entity_groups_}}, cpu_path, parallel);
        return loss;
    }

    // Updates a table from one gradient for each id.
    void adagrad(Update work, const int64_t* ids, int cpu_path, Parallel parallel) {
        resize_slots(work.gradients.rows);
        for (uint64_t i = 0; i < work.gradients.rows; ++i) entity_groups_.ids[i] = checked(ids[i], work.weights.rows);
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
    static uint32_t checked(int64_t id, uint64_t rows) {
        if (uint64_t(id) >= rows) refuse(id, rows);
        return uint32_t(id);
    }

    [[noreturn]] static void refuse(int64_t id, uint64_t rows) {
        throw std::out_of_range("the id " + std::to_string(id) + " is not among the " + std::to_string(rows) + " rows");
    }

    void resize_slots(uint64_t slots) {
        if (slots >= 1 << 29) throw std::invalid_argument("a step can have at most 536,870,911 ids");
        entity_groups_.ids.resize(slots);
    }

    // The slots are those of the answers, then those of the candidates, and then those of any given entities.
    Matrix make_entity_slots(Objective& work) {
        const SharedBatch batch = work.batch;
        const uint64_t shared = uint64_t(batch.chunks()) * batch.candidates, rows = work.entities.rows;
        const uint64_t given = work.model == kGivenQueries ? 0 : batch.rows;
        resize_slots(batch.rows + shared + given);
        uint32_t* id = entity_groups_.ids.data();
        for (uint64_t i = 0; i < batch.rows; ++i) *id++ = checked(batch.answer(i), rows);
        for (uint64_t i = 0; i < shared; ++i) *id++ = checked(batch.negatives[i], rows);
        for (uint64_t i = 0; i < given; ++i) *id++ = checked(batch.given(i), rows);
        const Matrix slots = entity_slots_.matrix(entity_groups_.ids.size(), work.entities.columns);
        work.of_answers = slots.part(0, batch.rows), work.of_candidates = slots.part(batch.rows, shared);
        work.of_given = slots.part(batch.rows + shared, given);
        return slots;
    }

    // The last task groups the slots, which takes less time than a chunk and so fills a gap at the end.
    double learn(const Objective& work, int cpu_path, Parallel parallel) {
        const uint32_t chunks = work.batch.chunks();
        losses_.resize(chunks);
        const uint64_t products = uint64_t(work.batch.rows) * (work.batch.candidates + 64) * work.entities.columns;
        run(parallel.limited(products, 1 << 18), chunks + 2 * work.with_gradients, [&](uint64_t task, Lane& lane) {
            if (task == chunks) return entity_groups_.group(work.entities.rows);
            if (task > chunks) return relation_groups_.group(2 * work.relations.rows);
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
            floats += table.gradients.rows * table.gradients.columns;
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
            for (uint64_t task; (task = next.fetch_add(1, std::memory_order_relaxed)) < tasks;) body(task, lanes_[lane]);
        });
    }

    std::vector<Lane> lanes_;
    Scratch entity_slots_, relation_slots_;
    RowGroups entity_groups_, relation_groups_;
    std::vector<double> losses_;
};

}  // namespace tkd
