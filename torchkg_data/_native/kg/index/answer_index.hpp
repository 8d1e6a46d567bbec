// The format of the answer index, which gives the true answers of each training triple's query.
//
// Each query has a group in `words`, and each triple has a link, which is the offset of that group. The links for
// a triple's head and tail lie side by side. A group is:
//
//     the count of answers | a Bloom filter, of a power of two of words | the answers, ascending
//
// A query with one answer needs no group, since the triple itself holds that answer. Its link is 0, and points at
// the header, which has a count of 1 and an empty filter.
//
// An index of over 2^32 words is wide: its groups start at multiples of 2^shift words, and a link counts those units.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/bytes.hpp"

namespace tkd {

inline constexpr uint32_t kIndexHeader[] = {1, 0, 0};
constexpr uint64_t kMaxLink = 0xffffffffULL;
constexpr uint32_t kMaxLinkShift = 3;  // With this, a triple takes at most one unit for its two groups.

// The default value serves unfiltered sampling, in which a triple's only answer is its own id.
struct AnswerIndex {
    bool filtered = false;
    const uint32_t* links = nullptr;
    uint32_t stride = 0;  // The distance between the links of two triples.
    const uint32_t* words = kIndexHeader;
    uint64_t size = 3;  // The number of words.
    uint32_t shift = 0;

    // Returns the offset of a triple's group, which lies within the words even if the link is damaged.
    TKD_INLINE uint64_t group_of(uint32_t row) const {
        return std::min<uint64_t>(links[size_t(row) * stride], (size - 1) >> shift) << shift;
    }
};

// Returns log2 of a filter's words. Each answer gets one or two words, until every candidate has a bit.
TKD_INLINE uint32_t filter_log2(uint32_t count, uint32_t candidates) {
    // This is the bit_width of `most`, read from a float's exponent, because AVX2 cannot count leading zeros.
    const uint32_t most = std::min(count - 1, (candidates - 1) >> 5), odd = 2 * most + 1;
    const float rounded = float(int32_t(odd & ~(odd >> 1)));
    return (load_word<uint32_t>(reinterpret_cast<const uint8_t*>(&rounded)) >> 23) - 127;
}

// An id has two bits in one word of a filter. Candidates are random, so their own bits serve as the hash.
// In a filter that has a bit for every candidate the two bits coincide, and the filter is exact.
TKD_INLINE uint32_t filter_word(uint32_t id, uint32_t log2) { return (id >> 5) & ((1U << log2) - 1); }

TKD_INLINE uint32_t filter_bits(uint32_t id, uint32_t log2) {
    return 1U << (id & 31) | 1U << ((id + (id >> 5 >> log2)) & 31);
}

// Returns the words of a group, padded to whole units of a link.
TKD_INLINE uint64_t group_words(uint32_t count, uint32_t candidates, uint32_t shift) {
    return ((((uint64_t(1) << filter_log2(count, candidates)) + count) >> shift) + 1) << shift;
}

// Writes a group into words that are zeros. `answer(i)` is called once for each i, in order.
template <class Answer>
TKD_INLINE void write_group(uint32_t* group, uint32_t count, uint32_t candidates, Answer answer) {
    const uint32_t log2 = filter_log2(count, candidates);
    uint32_t *const filter = group + 1, *const answers = filter + (size_t(1) << log2);
    group[0] = count;
    for (uint32_t i = 0; i < count; ++i) {
        const uint32_t id = answers[i] = answer(i);
        filter[filter_word(id, log2)] |= filter_bits(id, log2);
    }
}

}  // namespace tkd
