// Fills one batch, block by block: it picks the positives, has the strategy draw, and has the layout store.
#pragma once

#include <cstring>
#include <optional>

#include "core/staged_loop.hpp"
#include "kg/sampler.hpp"

namespace tkd {

class BatchFiller {
   public:
    // `chosen_rows` may give the triple for each row of the batch. If it is null, the settings' order picks them.
    BatchFiller(const Sampler& sampler, Batch batch, const uint32_t* chosen_rows, Parallel parallel)
        : sampler_(sampler),
          settings_(sampler.settings),
          batch_(std::move(batch)),
          chosen_rows_(chosen_rows),
          positives_key_(stream_key(settings_.seed, batch_.epoch, kPositives)),
          negatives_key_(stream_key(settings_.seed, batch_.epoch, kNegatives)),
          permutation_(stream_key(settings_.seed, batch_.epoch, kOrder), settings_.triples),
          blocks_(uint32_t((batch_.rows + kBlock - 1) / kBlock)),
          lanes_(count_lanes(parallel)),
          loop_({parallel.post, parallel.finish, lanes_}, count_tasks(),
                [this](uint32_t stage, uint32_t task, uint32_t lane) { run(stage, task, lane); }) {
        if (settings_.compact) compactor_.emplace(batch_, sampler.layout, lanes_);
    }

    // A compact batch needs this many words of memory, which it must be given before it starts.
    uint64_t scratch_words() const { return compactor_ ? compactor_->words() : 0; }
    void use_scratch(uint64_t* memory) { compactor_->use_memory(memory); }

    void start() { loop_.start(); }

    // Throws what a block has thrown. Python sees a std::runtime_error as a DataError.
    void wait() {
        if (!is_filled_) loop_.wait();
    }

    // Fills the batch on this thread, in place of `start`. If a block throws, `wait` meets that error again.
    void fill_alone() noexcept try {
        const StagedLoop::Counts counts = count_tasks();
        for (uint32_t stage = 0; stage < counts.size(); ++stage)
            for (uint32_t task = 0; task < counts[stage]; ++task) run(stage, task, 0);
        is_filled_ = true;
    } catch (...) {
    }

    // Returns the length of a finished batch's `entity_ids`.
    uint64_t distinct_entities() const { return compactor_->distinct(); }

   private:
    // A positive costs about as much as kPositiveCost negatives. Another thread pays off once it gets kGrain
    // negatives, which take about ten microseconds.
    static constexpr uint64_t kPositiveCost = 16, kGrain = 8192;

    // A plain batch is stored as it is drawn. Only a compact batch has the last two stages.
    enum Stage : uint32_t { kBegin, kDraw, kNumber, kStore };

    uint32_t count_lanes(Parallel parallel) const {
        const uint32_t useful = parallel.limited(batch_.rows * (batch_.negatives + kPositiveCost), kGrain).threads;
        return std::max(1U, std::min({useful, blocks_, settings_.compact ? Compactor::kMaxLanes : UINT32_MAX}));
    }

    StagedLoop::Counts count_tasks() const {
        if (settings_.compact) return {lanes_, blocks_, 1, blocks_};
        return {settings_.chunk_size ? lanes_ : 0, blocks_, 0, 0};
    }

    void run(uint32_t stage, uint32_t task, uint32_t lane) {
        if (stage == kBegin) return begin(task);
        if (stage == kNumber) return compactor_->number();
        Block block;
        block.start = uint64_t(task) * kBlock;
        block.size = uint32_t(std::min<uint64_t>(kBlock, batch_.rows - block.start));
        block.padded = (block.size + kLanes - 1) / kLanes * kLanes;
        stage == kDraw ? draw(block, lane) : store_compacted(block, task);
    }

    // Returns the first chunk of a share, when the chunks are cut into `shares` shares.
    uint64_t first_chunk(uint32_t share, uint32_t shares) const {
        return settings_.chunk_size ? batch_.chunks() * share / shares : 0;
    }

