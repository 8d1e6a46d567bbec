// Groups the slots of a step's gradients by the row of the table that they belong to.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/random.hpp"
#include "embeddings/matrix.hpp"

namespace tkd {

// A group is a chain of slots. Its order depends only on the ids, so its sum is the same with any number of threads.
struct RowGroups {
    static constexpr uint32_t kEnd = UINT32_MAX;

    std::vector<uint32_t> ids;            // The row of the table that each slot belongs to.
    std::vector<const float*> gradients;  // The gradient of each slot.
    std::vector<uint32_t> first;          // The first slot of each group.
    std::vector<uint32_t> next;           // The slot that follows each slot in its group, or kEnd.

    void clear() { ids.clear(), gradients.clear(); }

    // Adds a slot for each row of `slots`. The id of row i is given[i * step], and must be below `table_rows`.
    void add(const Matrix& slots, const int64_t* given, uint64_t step, uint64_t table_rows) {
        const uint64_t start = ids.size();
        if (start + slots.rows >= 1 << 29) throw std::invalid_argument("a step can have at most 536,870,911 ids");
        ids.resize(start + slots.rows), gradients.resize(start + slots.rows);
        for (uint64_t i = 0; i < slots.rows; ++i) {
            if (uint64_t(given[i * step]) >= table_rows) refuse(given[i * step], table_rows);
            ids[start + i] = uint32_t(given[i * step]), gradients[start + i] = slots[i];
        }
    }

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
    [[noreturn]] static void refuse(int64_t id, uint64_t rows) {
        throw std::out_of_range("the id " + std::to_string(id) + " is not among the " + std::to_string(rows) + " rows");
    }

    std::vector<uint32_t> buckets_;
};

}  // namespace tkd
