// Groups the slots of a step's gradients by the row of the table that they belong to.
#pragma once

#include <cstdint>
#include <vector>

#include "core/random.hpp"

namespace tkd {

// A group is a chain of slots. Its order depends only on the ids, so its sum is the same with any number of threads.
struct RowGroups {
    static constexpr uint32_t kEnd = UINT32_MAX;

    std::vector<uint32_t> ids;    // The row of each slot. The caller fills this.
    std::vector<uint32_t> first;  // The first slot of each group.
    std::vector<uint32_t> next;   // The slot that follows each slot in its group, or kEnd.

    void group(uint64_t table_rows) {
        const uint32_t slots = uint32_t(ids.size()), bits = bit_width(slots) + 2;
        // A small table needs no hashing: each row has a bucket of its own.
        const bool direct = table_rows <= uint64_t(1) << bits;
        const uint32_t factor = direct ? 1 : kGolden32, shift = direct ? 0 : 32 - bits;
        const uint32_t mask = direct ? UINT32_MAX : (1U << bits) - 1;
        buckets_.assign(direct ? table_rows : uint64_t(1) << bits, kEnd);
        next.resize(slots);
        for (uint32_t slot = slots; slot--;) {
            uint32_t at = ids[slot] * factor >> shift;
            while (!direct && buckets_[at] != kEnd && ids[buckets_[at]] != ids[slot]) at = (at + 1) & mask;
            next[slot] = buckets_[at];
            buckets_[at] = slot;
        }
        first.resize(slots + 1);
        uint32_t count = 0;
        for (const uint32_t slot : buckets_) {
            first[count] = slot;
            count += slot != kEnd;
        }
        first.resize(count);
    }

   private:
    std::vector<uint32_t> buckets_;
};

}  // namespace tkd
