// The uniform strategy: every legal id is equally likely.
//
// A proposer draws any id but the original. The draw is a suspect if the Bloom filter of its query may hold it, or if
// its random bits would bias the reduction to a range. Most draws are no suspects, and RejectionFallback settles the
// others. The proposers for all CPU paths give the same draws and suspects.
#pragma once

#include <cstring>
#include <optional>

#include "kg/index/fact_filter.hpp"
#include "kg/rejection_fallback.hpp"
#include "kg/strategies/uniform_avx2.hpp"
#include "kg/strategies/uniform_avx512.hpp"
#include "kg/strategy.hpp"

namespace tkd {

// A wide index needs offsets of 64 bits, which only this proposer has.
template <class Offset>
struct PortableProposer {
    template <bool kCoin>
    static void propose(const Block& block, const Replacement& replacement, Tile& tile) {
        const Column &first = *replacement.first, &second = *replacement.second;
        const uint32_t range = replacement.candidates - 1, bound = rejection_bound(range);
        const uint32_t rows = block.padded, *const words = first.words;
        const uint32_t shift = sizeof(Offset) > 4 ? first.shift : 0;
        uint32_t word_masks[2][kBlock];
        for (uint32_t i = 0; i < rows; ++i) word_masks[0][i] = (1U << first.log2[i]) - 1;
        for (uint32_t i = 0; kCoin && i < rows; ++i) word_masks[1][i] = (1U << second.log2[i]) - 1;
        for (uint32_t j = 0; j < tile.depth; ++j) {
            const uint32_t negative = tile.first + j;
            // The first loop has no look-ups, branches or variable shifts, so compilers vectorise it for any CPU.
            uint32_t draws[kBlock], biased = 0;
            Offset offsets[kBlock];
            for (uint32_t i = 0; i < rows; ++i) {
                const uint32_t tail = kCoin ? 0U - (block.coin(i, negative) > block.head_limit[i]) : 0;
                const auto of_side = [=](const uint32_t* heads, const uint32_t* tails) TKD_INLINE_LAMBDA {
                    return kCoin ? heads[i] ^ ((heads[i] ^ tails[i]) & tail) : heads[i];
                };
                const uint64_t product = uint64_t(block.candidate_bits(i, negative)) * range;
                uint32_t id = uint32_t(product >> 32);
                id += int32_t(id) >= int32_t(of_side(first.id, second.id));
                draws[i] = id | (tail & kTailFlag);
                offsets[i] = (Offset(of_side(first.filter, second.filter)) << shift) +
                             (id >> 5 & of_side(word_masks[0], word_masks[1]));
                biased |= 0U - (uint32_t(product) < bound);
            }
            std::memcpy(tile.draws[j], draws, rows * sizeof(uint32_t));
            // An id has two bits in the filter. Few draws find the first, and only those look for the second.
            uint32_t hits[kBlock + 1];
            size_t count = 0;
            for (uint32_t base = 0; base < rows; base += kLanes) {
                tile.ahead.step<kCoin ? 4 : 2>();
                for (uint32_t k = 0; k < kLanes; ++k) {
                    hits[count] = base + k;
                    count += words[offsets[base + k]] >> (draws[base + k] & 31) & 1;
                }
            }
            uint8_t* const suspects = tile.suspects[j];
            std::memset(suspects, 0, kBlock / 8);
            for (size_t k = 0; k < count; ++k) {
                const uint32_t i = hits[k], id = draws[i] & ~kTailFlag;
                const uint32_t log2 = (draws[i] & kTailFlag ? second : first).log2[i];
                suspects[i / 8] |= (words[offsets[i]] >> ((id + (id >> 5 >> log2)) & 31) & 1) << i % 8;
            }
            for (uint32_t i = 0; biased && i < rows; ++i)
                suspects[i / 8] |= (block.candidate_bits(i, negative) * range < bound) << i % 8;
        }
    }
};

struct UniformStrategy : Strategy {
    using Strategy::Strategy;

    void draw(const Block& block, const Replacement& replacement, Tile& tile) const override {
        const bool coin = replacement.slot == kEither;
        auto propose = coin ? PortableProposer<uint32_t>::propose<true> : PortableProposer<uint32_t>::propose<false>;
#ifdef TKD_X86
        if (settings.cpu_path >= kAvx2) propose = coin ? Avx2Proposer::propose<true> : Avx2Proposer::propose<false>;
        if (settings.cpu_path == kAvx512 && Avx512Proposer::suits(block, tile))
            propose = coin ? Avx512Proposer::propose<true> : Avx512Proposer::propose<false>;
#endif
        if (replacement.first->shift)
            propose = coin ? PortableProposer<uint64_t>::propose<true> : PortableProposer<uint64_t>::propose<false>;
        propose(block, replacement, tile);
        on_cpu_path(settings.cpu_path, [&]() TKD_INLINE_LAMBDA { RejectionFallback(block, replacement, tile).run(); });
    }

