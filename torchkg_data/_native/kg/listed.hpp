// Draws negatives from the lists that a user has mined.
#pragma once

#include <algorithm>

#include "core/distinct_draws.hpp"

namespace tkd {

// Gives each row `count` distinct entries of its list, and then -1 if the list is shorter. A list has `width` entries,
// of which the negative ones come last. The draws depend on the key and on the row's number alone.
inline void draw_listed(uint64_t seed, uint64_t epoch, const int32_t* lists, uint64_t width, const int64_t* owners,
                        const int64_t* rows, uint64_t size, uint64_t count, int64_t* out) {
    const uint64_t key = stream_key(seed, epoch, kListed);
    DistinctDraws draws;
    std::fill_n(out, size * count, -1);
    for (uint64_t i = 0; i < size; ++i) {
        const int32_t* const list = lists + uint64_t(owners[i]) * width;
        const uint64_t length = std::partition_point(list, list + width, [](int32_t id) { return id >= 0; }) - list;
        int64_t* next = out + i * count;
        draws.draw(subkey(key, uint64_t(rows[i])), length, count, [&](uint64_t at) { *next++ = list[at]; });
    }
}

}  // namespace tkd
