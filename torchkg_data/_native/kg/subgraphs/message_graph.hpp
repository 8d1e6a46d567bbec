// The edges that a subgraph is drawn from: those of train, or those of a past.
//
// A node's incoming edges are numbered list by list. An even list has the facts whose tail the node is, and the next
// list has the inverses of those whose head it is. A past has such a pair of lists for each of its parts.
#pragma once

#include "kg/index/timeline.hpp"

namespace tkd {

constexpr uint32_t kMaxLists = 4;

struct MessageGraph {
    uint32_t entities, relations;
    bool inverses, is_past;
    Adjacency by_head, by_tail;  // A past leaves these unset.
    uint32_t list_count;
    Timeline timelines[kMaxLists];
    uint32_t since, until;

    bool shows(uint32_t list) const { return list < list_count && (inverses || list % 2 == 0); }

    const ListBounds& lists(uint32_t list) const {
        if (is_past) return timelines[list];
        return list ? by_head : by_tail;
    }

    // Finds the edges that each of up to Timeline::kAtOnce entities has in `list`.
    void incoming(uint32_t list, const uint32_t* ids, uint32_t count, Range* found) const {
        for (uint32_t i = 0; i < count; ++i) found[i] = shows(list) ? lists(list).bounds(ids[i]) : Range{0, 0};
        if (is_past && shows(list)) timelines[list].cut(found, count, since, [&](uint32_t) { return until; });
    }

    Range incoming(uint32_t list, uint32_t entity) const {
        Range found;
        incoming(list, &entity, 1, &found);
        return found;
    }

    // Returns the number of the first edge that a node has in `list`.
    uint64_t first_number(uint32_t list, uint32_t entity) const {
        uint64_t number = 0;
        while (list--) number += incoming(list, entity).size();
        return number;
    }

    // An edge's id is its row, plus the rows of the lists before its own.
    uint64_t first_id(uint32_t list) const {
        uint64_t id = 0;
        while (list--) id += shows(list) ? lists(list).size : 0;
        return id;
    }
};

}  // namespace tkd
