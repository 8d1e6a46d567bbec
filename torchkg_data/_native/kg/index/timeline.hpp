// The timelines of some facts: each entity's facts as a head, or each entity's facts as a tail, in the order of time.
//
// A list is sorted by time and then by row, so the past is a prefix of it. `by_relation` lists the positions of the
// same edges by relation first, so the past of one relation is a run too.
#pragma once

#include "kg/index/adjacency.hpp"

namespace tkd {

struct DatedEdge {
    uint32_t other, relation, row, time;

    TKD_INLINE uint64_t moment() const { return uint64_t(time) << 32 | row; }
};

struct Timeline : ListBounds {
    const DatedEdge* edges;
    const uint32_t* by_relation;

    TKD_INLINE const DatedEdge& listed(uint32_t at) const { return edges[std::min(by_relation[at], size - 1)]; }

    // Returns the positions in `edges` of an entity's facts from the time `since` to before the time `until`.
    TKD_INLINE Range during(uint32_t entity, uint32_t since, uint32_t until) const {
        Range own = bounds(entity);
        own.end = first_not(own, [&](uint32_t at) { return edges[at].time < until; });
        if (since) own.first = first_not(own, [&](uint32_t at) { return edges[at].time < since; });
        return own;
    }

    // Returns the positions in `by_relation` of those facts that have one relation.
    TKD_INLINE Range during(uint32_t entity, uint32_t relation, uint32_t since, uint32_t until) const {
        const auto first_from = [&](Range own, uint32_t time) {
            const uint64_t key = edge_key(relation, time);
            return first_not(own, [&](uint32_t at) { return edge_key(listed(at).relation, listed(at).time) < key; });
        };
        Range own = bounds(entity);
        own.end = first_from(own, until);
        own.first = first_from(own, since);
        return own;
    }
};

}  // namespace tkd
