// The uniform strategy's proposer for AVX2. Each lane is one positive, so a row of the tile is contiguous in the flat
// layout too.
//
// There are two ways to screen the draws. One looks up every draw in its Bloom filter. The other visits only the
// queries that have several answers, which is faster if those are few.
#pragma once

#include "kg/block.hpp"

#ifdef TKD_X86

namespace tkd {

class Avx2Proposer {
   public:
    template <bool kCoin>
    TKD_AVX2 static void propose(const Block& block, const Replacement& replacement, Tile& tile) {
        const Column* const columns[2] = {replacement.first, replacement.second};
        uint32_t cost = 0;
        for (uint32_t side = 0; side <= kCoin; ++side)
            for (uint32_t i = 0; i < block.padded; ++i)
                cost += (columns[side]->count[i] > 1) + (columns[side]->count[i] > kFewAnswers);
        if (kQueryCost * cost > block.padded * tile.depth) return draw<kCoin, true>(block, replacement, tile);
        draw<kCoin, false>(block, replacement, tile);
        for (uint32_t side = 0; side <= kCoin; ++side)
            screen_queries(block, *columns[side], side ? kTailFlag : 0, replacement.candidates - 1, tile);
    }

   private:
    typedef uint32_t Unsigned __attribute__((vector_size(32), may_alias));
    typedef int32_t Signed __attribute__((vector_size(32), may_alias));

    // Draws are compared with up to this many answers. A query with more has its filter looked up.
    static constexpr uint32_t kFewAnswers = 6;
    // Visiting a query costs as much as looking up this many draws, and twice that if it has many answers.
    static constexpr uint32_t kQueryCost = 24;
    static constexpr uint32_t kVectors = kDepth / kLanes;

    TKD_AVX2 static TKD_INLINE Unsigned load(const void* from) { return *static_cast<const Unsigned*>(from); }
    TKD_AVX2 static TKD_INLINE Unsigned all(uint32_t value) { return Unsigned(_mm256_set1_epi32(int32_t(value))); }
    TKD_AVX2 static TKD_INLINE uint32_t top_bits(Signed lanes) { return uint32_t(_mm256_movemask_ps(__m256(lanes))); }

    // This is bits32, for a caller that has already added the counter to the key's low half.
    TKD_AVX2 static TKD_INLINE Unsigned mix(Unsigned x, Unsigned key_high) {
        x = (x ^ (x >> 16)) * kMultiplierA + key_high;
        x = (x ^ (x >> 15)) * kMultiplierB;
        return x ^ (x >> 15);
    }

    // Returns the ids that the random bits choose, among the `range` ids that are not the original.
    TKD_AVX2 static TKD_INLINE Unsigned ids_of(Unsigned bits, uint32_t range, Unsigned original) {
        const __m256i even = _mm256_srli_epi64(_mm256_mul_epu32(__m256i(bits), __m256i(all(range))), 32);
        const __m256i odd = _mm256_mul_epu32(_mm256_srli_epi64(__m256i(bits), 32), __m256i(all(range)));
        const Unsigned id = Unsigned(_mm256_blend_epi32(even, odd, 0xaa));
        return id + 1 + Unsigned(Signed(original) > Signed(id));
    }

    template <bool kCoin>
    TKD_AVX2 static TKD_INLINE Unsigned choose(Signed tail, const uint32_t* first, const uint32_t* second) {
        if (!kCoin) return load(first);
        return Unsigned(_mm256_blendv_epi8(__m256i(load(first)), __m256i(load(second)), __m256i(tail)));
    }

    // These are `filter_word` and `filter_bits`, for eight ids.
    struct Probe {
        Unsigned offsets, masks;

        TKD_AVX2 TKD_INLINE void set(Unsigned id, Unsigned filter, Unsigned log2) {
            const Unsigned high = id >> 5 >> log2;
            offsets = filter + (id >> 5) - (high << log2);
            masks = all(1) << (id & 31) | all(1) << ((id + high) & 31);
        }

        TKD_INLINE uint32_t offset(uint32_t lane) const {
            return reinterpret_cast<const volatile uint32_t*>(&offsets)[lane];
        }

        // Eight plain loads beat the gather instruction on AMD, and on Intel with its microcode fix.
        TKD_AVX2 TKD_INLINE uint32_t suspects(const uint32_t* words) const {
            __m256i lane[kLanes];
            for (uint32_t k = 0; k < kLanes; ++k) lane[k] = __m256i(all(words[offset(k)]));
            const __m256i low = _mm256_blend_epi32(_mm256_blend_epi32(lane[0], lane[1], 0x02),
                                                   _mm256_blend_epi32(lane[2], lane[3], 0x08), 0x0c);
            const __m256i high = _mm256_blend_epi32(_mm256_blend_epi32(lane[4], lane[5], 0x20),
                                                    _mm256_blend_epi32(lane[6], lane[7], 0x80), 0xc0);
            return top_bits((masks & ~Unsigned(_mm256_blend_epi32(low, high, 0xf0))) == 0);
        }
    };

