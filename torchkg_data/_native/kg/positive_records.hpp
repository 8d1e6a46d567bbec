// Holds all that a positive needs in half a cache line, which saves three of its four dependent cache misses.
#pragma once

#include <numeric>
#include <vector>

#include "kg/strategy.hpp"

namespace tkd {

class PositiveRecords {
   public:
    // A smaller graph stays in the cache without records. For a larger one, they would take too much memory.
    static constexpr uint32_t kFewest = 1 << 17, kMost = 1 << 20;

    // A damaged graph gets no records, so its fault is raised by the batch that meets it.
    PositiveRecords(const SamplerSettings& settings, const uint32_t (*triples)[3], const Strategy& strategy) {
        const bool screens = settings.strategy == "uniform" || settings.strategy == "weighted";
        if (screens && settings.filter_entities && settings.neg_ent && !settings.neg_rel && !settings.chunk_size &&
            kFewest <= settings.triples && settings.triples <= kMost && !fill(settings, triples, strategy))
            records_ = {};
    }

    bool empty() const { return records_.empty(); }

    TKD_INLINE void prefetch(uint32_t row) const { TKD_PREFETCH(records_.data() + row); }

    // Fills the ids of a block whose rows are set, and the answers of its heads and tails.
    TKD_INLINE void load(Block& block, int mode, uint32_t negatives) const {
        const Record* const records = records_.data();
        const uint32_t count = block.padded;
        Column &head = block.head, &tail = block.tail;
        for (uint32_t i = 0; i < count; ++i, keep_scalar()) {
            const Record& own = records[block.row[i]];
            head.id[i] = own.head, block.relation.id[i] = own.relation, tail.id[i] = own.tail;
            head.filter[i] = own.filter[0], head.count[i] = own.count[0], head.log2[i] = own.log2[0];
            tail.filter[i] = own.filter[1], tail.count[i] = own.count[1], tail.log2[i] = own.log2[1];
        }
        for (const int slot : {kHead, kTail}) {
            Column& column = slot == kHead ? head : tail;
            column.words = words_, column.shift = 0;
            // One or two negatives would use only a part of what is prefetched.
            for (uint32_t i = 0; negatives > 2 && (mode == slot || mode == kEither) && i < count; ++i)
                prefetch_past(words_ + column.filter[i], 0), prefetch_past(words_ + column.filter[i], 60);
        }
    }

   private:
    struct alignas(32) Record {
        uint32_t head, relation, tail, filter[2], count[2];
        uint16_t log2[2];
    };

    bool fill(const SamplerSettings& settings, const uint32_t (*triples)[3], const Strategy& strategy) {
        records_.reserve(settings.triples);
        Block block;
        Column &head = block.head, &tail = block.tail;
        for (uint32_t first = 0; first < settings.triples; first += kBlock) {
            block.size = block.padded = std::min(kBlock, settings.triples - first);
            std::iota(block.row, block.row + block.size, first);
            if (!strategy.find_answers(block, kHead, head) || !strategy.find_answers(block, kTail, tail) || head.shift)
                return false;
            for (uint32_t i = 0; i < block.size; ++i) {
                const auto [h, r, t] = triples[first + i];
                if (std::max(h, t) >= settings.entities || r >= settings.relations) return false;
                records_.push_back({h,
                                    r,
                                    t,
                                    {head.filter[i], tail.filter[i]},
                                    {head.count[i], tail.count[i]},
                                    {uint16_t(head.log2[i]), uint16_t(tail.log2[i])}});
            }
        }
        return words_ = head.words, true;
    }

    std::vector<Record> records_;
    const uint32_t* words_ = nullptr;
};

}  // namespace tkd
