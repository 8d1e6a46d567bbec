// A Bloom filter of whole facts, with two bytes for each. Unlike the answer index, it is small enough to stay in a
// cache.
#pragma once

#include <vector>

#include "core/random.hpp"

namespace tkd {

class FactFilter {
   public:
    explicit FactFilter(uint32_t facts) : words_(facts / 2 + 1) {}

    struct Place {
        uint32_t word, bits;
    };

    TKD_INLINE Place place_of(uint32_t head, uint32_t relation, uint32_t tail) const {
        const uint32_t hash = bits32(head, tail * kMultiplierB, relation);
        return {uint32_t(uint64_t(hash) * uint32_t(words_.size()) >> 32), 1U << (hash & 31) | 1U << (hash >> 5 & 31)};
    }

    void add(const uint32_t (*triples)[3], uint64_t count) {
        for (uint64_t i = 0; i < count; ++i) {
            const Place place = place_of(triples[i][0], triples[i][1], triples[i][2]);
            words_[place.word] |= place.bits;
        }
    }

    TKD_INLINE uint32_t word(uint32_t at) const { return words_[at]; }

   private:
    std::vector<uint32_t> words_;
};

}  // namespace tkd
