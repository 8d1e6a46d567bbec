// Counter-based random bits: every draw is a function of (seed, epoch, purpose, row, counter).
#pragma once

#include <cstdint>

#include "core/cpu.hpp"

namespace tkd {

// Separates the streams of one seed and epoch. Every batch depends on these values, so never change one.
enum Purpose : uint64_t {
    kOrder = 1,
    kNegatives = 2,
    kPositives = 3,
    kShared = 4,
    kNeighbours = 5,
    kRivals = 6,
    kListed = 7
};

constexpr uint64_t kGolden64 = 0x9e3779b97f4a7c15ULL;
constexpr uint32_t kGolden32 = 0x9e3779b9U;
constexpr uint32_t kMultiplierA = 0x21f0aaadU;
constexpr uint32_t kMultiplierB = 0x735a2d97U;

// A bijection in which every input bit affects every output bit. The constants are those of SplitMix64.
TKD_INLINE uint64_t mix64(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
    return x ^ (x >> 31);
}

// Derives the key of item `index` from `key`, such as that of a row from a stream's, or of a draw from a row's.
TKD_INLINE uint64_t subkey(uint64_t key, uint64_t index) { return mix64(key + (index + 1) * kGolden64); }

// Each part passes through the mixer on its own, so (seed 0, epoch 1) is unrelated to (1, 0).
inline uint64_t stream_key(uint64_t seed, uint64_t epoch, Purpose purpose) {
    return subkey(subkey(subkey(0, seed), epoch), purpose);
}

// Returns 32 bits from the halves of a key and a counter, using only operations that vector units have.
TKD_INLINE uint32_t bits32(uint32_t key_low, uint32_t key_high, uint32_t counter) {
    uint32_t x = key_low + counter * kGolden32;
    x = (x ^ (x >> 16)) * kMultiplierA + key_high;
    x = (x ^ (x >> 15)) * kMultiplierB;
    return x ^ (x >> 15);
}

// (bits * range) >> 32 is exactly uniform if products with a low half below this bound are rejected (Lemire, 2019).
TKD_INLINE uint32_t rejection_bound(uint32_t range) { return (0U - range) % range; }

// Returns an exactly uniform number in [0, range), for range >= 1. Each try succeeds more often than not.
TKD_INLINE uint32_t uniform_below(uint64_t key, uint32_t range) {
    for (;; key = subkey(key, 0)) {
        const uint64_t product = (key >> 32) * range;
        const uint32_t low = uint32_t(product);
        if (low >= range || low >= rejection_bound(range)) return uint32_t(product >> 32);
    }
}

TKD_INLINE uint64_t high_product(uint64_t a, uint64_t b) {
#ifdef __SIZEOF_INT128__
    return uint64_t(static_cast<unsigned __int128>(a) * b >> 64);
#else
    const uint64_t a0 = uint32_t(a), a1 = a >> 32, b0 = uint32_t(b), b1 = b >> 32;
    const uint64_t middle = a1 * b0 + (a0 * b0 >> 32);
    return a1 * b1 + (middle >> 32) + ((a0 * b1 + uint32_t(middle)) >> 32);
#endif
}

// This is uniform_below for a range of up to 64 bits.
TKD_INLINE uint64_t uniform_below64(uint64_t key, uint64_t range) {
    while (key * range < range && key * range < (0 - range) % range) key = subkey(key, 0);
    return high_product(key, range);
}

}  // namespace tkd
