// The base class of the strategies, which decide the ids that negatives get.
#pragma once

#include <memory>
#include <vector>

#include "core/paging.hpp"
#include "kg/block.hpp"
#include "kg/inputs.hpp"

namespace tkd {

// Several threads use one strategy at once, so its methods are const. They take all randomness from the keys.
class Strategy {
   public:
    // An array with an item for each training triple.
    struct RowTable {
        const void* start;
        uint64_t item_size;
    };

    const SamplerSettings settings;
    std::vector<RowTable> prefetched;  // A block prefetches its rows of these arrays.

    // The constructor of a subclass takes its own tables from `arrays`.
    Strategy(const SamplerSettings& given, const NamedArrays& arrays) : settings(given) {
        if (settings.filter_relations) index_[kRelation] = read_index<1>(arrays, "relation.");
        if (!settings.filter_entities) return;
        index_[kHead] = index_[kTail] = read_index<2>(arrays, "entity.");
        ++index_[kTail].links;
        prefetched.push_back({index_[kHead].links, 2 * sizeof(uint32_t)});
    }
    virtual ~Strategy() = default;

    // Fills `tile.draws` with legal ids. If the slot is kEither, a draw that replaces the tail has kTailFlag.
    virtual void draw(const Block& block, const Replacement& replacement, Tile& tile) const = 0;

    // Draws the entities that a chunk of positives shares. They are not filtered. If Python has chosen the batch's
    // rows, `replaced` is the entity that they stand in for in the chunk's first positive. Otherwise it is 0.
    virtual void draw_shared(uint64_t /* key */, uint32_t /* replaced */, int64_t* /* ids */,
                             uint64_t /* count */) const {
        require(false, "the strategy " + settings.strategy + " cannot draw shared negatives");
    }

    // Calls find_answers for the head or the tail, or for both if the slot is kEither. The coins' limits are set.
    virtual bool find_entity_answers(Block& block, int slot) const {
        return (slot == kTail || find_answers(block, kHead, block.head)) &&
               (slot == kHead || find_answers(block, kTail, block.tail));
    }

    // Fills `column`, whose ids are set, with the answers of each row. Returns false if the index is damaged.
    virtual bool find_answers(const Block& block, int slot, Column& column) const {
        if (index_[slot].shift)
            return find_some_answers(block, slot, column, block.padded, [](uint32_t k) { return k; });
        return on_cpu_path(settings.cpu_path, [&, slot]() TKD_INLINE_LAMBDA {
            const AnswerIndex index = index_[slot];
            const uint32_t rows = block.padded, ids = candidates(slot), last = uint32_t(index.size - 1);
            column.words = index.words, column.shift = 0;
            if (!index.filtered) {
                std::fill_n(column.filter, rows, 1U);
                std::fill_n(column.log2, rows, 0U);
                std::fill_n(column.count, rows, 1U);
                return true;
            }
            for (uint32_t i = 0; i < rows; ++i) {
                column.filter[i] = std::min(index.links[size_t(block.row[i]) * index.stride], last);
                // Two cache lines hold the count and a filter of the usual size.
                prefetch_past(index.words + column.filter[i], 0);
                prefetch_past(index.words + column.filter[i], 64);
            }
            for (uint32_t i = 0; i < rows; ++i, keep_scalar()) column.count[i] = index.words[column.filter[i]];
            uint32_t damaged = 0;
            for (uint32_t i = 0; i < rows; ++i) {
                const uint32_t count = column.count[i], log2 = column.log2[i] = filter_log2(count, ids);
                damaged |= (count - 1 >= ids) | ((1U << log2) + count > last - column.filter[i]);
                ++column.filter[i];
            }
            return !damaged;
        });
    }

    // Requests the pages of the groups that `find_answers` will read.
    void request_groups(const Block& block, int slot) const {
        const AnswerIndex& index = index_[slot];
        for (uint32_t i = 0; index.filtered && i < block.size; ++i)
            if (const uint64_t start = index.group_of(block.row[i])) request_pages(index.words + start, 256);
    }

    uint32_t candidates(int slot) const { return slot == kRelation ? settings.relations : settings.entities; }

   protected:
    // Finds the answers of the rows `row(0)` to `row(size - 1)`, and lets the others seem to have one answer. This also
    // serves a wide index.
    template <class Row>
    TKD_INLINE bool find_some_answers(const Block& block, int slot, Column& column, uint32_t size, Row row) const {
        const AnswerIndex index = index_[slot];
        column.words = index.words + 1, column.shift = index.shift;  // A filter follows its group's count.
        for (uint32_t i = 0, zero = opaque(0); i < kBlock; ++i)
            column.filter[i] = column.log2[i] = zero, column.count[i] = 1;
        for (uint32_t k = 0; k < size; ++k) {
            const uint32_t i = row(k);
            column.filter[i] = uint32_t(index.group_of(block.row[i]) >> index.shift);
            prefetch_past(column.filter_of(i), 0), prefetch_past(column.filter_of(i), 64);
        }
        bool valid = true;
        for (uint32_t k = 0; k < size; ++k) {
            const uint32_t i = row(k), count = column.count[i] = column.filter_of(i)[-1];
            column.log2[i] = filter_log2(count, candidates(slot));
            const uint64_t end = (uint64_t(column.filter[i]) << index.shift) + group_words(count, candidates(slot), 0);
            valid &= (end <= index.size) & (count - 1 < candidates(slot));
        }
        return valid;
    }

   private:
    template <uint32_t kColumns>
    AnswerIndex read_index(const NamedArrays& arrays, const std::string& prefix) const {
        const uint32_t shift = arrays.has(prefix + "shift") ? *arrays.get<uint32_t>(prefix + "shift") : 0;
        require(shift <= kMaxLinkShift, "the shift of the links is out of range");
        const uint64_t size = arrays.size<uint32_t>(prefix + "words", kMaxLink << shift);
        const uint32_t* const words = arrays.get<uint32_t>(prefix + "words", std::size(kIndexHeader), size);
        return {true, *arrays.get<uint32_t[kColumns]>(prefix + "links", settings.triples), kColumns, words, size,
                shift};
    }

    AnswerIndex index_[3];  // By Slot.
};

// The headers that strategies/table.hpp lists fill this map when the library is loaded.
inline std::map<std::string, Strategy* (*)(const SamplerSettings&, const NamedArrays&)> strategies;

template <class Subclass>
bool register_strategy(const char* name) {
    const auto make = [](const auto& settings, const auto& arrays) -> Strategy* {
        return new Subclass(settings, arrays);
    };
    return strategies.emplace(name, make).second;
}

}  // namespace tkd
