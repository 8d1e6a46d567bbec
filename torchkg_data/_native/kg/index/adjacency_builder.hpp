// Builds adjacency lists and timelines by a counting sort on the owning entity, and then a sort of each list.
#pragma once

#include <numeric>

#include "core/parallel.hpp"
#include "kg/index/timeline.hpp"

namespace tkd {

// Appends rows `first` to `end - 1` to the lists of the entities in column `owner`. `ends` holds the end of each list
// so far. Each thread reads every row, and takes those of its own entities.
inline void place_edges(const uint32_t* ids, uint32_t first, uint32_t end, uint32_t owner, uint32_t* ends,
                        uint32_t entities, Edge* edges, uint32_t size, Parallel parallel) {
    constexpr uint32_t kMaxLanes = 8, kAtOnce = 256;
    const auto triples = reinterpret_cast<const uint32_t (*)[3]>(ids);
    const uint32_t lanes = std::min(parallel.limited(end - first, 1 << 16).threads, kMaxLanes);
    parallel.for_each(lanes, [=](uint64_t lane) {
        const uint32_t low = uint32_t(entities * lane / lanes), count = uint32_t(entities * (lane + 1) / lanes) - low;
        for (uint64_t start = first; start < end; start += kAtOnce) {
            // Each of these loops prefetches what the next one touches at random.
            uint32_t rows[kAtOnce], places[kAtOnce], own = 0;
            for (uint64_t row = start; row < std::min<uint64_t>(start + kAtOnce, end); ++row) {
                rows[own] = uint32_t(row);
                own += triples[row][owner] - low < count;
            }
            for (uint32_t i = 0; i < own; ++i) TKD_PREFETCH(ends + triples[rows[i]][owner]);
            for (uint32_t i = 0; i < own; ++i) {
                places[i] = std::min(ends[triples[rows[i]][owner]]++, size - 1);
                TKD_PREFETCH(edges + places[i]);
            }
            for (uint32_t i = 0; i < own; ++i)
                edges[places[i]] = {triples[rows[i]][2 - owner], triples[rows[i]][1], rows[i]};
        }
    });
}

// Calls visit(range) with the positions of each list from `first` to `end - 1`.
template <class Visit>
void for_each_list(const ListBounds& lists, uint32_t first, uint32_t end, Parallel parallel, Visit visit) {
    constexpr uint32_t kLists = 256;
    parallel.limited(lists.size, 1 << 14).for_each((end - first + kLists - 1) / kLists, [&](uint32_t task) {
        const uint32_t start = first + task * kLists;
        for (uint32_t list = start; list < std::min(start + kLists, end); ++list) visit(lists.bounds(list));
    });
}

// Sorts the lists of the entities `first` to `end - 1`. `edges` is the array of `lists`.
inline void sort_lists(const Adjacency& lists, Edge* edges, uint32_t first, uint32_t end, Parallel parallel) {
    const auto is_before = [&](const Edge& a, const Edge& b) {
        if (a.key() != b.key()) return a.key() < b.key();
        if (lists.times && lists.time_of(a) != lists.time_of(b)) return lists.time_of(a) < lists.time_of(b);
        return a.row < b.row;
    };
    for_each_list(lists, first, end, parallel,
                  [&](Range own) { std::sort(edges + own.first, edges + own.end, is_before); });
}

// Fills some lists of `edges` from those of `placed`, which may be in any order.
inline void date_lists(const Adjacency& placed, DatedEdge* edges, uint32_t first, uint32_t end, Parallel parallel) {
    for_each_list(placed, first, end, parallel, [&](Range own) {
        for (uint32_t at = own.first; at < own.end; ++at) {
            const Edge edge = placed.edges[at];
            edges[at] = {edge.other, edge.relation, edge.row, uint32_t(placed.time_of(edge))};
        }
        const auto is_before = [](const DatedEdge& a, const DatedEdge& b) { return a.moment() < b.moment(); };
        if (!std::is_sorted(edges + own.first, edges + own.end, is_before))
            std::sort(edges + own.first, edges + own.end, is_before);
    });
}

// Fills some lists of `by_relation`, which is the array of `lists`. It needs no other memory, however long a list is.
inline void list_by_relation(const Timeline& lists, uint32_t* by_relation, uint32_t first, uint32_t end,
                             Parallel parallel) {
    for_each_list(lists, first, end, parallel, [&](Range own) {
        std::iota(by_relation + own.first, by_relation + own.end, own.first);
        std::sort(by_relation + own.first, by_relation + own.end, [&](uint32_t a, uint32_t b) {
            return edge_key(lists.edges[a].relation, a) < edge_key(lists.edges[b].relation, b);
        });
    });
}

}  // namespace tkd