    // The key of a chunk is that of its first position in the epoch, so ranks draw what one process would.
    void begin(uint32_t share) {
        const uint64_t key = stream_key(settings_.seed, batch_.epoch, kShared), count = batch_.negatives;
        const uint64_t first = first_chunk(share, lanes_), end = first_chunk(share + 1, lanes_);
        int64_t* const ids = sampler_.layout.shared_ids(batch_);
        for (uint64_t chunk = first; chunk < end; ++chunk) {
            const uint64_t start = chunk * settings_.chunk_size;
            const uint32_t replaced =
                chosen_rows_ ? sampler_.triples[std::min(chosen_rows_[start], settings_.triples - 1)][batch_.mode] : 0;
            sampler_.entity_strategy->draw_shared(subkey(key, batch_.first + start),
                                                  std::min(replaced, settings_.entities - 1), ids + chunk * count,
                                                  count);
        }
        for (uint64_t at = first * count; batch_.given && at < end * count; ++at)
            if (const int64_t id = batch_.given[at]; uint64_t(id) < settings_.entities) ids[at] = id;
        if (compactor_) compactor_->begin(share, first * count, end * count);
    }

    void draw(Block& block, uint32_t lane) {
        const Layout& layout = sampler_.layout;
        const auto read = [&](bool is_cold) {
            return on_cpu_path(settings_.cpu_path, [&]() TKD_INLINE_LAMBDA {
                choose_rows(block);
                if (is_cold) request_rows(block);
                return load(block);
            });
        };
        if (!sampler_.paging.timing(block.size, read))
            throw std::runtime_error("the graph is damaged: its triples and their index disagree");
        for (uint32_t i = 0; sampler_.times && i < block.size; ++i)
            batch_.times()[block.start + i] = sampler_.times[block.row[i]];
        if (settings_.with_index) std::copy_n(block.row, block.size, batch_.index() + block.start);
        if (settings_.chunk_size && settings_.neg_ent) layout.store_answers(batch_, block);
        compactor_ ? compactor_->keep_positives(lane, block) : layout.store_positives(batch_, block);
        for_each_tile([&](Tile& tile, int slot) {
            const Strategy& strategy = sampler_.strategy_for(slot);
            const Column* column = &block.column(slot);
            if (!compactor_) layout.announce_negatives(batch_, block, tile, slot);
            strategy.draw(block, {slot, column, slot == kEither ? &block.tail : column, strategy.candidates(slot)},
                          tile);
            compactor_ ? compactor_->keep_negatives(lane, block, tile, slot)
                       : layout.store_negatives(batch_, block, tile, slot);
        });
    }

    void store_compacted(Block& block, uint32_t task) const {
        compactor_->restore_positives(block);
        sampler_.layout.store_positives(batch_, block);
        for_each_tile([&](Tile& tile, int slot) {
            sampler_.layout.announce_negatives(batch_, block, tile, slot);
            compactor_->restore_negatives(block, tile, slot);
            sampler_.layout.store_negatives(batch_, block, tile, slot);
        });
        const uint64_t count = batch_.negatives;
        compactor_->end(task, blocks_, first_chunk(task, blocks_) * count, first_chunk(task + 1, blocks_) * count);
    }

    // Calls visit(tile, slot) for each tile of a block's negatives: first the entities, and then the relations.
    template <class Visit>
    void for_each_tile(Visit visit) const {
        if (settings_.chunk_size) return;
        Tile tile;
        std::memset(tile.suspects, 0, sizeof tile.suspects);
        for (tile.first = 0; tile.first < batch_.negatives; tile.first += tile.depth) {
            const bool entities = tile.first < settings_.neg_ent;
            tile.depth = std::min(kDepth, (entities ? settings_.neg_ent : uint32_t(batch_.negatives)) - tile.first);
            tile.ahead.clear();
            visit(tile, entities ? batch_.mode : kRelation);
        }
    }

    TKD_INLINE void choose_rows(Block& block) const {
        const uint32_t count = block.padded, triples = settings_.triples;
        const uint64_t position = batch_.first + block.start;
        if (chosen_rows_) {
            for (uint32_t i = 0; i < count; ++i)
                block.row[i] = std::min(chosen_rows_[block.start + std::min(i, block.size - 1)], triples - 1);
        } else if (settings_.order == kWithReplacement) {
            for (uint32_t i = 0; i < count; ++i)
                block.row[i] = uniform_below(subkey(positives_key_, position + i), triples);
        } else {
            wrapped_positions(position, triples, block.row, count);
            if (settings_.order == kShuffled) permutation_.apply(block.row, count);
        }
    }

