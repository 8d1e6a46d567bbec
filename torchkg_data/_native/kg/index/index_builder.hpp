// Finds repeated triples and builds the answer index, from one pass of a Grouping at a time.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "kg/index/answer_index.hpp"
#include "kg/index/grouping.hpp"

namespace tkd {

// Sets repeated[row] for each later copy of a triple in the current pass. The grouping's column is kNoColumn.
inline void mark_repeats(const Grouping& grouping, uint8_t* repeated) {
    grouping.parallel().for_each(grouping.buckets(), [&](uint32_t bucket) {
        grouping.for_each_group(bucket, [&](const Entry* group, uint32_t count) {
            for (uint32_t i = 1; i < count; ++i) repeated[group[i].row] = 1;
        });
    });
}

// Copies the triples that are not marked to `out`, in order, and returns their number. `out` may be at or before
// `triples` in the same array.
inline uint64_t copy_unmarked(const int32_t* triples, const uint8_t* marks, uint64_t size, int32_t* out) {
    uint64_t kept = 0;
    for (uint64_t start = 0, end; start < size; start = end + 1) {
        const void* mark = std::memchr(marks + start, 1, size - start);
        end = mark ? static_cast<const uint8_t*>(mark) - marks : size;
        std::memmove(out + kept * 3, triples + start * 3, (end - start) * 3 * sizeof *triples);
        kept += end - start;
    }
    return kept;
}

// An index that is being built. `links` and the unused part of `words` must start as zeros.
struct IndexDraft {
    uint32_t* links;
    uint32_t stride;
    uint32_t* words;
    uint64_t capacity, used;
    uint32_t candidates, shift;
    uint32_t largest_group;
};

// A triple may be in several rows, which lie side by side in its group.
inline uint32_t distinct_answers(const Entry* group, uint32_t rows) {
    uint32_t count = 1;
    for (uint32_t i = 1; i < rows; ++i) count += Grouping::answer_of(group[i]) != Grouping::answer_of(group[i - 1]);
    return count;
}

// Appends the groups of the current pass.
inline void append_groups(const Grouping& grouping, IndexDraft& draft) {
    std::vector<uint64_t> starts(grouping.buckets() + 1);
    std::vector<uint32_t> largest(grouping.buckets());
    grouping.parallel().for_each(grouping.buckets(), [&](uint32_t bucket) {
        uint64_t words = 0;
        uint32_t most = 0;
        grouping.for_each_group(bucket, [&](const Entry* group, uint32_t rows) {
            const uint32_t count = distinct_answers(group, rows);
            if (count == 1) return;
            words += group_words(count, draft.candidates, draft.shift);
            most = std::max(most, count);
        });
        starts[bucket + 1] = words;
        largest[bucket] = most;
    });
    starts[0] = draft.used;
    for (uint32_t bucket = 0; bucket < grouping.buckets(); ++bucket) {
        starts[bucket + 1] += starts[bucket];
        draft.largest_group = std::max(draft.largest_group, largest[bucket]);
    }
    if (starts.back() > std::min(draft.capacity, kMaxLink << draft.shift))
        throw std::overflow_error("the graph is too large: its index does not fit the links");
    draft.used = starts.back();

    grouping.parallel().for_each(grouping.buckets(), [&](uint32_t bucket) {
        if (starts[bucket] == starts[bucket + 1]) return;
        uint64_t offset = starts[bucket];
        const Entry* const last = grouping.end_of_groups(bucket) - 1;
        grouping.for_each_group(bucket, [&](const Entry* group, uint32_t rows) {
            const uint32_t count = distinct_answers(group, rows), link = uint32_t(offset >> draft.shift);
            if (count == 1) return;
            const Entry *next = group, *const end = group + rows;
            write_group(draft.words + offset, count, draft.candidates, [&](uint32_t) {
                const uint32_t answer = Grouping::answer_of(*next);
                do {
                    draft.links[size_t(next->row) * draft.stride] = link;
                    TKD_PREFETCH(draft.links + size_t(std::min(next + 24, last)->row) * draft.stride);
                } while (++next < end && Grouping::answer_of(*next) == answer);
                return answer;
            });
            offset += group_words(count, draft.candidates, draft.shift);
        });
    });
}

}  // namespace tkd