    // Without kScreens, only the draws with biased bits become suspects.
    template <bool kCoin, bool kScreens>
    TKD_AVX2 static void draw(const Block& block, const Replacement& replacement, Tile& tile) {
        const Column &first = *replacement.first, &second = *replacement.second;
        const uint32_t range = replacement.candidates - 1, bound = rejection_bound(range);
        const uint32_t rows = block.padded, depth = tile.depth, *const words = first.words;
        // Eight rows are looked up only once the next eight are drawn, by when their prefetches have arrived.
        Probe waiting[2][kDepth];
        const auto screen = [&](uint32_t i) TKD_AVX2 TKD_INLINE_LAMBDA {
            for (uint32_t j = 0; j < depth; ++j)
                tile.suspects[j][i / 8] = uint8_t(waiting[i / kLanes % 2][j].suspects(words));
        };
        for (uint32_t i = 0; i < rows; i += kLanes) {
            const Unsigned key_high = load(block.key_high + i);
            Unsigned counter = load(block.key_low + i) + 2 * tile.first * kGolden32;
            Probe* const probes = waiting[i / kLanes % 2];
            for (uint32_t j = 0; j < depth; ++j, counter += 2 * kGolden32) {
                const Unsigned bits = mix(counter, key_high);
                Signed tail = {};
                if (kCoin) tail = Signed(mix(counter + kGolden32, key_high) >> 1) > Signed(load(block.head_limit + i));
                const Unsigned id = ids_of(bits, range, choose<kCoin>(tail, first.id + i, second.id + i));
                *reinterpret_cast<Unsigned*>(&tile.draws[j][i]) = id | (Unsigned(tail) & kTailFlag);
                const Signed is_fair = bits * range >= bound;
                if (!kScreens) {
                    tile.suspects[j][i / 8] = uint8_t(~top_bits(is_fair));
                    continue;
                }
                probes[j].set(id, choose<kCoin>(tail, first.filter + i, second.filter + i),
                              choose<kCoin>(tail, first.log2 + i, second.log2 + i));
                probes[j].masks &= Unsigned(is_fair);  // An empty mask makes a suspect, whatever the filter holds.
                for (uint32_t k = 0; j && k < kLanes; ++k) TKD_PREFETCH(words + probes[j - 1].offset(k));
            }
            if (kScreens && i) screen(i - kLanes);
        }
        if (kScreens) screen(rows - kLanes);
    }

    // Lists the rows that have from `least` to `most` answers, and returns their number.
    TKD_AVX2 static TKD_INLINE uint32_t list_rows(const Block& block, const Column& column, uint32_t least,
                                                  uint32_t most, uint8_t* rows) {
        uint32_t size = 0;
        for (uint32_t base = 0; base < block.padded; base += 64) {
            uint64_t bits = 0;
            for (uint32_t k = 0; k < std::min(64U, block.padded - base); k += kLanes)
                bits |= uint64_t(top_bits(load(column.count + base + k) - least <= most - least)) << k;
            for (; bits; bits &= bits - 1) rows[size++] = uint8_t(base + lowest_bit(bits));
        }
        return size;
    }

    // Here each lane is one negative of a single positive. Making its draws again is faster than transposing them.
    TKD_AVX2 static void screen_queries(const Block& block, const Column& column, uint32_t flag, uint32_t range,
                                        Tile& tile) {
        uint8_t few[kBlock], many[kBlock];
        const uint32_t few_count = list_rows(block, column, 2, kFewAnswers, few);
        const uint32_t many_count = list_rows(block, column, kFewAnswers + 1, UINT32_MAX, many);
        const Unsigned counters = (Unsigned{0, 1, 2, 3, 4, 5, 6, 7} + tile.first) * (2 * kGolden32);
        const auto ids = [&](uint32_t i, uint32_t v) TKD_AVX2 TKD_INLINE_LAMBDA {
            const Unsigned counter = counters + v * 2 * kLanes * kGolden32 + block.key_low[i];
            return ids_of(mix(counter, all(block.key_high[i])), range, all(column.id[i]));
        };
        const uint32_t wanted = _bzhi_u32(~0U, tile.depth);
        const auto mark = [&](uint32_t i, uint32_t hits) TKD_AVX2 TKD_INLINE_LAMBDA {
            for (hits &= wanted; hits; hits &= hits - 1) {
                const uint32_t j = lowest_bit(hits);
                tile.suspects[j][i / 8] |= uint8_t(((tile.draws[j][i] & kTailFlag) == flag) << i % 8);
            }
        };
        for (const uint8_t* row = few; row < few + few_count; ++row) {
            Unsigned drawn[kVectors];
            Signed equal[kVectors] = {};
            for (uint32_t v = 0; v < kVectors; ++v) drawn[v] = ids(*row, v);
            // The last answer is repeated, because a loop to the count would mispredict.
            const uint32_t *const answers = column.answers(*row), last = column.count[*row] - 1;
            for (uint32_t a = 0; a < kFewAnswers; ++a)
                for (uint32_t v = 0; v < kVectors; ++v) equal[v] |= drawn[v] == answers[std::min(a, last)];
            uint32_t hits = 0;
            for (uint32_t v = 0; v < kVectors; ++v) hits |= top_bits(equal[v]) << v * kLanes;
            mark(*row, hits);
        }
        // All the look-ups come before any branch on their results, so that their cache misses overlap.
        uint32_t hits[kBlock];
        for (uint32_t k = 0; k < many_count; ++k) {
            const uint32_t i = many[k];
            Probe probes[kVectors];
            for (uint32_t v = 0; v < kVectors; ++v)
                probes[v].set(ids(i, v), all(column.filter[i]), all(column.log2[i]));
            hits[k] = 0;
            for (uint32_t v = 0; v < kVectors; ++v) hits[k] |= probes[v].suspects(column.words) << v * kLanes;
        }
        for (uint32_t k = 0; k < many_count; ++k) mark(many[k], hits[k]);
    }
};

}  // namespace tkd

#endif