    void request_rows(const Block& block) const {
        const Strategy& strategy = *sampler_.entity_strategy;
        for (const auto& table : strategy.prefetched)
            for (uint32_t i = 0; i < block.size; ++i)
                request_pages(static_cast<const char*>(table.start) + block.row[i] * table.item_size, table.item_size);
        for (uint32_t i = 0; i < block.size; ++i) {
            request_pages(sampler_.triples + block.row[i], sizeof *sampler_.triples);
            if (sampler_.times) request_pages(sampler_.times + block.row[i], sizeof *sampler_.times);
        }
        for (const int slot : {kHead, kTail})
            if (batch_.mode == slot || batch_.mode == kEither) strategy.request_groups(block, slot);
    }

    // Reads a block's triples and their answers, and returns whether they are valid. Each loop touches one array at
    // random rows, so that many cache misses are in flight.
    TKD_INLINE bool load(Block& block) const {
        const uint32_t count = block.padded;
        const uint64_t position = batch_.first + block.start;
        const auto triples = sampler_.triples;
        const auto& tables = sampler_.entity_strategy->prefetched;
        const uint64_t stream = negatives_key_;
        for (uint32_t i = 0; i < count; ++i) {
            // The keys are computed while the prefetches are under way.
            TKD_PREFETCH(triples[block.row[i]] + 1);
            for (const auto& table : tables) prefetch_past(table.start, block.row[i] * table.item_size);
            const uint64_t key = subkey(stream, position + i);
            block.key_low[i] = uint32_t(key);
            block.key_high[i] = uint32_t(key >> 32);
        }
        for (uint32_t i = 0; i < count; ++i) {
            const uint32_t* triple = triples[block.row[i]];
            block.head.id[i] = triple[0];
            block.relation.id[i] = triple[1];
            block.tail.id[i] = triple[2];
        }
        for (uint32_t i = 0; sampler_.times && i < count; ++i) TKD_PREFETCH(sampler_.times + block.row[i]);
        for (const int slot : {kHead, kRelation, kTail})
            if (largest(block.column(slot).id, count) >= sampler_.strategy_for(slot).candidates(slot)) return false;
        const bool coin = batch_.mode == kEither && settings_.neg_ent;
        if (coin && settings_.bernoulli) {
            for (uint32_t i = 0; i < count; ++i) block.head_limit[i] = sampler_.head_limits[block.relation.id[i]];
        } else {
            std::fill_n(block.head_limit, count, coin ? INT32_MAX / 2 : 0);
        }
        // Python has checked that every row has something to draw. Shared candidates are masked instead.
        const auto can_draw = [&](int slot) TKD_INLINE_LAMBDA {
            return settings_.chunk_size ||
                   largest(block.column(slot).count, count) < sampler_.strategy_for(slot).candidates(slot);
        };
        if (settings_.neg_rel &&
            !(sampler_.relation_strategy.find_answers(block, kRelation, block.relation) && can_draw(kRelation)))
            return false;
        if (!settings_.neg_ent) return true;
        if (!sampler_.entity_strategy->find_entity_answers(block, batch_.mode)) return false;
        return coin ? correct_head_limits(block) : can_draw(batch_.mode);
    }

    static TKD_INLINE uint32_t largest(const uint32_t* values, uint32_t count) {
        uint32_t result = 0;
        for (uint32_t i = 0; i < count; ++i) result = std::max(result, values[i]);
        return result;
    }

    // The coin never chooses a side that has nothing to draw. Returns false if a row has nothing on either side.
    TKD_INLINE bool correct_head_limits(Block& block) const {
        const uint32_t count = block.padded, entities = settings_.entities;
        uint32_t stuck = 0;
        for (uint32_t i = 0; i < count; ++i) {
            const uint32_t no_head = block.head.count[i] == entities, no_tail = block.tail.count[i] == entities;
            block.head_limit[i] = no_head ? -1 : no_tail ? INT32_MAX : block.head_limit[i];
            stuck |= no_head & no_tail;
        }
        return !stuck;
    }

    const Sampler& sampler_;
    const SamplerSettings& settings_;
    const Batch batch_;
    const uint32_t* const chosen_rows_;
    const uint64_t positives_key_, negatives_key_;
    const Permutation permutation_;
    const uint32_t blocks_, lanes_;
    std::optional<Compactor> compactor_;
    bool is_filled_ = false;
    StagedLoop loop_;
};

// Fills several small batches as one job of the pool. They must have one lane each, and outlive the loop.
inline ParallelLoop* fill_together(std::vector<BatchFiller*> fillers, Parallel parallel) {
    return new ParallelLoop(parallel, uint32_t(fillers.size()), [fillers](uint32_t k) { fillers[k]->fill_alone(); });
}

}  // namespace tkd
