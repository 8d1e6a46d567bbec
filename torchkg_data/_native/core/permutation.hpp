// A keyed shuffle of [0, size) that can be evaluated at any position, without a table.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/random.hpp"

namespace tkd {

// A Feistel network over a nearly square grid that covers `size`. A value that lands in the few
// cells past `size` goes through the network again (cycle walking).
class Permutation {
   public:
    static constexpr uint32_t kChunk = 128;

    Permutation(uint64_t key, uint32_t size)
        : size_(size),
          column_bits_((bit_width(size - 1) + 1) / 2),
          rows_(uint32_t((uint64_t(size - 1) >> column_bits_) + 1)),
          // A round of a tiny grid carries only a bit or two of its key, so such a grid gets more rounds.
          rounds_(size <= 4096 ? kMaxRounds : 3) {
        for (uint32_t round = 0; round < rounds_; ++round) keys_[round] = subkey(key, round);
    }

    // Replaces each of `count` <= kChunk positions, all below `size`, by the item found there.
    TKD_INLINE void apply(uint32_t* values, uint32_t count) const {
        encrypt(values, count);
        uint32_t outside = 0;
        for (uint32_t i = 0; i < count; ++i) outside |= values[i] >= size_;
        for (uint32_t i = 0; outside && i < count; ++i)
            while (values[i] >= size_) encrypt(values + i, 1);
    }

   private:
    static constexpr uint32_t kMaxRounds = 16;

    // Returns 16 bits, which is enough for either side of the grid.
    static TKD_INLINE uint32_t scramble(uint32_t value, uint32_t key) {
        const uint32_t x = (value ^ key) * kMultiplierA;
        return ((x ^ (x >> 15)) * kMultiplierB) >> 16;
    }

    TKD_INLINE void encrypt(uint32_t* values, uint32_t count) const {
        const uint32_t bits = column_bits_, mask = (1U << bits) - 1, rows = rows_;
        for (uint32_t round = 0; round < rounds_; ++round) {
            const uint32_t low = uint32_t(keys_[round]), high = uint32_t(keys_[round] >> 32);
            for (uint32_t i = 0; i < count; ++i) {
                uint32_t row = values[i] >> bits;
                const uint32_t column = (values[i] + scramble(row, low)) & mask;
                row += (scramble(column, high) * rows) >> 16;
                values[i] = std::min(row, row - rows) << bits | column;
            }
        }
    }

    uint32_t size_, column_bits_, rows_, rounds_;
    uint64_t keys_[kMaxRounds];
};

// Writes first, first + 1, ... modulo `size`, so that positions past an epoch's end repeat its start.
TKD_INLINE void wrapped_positions(uint64_t first, uint32_t size, uint32_t* out, uint32_t count) {
    if (first + count <= size) {
        for (uint32_t i = 0; i < count; ++i) out[i] = uint32_t(first) + i;
    } else {
        for (uint32_t i = 0; i < count; ++i) out[i] = uint32_t((first + i) % size);
    }
}

// Writes the rows at `count` positions from `first` of an epoch's shuffled order.
inline void fill_order(uint64_t seed, uint64_t epoch, uint32_t size, uint64_t first, int64_t* out, uint64_t count) {
    const Permutation permutation(stream_key(seed, epoch, kOrder), size);
    uint32_t rows[Permutation::kChunk];
    for (uint64_t done = 0; done < count; done += Permutation::kChunk) {
        const uint32_t chunk = uint32_t(std::min<uint64_t>(Permutation::kChunk, count - done));
        wrapped_positions(first + done, size, rows, chunk);
        permutation.apply(rows, chunk);
        std::copy_n(rows, chunk, out + done);
    }
}

}  // namespace tkd
