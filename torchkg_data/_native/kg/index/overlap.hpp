// Finds the facts that two lists share, by one pass over the longer list.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/cpu.hpp"
#include "core/parallel.hpp"
#include "core/random.hpp"

namespace tkd {

template <class Id>
struct FactList {
    const Id* triples;
    const int64_t* times;  // This is null if the facts have no times.
    uint32_t rows;

    int64_t time(uint64_t row) const { return times ? times[row] : 0; }

    // Only the high bits are well mixed.
    TKD_INLINE uint64_t hash(uint64_t row) const {
        const Id* ids = triples + row * 3;
        const uint64_t ends = (uint64_t(ids[0]) << 32 ^ uint64_t(ids[2])) * kGolden64;
        return (ends ^ ends >> 32 ^ uint64_t(ids[1]) ^ uint64_t(time(row)) << 32) * 0xbf58476d1ce4e5b9ULL;
    }

    bool same(uint64_t row, const FactList& other, uint64_t other_row) const {
        return std::equal(triples + row * 3, triples + row * 3 + 3, other.triples + other_row * 3) &&
               time(row) == other.time(other_row);
    }
};

// A hash set of a list's rows. A Bloom filter before it answers most look-ups without a branch that is hard to predict.
template <class Id>
class FactSet {
   public:
    explicit FactSet(FactList<Id> facts) : facts_(facts) {
        while ((1ULL << (64 - shift_)) < 2ULL * facts.rows) --shift_;
        slots_.resize(1ULL << (64 - shift_));
        filter_.resize(slots_.size());
        for (uint32_t row = 0; row < facts.rows; ++row) {
            const uint64_t hash = facts.hash(row);
            filter_[hash >> shift_] |= bits_of(hash);
            slots_[slot_of(hash, facts, row)] = row + 1;
        }
    }

    TKD_INLINE bool has(const FactList<Id>& list, uint64_t row) const {
        const uint64_t hash = list.hash(row);
        return (filter_[hash >> shift_] & bits_of(hash)) == bits_of(hash) && slots_[slot_of(hash, list, row)];
    }

   private:
    static TKD_INLINE uint16_t bits_of(uint64_t hash) { return uint16_t(1 << (hash >> 27 & 15) | 1 << (hash >> 23 & 15)); }

    // Returns the slot that holds the fact, or else the free slot that would.
    uint64_t slot_of(uint64_t hash, const FactList<Id>& list, uint64_t row) const {
        uint64_t at = hash >> shift_;
        while (slots_[at] && !facts_.same(slots_[at] - 1, list, row)) at = (at + 1) & (slots_.size() - 1);
        return at;
    }

    const FactList<Id> facts_;
    uint32_t shift_ = 63;
    std::vector<uint32_t> slots_;  // Each is a row plus 1, or 0 if it is free.
    std::vector<uint16_t> filter_;
};

// Sets marks[row] for each row of `facts` that `others` has too, and touches no other mark.
template <class Id>
void mark_shared(FactList<Id> facts, FactList<Id> others, uint8_t* marks, Parallel parallel) {
    constexpr uint64_t kPart = 1 << 15;
    const FactSet<Id> set(others);
    parallel.limited(facts.rows, kPart).for_each(uint32_t((facts.rows + kPart - 1) / kPart), [&](uint64_t part) {
        const FactList<Id> list = facts;
        for (uint64_t row = part * kPart, end = std::min<uint64_t>(row + kPart, list.rows); row < end; ++row)
            if (set.has(list, row)) marks[row] = 1;
    });
}

}  // namespace tkd
