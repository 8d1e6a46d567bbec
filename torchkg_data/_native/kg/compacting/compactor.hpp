// Compacts a batch: it keeps the blocks until all are drawn, and then gives the layout positions in place of entities.
#pragma once

#include "kg/compacting/numbering.hpp"
#include "kg/layout.hpp"

namespace tkd {

class Compactor {
   public:
    // Each lane needs its own table of the entities that it has seen, and one thread merges those tables.
    static constexpr uint32_t kMaxLanes = 8;

    // Returns the number of a batch's entity ids, with their repeats. A positive counts only once.
    static uint64_t count_ids(const Batch& batch) {
        const bool is_shared = batch.settings->chunk_size;
        return 2 * batch.rows + (is_shared ? batch.chunks() * batch.negatives : batch.rows * batch.settings->neg_ent);
    }

    Compactor(const Batch& batch, const Layout& layout, uint32_t lanes)
        : batch_(batch),
          layout_(layout),
          own_(batch.settings->chunk_size ? 0 : batch.settings->neg_ent),
          numbering_(fastest_numbering({count_ids(batch), batch.settings->entities, lanes, batch.settings->cpu_path})) {
    }

    // Returns the number of words that `use_memory` needs.
    uint64_t words() const {
        return numbering_->words() + (count_ids(batch_) + batch_.rows * (2 + batch_.settings->neg_rel) + 1) / 2;
    }

    void use_memory(uint64_t* memory) {
        numbering_->memory = memory;
        entities_ = reinterpret_cast<uint32_t*>(memory + numbering_->words());
        others_ = entities_ + count_ids(batch_);
    }

    // A lane begins with its share of the shared candidates, which is elements `first` to `end - 1` of their array.
    void begin(uint32_t lane, uint64_t first, uint64_t end) {
        numbering_->clear(lane);
        if (first == end) return;
        std::copy_n(layout_.shared_ids(batch_) + first, end - first, shared() + first);
        numbering_->note(lane, shared() + first, end - first);
    }

    void keep_positives(uint32_t lane, const Block& block) {
        uint32_t *const entities = entities_of(block), *const others = others_of(block), size = block.size;
        std::copy_n(block.head.id, size, entities);
        std::copy_n(block.tail.id, size, entities + size);
        std::copy_n(block.relation.id, size, others);
        std::copy_n(block.row, size, others + size);
        numbering_->note(lane, entities, 2 * size);
    }

    void keep_negatives(uint32_t lane, const Block& block, const Tile& tile, int slot) {
        uint32_t* const kept = negatives_of(block, tile, slot);
        for (uint32_t j = 0; j < tile.depth; ++j) std::copy_n(tile.draws[j], block.size, kept + j * block.size);
        if (slot != kRelation) numbering_->note(lane, kept, tile.depth * block.size);
    }

    // One thread calls this, after every block has been kept.
    void number() { distinct_ = numbering_->number(entities_, batch_.entity_ids()); }
    uint64_t distinct() const { return distinct_; }

    // Writes one of `shares` shares of `entity_ids`, and elements `first` to `end - 1` of the shared candidates.
    void end(uint32_t share, uint32_t shares, uint64_t first, uint64_t end) const {
        numbering_->list(share, shares, batch_.entity_ids());
        Lookahead nothing;
        for (uint32_t positions[kBlock]; first < end; first += kBlock) {
            const uint64_t count = std::min<uint64_t>(kBlock, end - first);
            numbering_->look_up(shared() + first, positions, count, nothing);
            std::copy_n(positions, count, layout_.shared_ids(batch_) + first);
        }
    }

    // The block's start and size must be set.
    void restore_positives(Block& block) const {
        const uint32_t *const entities = entities_of(block), *const others = others_of(block), size = block.size;
        Lookahead nothing;
        numbering_->look_up(entities, block.head.id, size, nothing);
        numbering_->look_up(entities + size, block.tail.id, size, nothing);
        std::copy_n(others, size, block.relation.id);
        std::copy_n(others + size, size, block.row);
    }

    // The tile's first negative and depth must be set.
    void restore_negatives(const Block& block, Tile& tile, int slot) const {
        const uint32_t* kept = negatives_of(block, tile, slot);
        for (uint32_t j = 0; j < tile.depth; ++j, kept += block.size) {
            if (slot == kRelation) {
                std::copy_n(kept, block.size, tile.draws[j]);
            } else {
                numbering_->look_up(kept, tile.draws[j], block.size, tile.ahead);
            }
            if (slot == kEither) copy_flags(kept, tile.draws[j], block.size);
        }
    }

   private:
    void copy_flags(const uint32_t* from, uint32_t* to, uint32_t count) const {
        on_cpu_path(batch_.settings->cpu_path, [=]() TKD_INLINE_LAMBDA {
            for (uint32_t i = 0, size = count; i < size; ++i) to[i] |= from[i] & kTailFlag;
        });
    }

    // A block keeps its heads, its tails and its entity negatives in `entities_`. The shared candidates come last.
    uint32_t* entities_of(const Block& block) const { return entities_ + block.start * (2 + own_); }
    uint32_t* shared() const { return entities_ + 2 * batch_.rows; }

    // It keeps its relations, its rows in train and its relation negatives in `others_`.
    uint32_t* others_of(const Block& block) const { return others_ + block.start * (2 + batch_.settings->neg_rel); }

    uint32_t* negatives_of(const Block& block, const Tile& tile, int slot) const {
        return slot == kRelation ? others_of(block) + (tile.first - own_ + 2) * block.size
                                 : entities_of(block) + (uint64_t(tile.first) + 2) * block.size;
    }

    const Batch& batch_;
    const Layout& layout_;
    const uint64_t own_;  // The entity negatives that a positive has to itself.
    const std::unique_ptr<Numbering> numbering_;
    uint32_t *entities_ = nullptr, *others_ = nullptr;
    uint64_t distinct_ = 0;
};

}  // namespace tkd
