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

    // The high bits of this sum are cheap, and good enough for a filter. A table needs them mixed again.
    TKD_INLINE uint64_t hash(uint64_t row) const {
        const Id* ids = triples + row * 3;
        return uint64_t(ids[0]) * kGolden64 + uint64_t(ids[1]) * 0xbf58476d1ce4e5b9ULL +
               uint64_t(ids[2]) * 0x94d049bb133111ebULL + uint64_t(time(row)) * 0xd6e8feb86659fd93ULL;
    }

    bool same(uint64_t row, const FactList& other, uint64_t other_row) const {
        const Id *a = triples + row * 3, *b = other.triples + other_row * 3;
        return a[0] == b[0] && a[1] == b[1] && a[2] == b[2] && time(row) == other.time(other_row);
    }
};

// A hash set of a list's rows, behind a Bloom filter that is small enough for the cache.
template <class Id>
class FactSet {
   public:
    explicit FactSet(FactList<Id> facts) : facts_(facts) {
        while ((1ULL << (64 - shift_)) < 3ULL * facts.rows / 2) --shift_;
        for (uint64_t i = 0; i < 4 * 1024; ++i) patterns_[i / 4] |= 1ULL << (subkey(0, i) & 63);
        slots_.resize(1ULL << (64 - shift_));
        filter_.resize(slots_.size() >> kSlotsPerWord);
        for (uint32_t row = 0; row < facts.rows; ++row) {
            const uint64_t hash = facts.hash(row);
            filter_[hash >> (shift_ + kSlotsPerWord)] |= bits_of(hash);
            slots_[slot_of(hash, facts, row)] = row + 1;
        }
    }

    // Sets marks[row] for each row from `first` to `end` that the set has, and touches no other mark.
    void mark(const FactList<Id> list, uint64_t first, uint64_t end, uint8_t* marks) const {
        const uint64_t* const filter = filter_.data();
        const uint32_t shift = shift_ + kSlotsPerWord;
        uint32_t suspects[kBlock];
        for (; first < end; first += kBlock) {
            uint32_t count = 0;
            for (uint64_t row = first, last = std::min(first + kBlock, end); row < last; ++row) {
                const uint64_t hash = list.hash(row);
                suspects[count] = uint32_t(row);
                count += !(bits_of(hash) & ~filter[hash >> shift]);
            }
            for (uint32_t i = 0; i < count; ++i) TKD_PREFETCH(&slots_[mix64(list.hash(suspects[i])) >> shift_]);
            for (uint32_t i = 0; i < count; ++i)
                if (slots_[slot_of(list.hash(suspects[i]), list, suspects[i])]) marks[suspects[i]] = 1;
        }
    }

   private:
    static constexpr uint32_t kSlotsPerWord = 3;  // As a power of two.
    static constexpr uint64_t kBlock = 1024;

    TKD_INLINE uint64_t bits_of(uint64_t hash) const { return patterns_[uint32_t(hash) >> 22]; }

    // Returns the slot that holds the fact, or else the free slot that would.
    uint64_t slot_of(uint64_t hash, const FactList<Id>& list, uint64_t row) const {
        uint64_t at = mix64(hash) >> shift_;
        while (slots_[at] && !facts_.same(slots_[at] - 1, list, row)) at = (at + 1) & (slots_.size() - 1);
        return at;
    }

    const FactList<Id> facts_;
    uint32_t shift_ = 63 - kSlotsPerWord;
    std::vector<uint32_t> slots_;  // Each is a row plus 1, or 0 if it is free.
    std::vector<uint64_t> filter_;
    uint64_t patterns_[1024] = {};  // Each has up to four bits. Looking one up is faster than making it.
};

// Sets marks[row] for each row of `facts` that `others` has too.
template <class Id>
void mark_shared(FactList<Id> facts, FactList<Id> others, uint8_t* marks, Parallel parallel) {
    constexpr uint64_t kPart = 1 << 15;
    const FactSet<Id> set(others);
    parallel.limited(facts.rows, kPart).for_each(uint32_t((facts.rows + kPart - 1) / kPart), [&](uint64_t part) {
        set.mark(facts, part * kPart, std::min<uint64_t>((part + 1) * kPart, facts.rows), marks);
    });
}

}  // namespace tkd