    void draw_shared(uint64_t key, uint32_t, int64_t* ids, uint64_t count) const override {
        for (uint64_t j = 0; j < count; ++j) ids[j] = uniform_below64(subkey(key, j), settings.entities);
    }
};

// With few negatives, a positive costs little more than the cache misses of its answers. A filter of all the facts
// then clears most draws beforehand, so that those answers are never read.
class UniformEntities : public UniformStrategy {
   public:
    UniformEntities(const SamplerSettings& given, const NamedArrays& arrays) : UniformStrategy(given, arrays) {
        if (!settings.filter_entities || settings.chunk_size || settings.neg_ent > kMostNegatives) return;
        const uint64_t more = arrays.has("also_true") ? arrays.size<uint32_t[3]>("also_true") : 0;
        if (settings.triples + more > kMostFacts || settings.entities < 2) return;
        facts_.emplace(uint32_t(settings.triples + more));
        facts_->add(arrays.get<uint32_t[3]>("triples", settings.triples), settings.triples);
        if (more) facts_->add(arrays.get<uint32_t[3]>("also_true"), more);
        prefetched.clear();
    }

    bool find_entity_answers(Block& block, int slot) const override {
        if (!facts_) return Strategy::find_entity_answers(block, slot);
        return on_cpu_path(settings.cpu_path, [&, slot]() TKD_INLINE_LAMBDA {
            uint8_t is_suspect[kBlock] = {}, rows[kBlock];
            for (uint32_t negative = 0; negative < settings.neg_ent; ++negative)
                screen(block, slot, negative, is_suspect);
            uint32_t count = 0;
            for (uint32_t base = 0; base < kBlock; base += 64) {
                uint64_t bits = 0;
                for (uint32_t k = 0; k < 64; k += 8) bits |= uint64_t(packed_flags(is_suspect + base + k)) << k;
                for (; bits; bits &= bits - 1) rows[count++] = uint8_t(base + lowest_bit(bits));
            }
            const auto row = [&](uint32_t k) TKD_INLINE_LAMBDA { return rows[k]; };
            return (slot == kTail || find_some_answers(block, kHead, block.head, count, row)) &&
                   (slot == kHead || find_some_answers(block, kTail, block.tail, count, row));
        });
    }

   private:
    // Beyond these, the filter costs more look-ups than it saves, or leaves the cache.
    static constexpr uint32_t kMostNegatives = 4, kMostFacts = 1 << 21;

    // Makes the proposers' draws, and marks each row whose draw may be a fact or is biased.
    TKD_INLINE void screen(const Block& block, int slot, uint32_t negative, uint8_t* __restrict is_suspect) const {
        const uint32_t rows = block.padded, range = settings.entities - 1, bound = rejection_bound(range);
        const uint32_t has_coin = slot == kEither, of_tails = slot == kTail;
        uint32_t words[kBlock], masks[kBlock];
        for (uint32_t i = 0; i < rows; ++i) {
            const uint32_t is_tail = 0U - (of_tails | (has_coin & (block.coin(i, negative) > block.head_limit[i])));
            const uint32_t head = block.head.id[i], tail = block.tail.id[i], bits = block.candidate_bits(i, negative);
            uint32_t id = uint32_t(uint64_t(bits) * range >> 32);
            id += int32_t(id) >= int32_t(head ^ ((head ^ tail) & is_tail));
            const FactFilter::Place place =
                facts_->place_of(id ^ ((id ^ head) & is_tail), block.relation.id[i], tail ^ ((tail ^ id) & is_tail));
            words[i] = place.word, masks[i] = place.bits & (0U - (bits * range >= bound));
        }
        for (uint32_t i = 0; i < rows; ++i, keep_scalar()) words[i] = facts_->word(words[i]);
        for (uint32_t i = 0; i < rows; ++i) is_suspect[i] |= !(masks[i] & ~words[i]);
    }

    std::optional<FactFilter> facts_;
};

static const bool kUniformStrategy = register_strategy<UniformEntities>("uniform");

}  // namespace tkd
