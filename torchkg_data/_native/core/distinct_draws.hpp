// Draws numbers without replacement, in time that follows the number of draws and not their range.
#pragma once

#include <vector>

#include "core/random.hpp"

namespace tkd {

// Floyd's algorithm. An object keeps its hash table from call to call, so each thread needs its own.
class DistinctDraws {
   public:
    // Calls visit(number) for `count` distinct numbers below `range`. Every such set is equally likely.
    template <class Visit>
    TKD_INLINE void draw(uint64_t key, uint64_t range, uint64_t count, Visit visit) {
        if (count >= range) {
            for (uint64_t number = 0; number < range; ++number) visit(number);
        } else if (range <= 64) {
            for (uint64_t last = range - count, taken = 0; last < range; ++last) {
                uint64_t number = uniform_below64(subkey(key, last), last + 1);
                number += (last - number) & (0 - (taken >> number & 1));  // A branch would often mispredict.
                taken |= uint64_t(1) << number;
                visit(number);
            }
        } else {
            // In a sparse table, a draw seldom meets another, and the branches are predictable.
            const uint64_t slots = uint64_t(count < 32 ? 32 : count < 1024 ? 8 : 2) << bit_width(count);
            if (slots > slots_.size()) slots_.resize(slots);
            stamp_ += kStamp;
            if (!stamp_) std::fill(slots_.begin(), slots_.end(), 0), stamp_ = kStamp;
            for (uint64_t last = range - count; last < range; ++last) {
                uint64_t number = uniform_below64(subkey(key, last), last + 1);
                if (!insert(number, slots - 1)) insert(number = last, slots - 1);
                visit(number);
            }
        }
    }

   private:
    // A slot holds a number in its low bits, and the stamp of a call above them. So no call has to clear the table.
    static constexpr uint64_t kStamp = uint64_t(1) << 40;

    TKD_INLINE bool insert(uint64_t number, uint64_t mask) {
        uint64_t at = number * kGolden64 >> 24 & mask;
        for (; slots_[at] >= stamp_; at = (at + 1) & mask)
            if (slots_[at] == (stamp_ | number)) return false;
        slots_[at] = stamp_ | number;
        return true;
    }

    std::vector<uint64_t> slots_;
    uint64_t stamp_ = 0;
};

// Returns the number at position `rank` among those that are not excluded. The excluded numbers ascend strictly.
template <class Excluded>
TKD_INLINE uint64_t skipping(uint64_t rank, uint64_t count, Excluded excluded) {
    uint64_t low = 0;
    for (uint64_t high = count; low < high;) {
        const uint64_t middle = (low + high) / 2;
        excluded(middle) <= rank + middle ? low = middle + 1 : high = middle;
    }
    return rank + low;
}

}  // namespace tkd
