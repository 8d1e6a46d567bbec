// The timelines of some facts: each entity's facts as a head, or each entity's facts as a tail, in the order of time.
//
// A list is sorted by time and then by row, so the past is a prefix of it. `by_relation` lists the positions of the
// same edges by relation first, so the past of one relation is a run too.
#pragma once

#include <utility>

#include "kg/index/adjacency.hpp"

namespace tkd {

struct DatedEdge {
    uint32_t other, relation, row, time;

    TKD_INLINE uint64_t moment() const { return uint64_t(time) << 32 | row; }
};

// Moves the start of each range i to its first position for which is_before(i, position) is false. The searches take
// their steps together, so their cache misses overlap. `needs` returns the address that a position will be read from.
template <uint32_t kMost, class Needs, class IsBefore>
TKD_INLINE void search_together(Range* ranges, uint32_t count, Needs needs, IsBefore is_before) {
    uint32_t open[kMost], left = 0;
    for (uint32_t i = 0; i < count; ++i) {
        TKD_PREFETCH(needs(ranges[i].first + ranges[i].size() / 2));
        open[left] = i, left += ranges[i].size() != 0;
    }
    while ((count = std::exchange(left, 0)))
        for (uint32_t k = 0; k < count; ++k) {
            Range& own = ranges[open[k]];
            const uint32_t middle = own.first + own.size() / 2, goes_on = 0U - is_before(open[k], middle);
            own.first += (middle + 1 - own.first) & goes_on, own.end -= (own.end - middle) & ~goes_on;
            TKD_PREFETCH(needs(own.first + own.size() / 2));
            open[left] = open[k], left += own.size() != 0;
        }
}

struct Timeline : ListBounds {
    static constexpr uint32_t kAtOnce = 128;  // The most lists that one call cuts.

    const DatedEdge* edges;
    const uint32_t* by_relation;

    TKD_INLINE const DatedEdge& listed(uint32_t at) const { return edges[std::min(by_relation[at], size - 1)]; }

    // Cuts list i down to the positions in `edges` of its facts from the time `since` to before the time until(i).
    template <class Until>
    void cut(Range* lists, uint32_t count, uint32_t since, Until until) const {
        const auto time_of = [&](uint32_t at) { return edges[at].time; };
        const auto first = [&](uint32_t) { return since; };
        cut_by(lists, count, edges, time_of, since != 0, first, until);
    }

    // Does the same for the facts of relation(i), whose positions are those in `by_relation`.
    template <class Relation, class Until>
    void cut(Range* lists, uint32_t count, Relation relation, uint32_t since, Until until) const {
        const auto key_of = [&](uint32_t at) { return edge_key(listed(at).relation, listed(at).time); };
        const auto first = [&](uint32_t i) { return edge_key(relation(i), since); };
        const auto end = [&](uint32_t i) { return edge_key(relation(i), until(i)); };
        cut_by(lists, count, by_relation, key_of, true, first, end);
    }

   private:
    template <class Item, class Key, class First, class End>
    TKD_INLINE void cut_by(Range* lists, uint32_t count, const Item* items, Key key, bool has_first, First first,
                           End end) const {
        Range ends[kAtOnce];
        std::copy_n(lists, count, ends);
        const auto needs = [&](uint32_t at) { return items + at; };
        search_together<kAtOnce>(ends, count, needs, [&](uint32_t i, uint32_t at) { return key(at) < end(i); });
        for (uint32_t i = 0; i < count; ++i) lists[i].end = ends[i].first;
        if (!has_first) return;
        search_together<kAtOnce>(lists, count, needs, [&](uint32_t i, uint32_t at) { return key(at) < first(i); });
        for (uint32_t i = 0; i < count; ++i) lists[i].end = ends[i].first;
    }
};

}  // namespace tkd
