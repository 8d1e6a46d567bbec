// Checks the suspects of a tile, and draws each true answer again from the legal ids alone.
//
// The result is exactly uniform. With E candidates and n answers, a legal id is proposed with probability
// 1 / (E - 1), and drawn here with probability (n - 1) / (E - 1) / (E - n). The sum is 1 / (E - n).
#pragma once

#include "core/bytes.hpp"
#include "kg/block.hpp"

namespace tkd {

class RejectionFallback {
   public:
    // A caller that draws again by itself passes `found`. Each true answer then only sets bit j of found[side][row].
    TKD_INLINE RejectionFallback(const Block& block, const Replacement& replacement, Tile& tile,
                                 uint32_t (*found)[kBlock] = nullptr)
        : block_(block), replacement_(replacement), tile_(tile), found_(found) {}

    TKD_INLINE void run() {
        for (uint32_t j = 0; j < tile_.depth; ++j)
            for (uint32_t base = 0; base < block_.size; base += 64) {
                uint64_t bits = load_word<uint64_t>(tile_.suspects[j] + base / 8);
                if (block_.size - base < 64) bits &= (uint64_t(1) << (block_.size - base)) - 1;
                for (; bits; bits &= bits - 1) add(base + lowest_bit(bits), j);
                if (size_ > kCapacity - 64) flush();
            }
        flush();
    }

   private:
    static constexpr uint32_t kCapacity = 256;

    struct Suspect {
        const uint32_t* answers;
        uint32_t count;
        uint32_t target;      // The value that the search looks for.
        uint32_t low, width;  // The part of `answers` that is left to search.
        uint16_t row, negative;
        bool certain;  // The suspect needs a new draw whatever a search would find.
    };

    TKD_INLINE void add(uint32_t row, uint32_t j) {
        const uint32_t draw = tile_.draws[j][row], range = replacement_.candidates - 1;
        const Column& column = draw & kTailFlag ? *replacement_.second : *replacement_.first;
        const uint32_t count = column.count[row], log2 = column.log2[row];
        const bool exact_filter = (range >> 5 >> log2) == 0;
        const bool certain = exact_filter || (!found_ && block_.candidate_bits(row, tile_.first + j) * range < bound_);
        suspects_[size_++] = {column.answers(row), count,         draw & ~kTailFlag, 0,
                              certain ? 1 : count, uint16_t(row), uint16_t(j),       certain};
    }

    // Runs a binary search for each suspect, and leaves in `low` the last position whose value is at most `target`,
    // or 0. The value at position p is answers[p]. With kGaps it is answers[p] - p, the number of legal ids below
    // that answer. All the searches advance together, so that their cache misses overlap.
    template <bool kGaps>
    TKD_INLINE void search() {
        uint16_t open[kCapacity];
        uint32_t remaining = 0;
        for (uint32_t s = 0; s < size_; ++s) {
            open[remaining] = uint16_t(s);
            remaining += suspects_[s].width > 1;
            TKD_PREFETCH(suspects_[s].answers + suspects_[s].width / 2);
        }
        while (remaining) {
            uint32_t kept = 0;
            for (uint32_t k = 0; k < remaining; ++k) {
                Suspect& s = suspects_[open[k]];
                const uint32_t half = s.width / 2, probe = s.low + half;
                s.low += half & (0U - (s.answers[probe] - (kGaps ? probe : 0) <= s.target));
                s.width -= half;
                TKD_PREFETCH(s.answers + s.low + s.width / 2);
                open[kept] = open[k];
                kept += s.width > 1;
            }
            remaining = kept;
        }
    }

    TKD_INLINE void flush() {
        search<false>();
        uint32_t rejected = 0;
        for (uint32_t k = 0; k < size_; ++k) {
            const Suspect s = suspects_[k];
            suspects_[rejected] = s;
            rejected += s.certain || s.answers[s.low] == s.target;
        }
        size_ = found_ ? 0 : rejected;
        for (uint32_t k = 0; found_ && k < rejected; ++k) {
            const Suspect& s = suspects_[k];
            found_[tile_.draws[s.negative][s.row] >> 31][s.row] |= 1U << s.negative;
        }
        for (uint32_t k = 0; k < size_; ++k) {
            Suspect& s = suspects_[k];
            s.target =
                uniform_below(subkey(block_.key(s.row), tile_.first + s.negative), replacement_.candidates - s.count);
            s.low = 0;
            s.width = s.count;
        }
        search<true>();
        for (uint32_t k = 0; k < size_; ++k) {
            const Suspect& s = suspects_[k];
            const uint32_t answers_below = s.low + (s.answers[s.low] - s.low <= s.target);
            uint32_t& draw = tile_.draws[s.negative][s.row];
            draw = (draw & kTailFlag) | (s.target + answers_below);
        }
        size_ = 0;
    }

    const Block& block_;
    const Replacement replacement_;
    Tile& tile_;
    uint32_t (*const found_)[kBlock];
    const uint32_t bound_ = rejection_bound(replacement_.candidates - 1);
    uint32_t size_ = 0;
    Suspect suspects_[kCapacity];
};

}  // namespace tkd
