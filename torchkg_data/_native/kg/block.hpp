// The working set of one thread: a block of positives, and a tile of their negatives.
#pragma once

#include "core/lookahead.hpp"
#include "core/permutation.hpp"
#include "kg/index/answer_index.hpp"

namespace tkd {

constexpr uint32_t kBlock = Permutation::kChunk;  // The positives in a block.
constexpr uint32_t kLanes = 8;                    // The positives in a vector.
constexpr uint32_t kDepth = 32;                   // The most negatives of one positive in a tile.

// The column that a negative replaces. With kEither, a coin chooses between the head and the tail.
enum Slot : int { kHead = 0, kRelation = 1, kTail = 2, kEither = 3 };

// Ids are below 2^31, so the top bit of a draw is free to say that the coin chose the tail.
constexpr uint32_t kTailFlag = 0x80000000U;

// One column of a block's triples. The answers of a row are the ids that would give a true triple in that column.
struct alignas(64) Column {
    uint32_t id[kBlock];
    uint32_t filter[kBlock];  // The offset of the row's Bloom filter in `words`, in units of 2^shift words.
    uint32_t log2[kBlock];    // The filter has 2^log2 words.
    uint32_t count[kBlock];   // The number of answers. It equals the number of candidates if none can be drawn.
    const uint32_t* words;    // The words of the answer index.
    uint32_t shift;           // This is 0 unless the index is wide.

    TKD_INLINE const uint32_t* filter_of(uint32_t row) const { return words + (size_t(filter[row]) << shift); }

    // The answers are ascending, and include the row's own id.
    TKD_INLINE const uint32_t* answers(uint32_t row) const {
        return count[row] == 1 ? &id[row] : filter_of(row) + (size_t(1) << log2[row]);
    }
};

struct alignas(64) Block {
    Column head, relation, tail;
    uint32_t row[kBlock];                        // Each positive's row among the training triples.
    uint32_t key_low[kBlock], key_high[kBlock];  // The halves of each positive's random key.
    int32_t head_limit[kBlock];                  // A coin up to this value chooses the head.
    uint32_t size;
    uint32_t padded;  // The size, rounded up to whole vectors. The extra rows are valid, but are never stored.
    uint64_t start;   // The row of the batch at which the block begins.

    // For kEither, this is the head.
    TKD_INLINE Column& column(int slot) { return slot == kRelation ? relation : slot == kTail ? tail : head; }

    TKD_INLINE uint64_t key(uint32_t i) const { return uint64_t(key_high[i]) << 32 | key_low[i]; }

    TKD_INLINE uint32_t candidate_bits(uint32_t i, uint32_t negative) const {
        return bits32(key_low[i], key_high[i], 2 * negative);
    }

    TKD_INLINE int32_t coin(uint32_t i, uint32_t negative) const {
        return int32_t(bits32(key_low[i], key_high[i], 2 * negative + 1) >> 1);
    }
};

// Says what the negatives of a tile replace. If the slot is kEither, `first` is the head and `second` the tail.
// Otherwise both are the column of the slot.
struct Replacement {
    int slot;
    const Column *first, *second;
    uint32_t candidates;  // The number of entities or of relations, which is at least 2.
};

// draws[j][i] is negative number `first + j` of the block's positive i, for j below `depth`.
struct alignas(64) Tile {
    uint32_t draws[kDepth][kBlock];
    uint8_t suspects[kDepth][kBlock / 8];  // A bit marks each draw that may have to be made again.
    uint32_t first, depth;
    Lookahead ahead;  // The memory in which the tile will be stored. A strategy may prefetch it as it draws.
};

}  // namespace tkd
