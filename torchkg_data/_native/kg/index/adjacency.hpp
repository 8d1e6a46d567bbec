// The adjacency lists of one split: each entity's facts as a head, or each entity's facts as a tail.
//
// A list is sorted by relation, then by the other entity, then by time, and then by row. So one binary search finds
// the answers of a query, or a whole fact.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "core/cpu.hpp"

namespace tkd {

constexpr int64_t kAnyTime = -1;

TKD_INLINE uint64_t edge_key(uint32_t relation, uint32_t other) { return uint64_t(relation) << 32 | other; }

struct Edge {
    uint32_t other, relation, row;

    // This is edge_key(relation, other) in one load, because the machine is little-endian.
    TKD_INLINE uint64_t key() const {
        uint64_t both;
        std::memcpy(&both, this, sizeof both);
        return both;
    }
};

struct EdgeList {
    const Edge* first;
    uint32_t size;

    const Edge* begin() const { return first; }
    const Edge* end() const { return first + size; }

    // Returns the part of the list that starts at the first edge for which `is_before` is false.
    template <class IsBefore>
    TKD_INLINE EdgeList after(IsBefore is_before) const {
        if (!size) return *this;
        const Edge* at = first;
        for (uint32_t left = size; left > 1; left -= left / 2) at += is_before(at[left / 2 - 1]) * (left / 2);
        at += is_before(*at);
        return {at, uint32_t(end() - at)};
    }

    TKD_INLINE EdgeList from(uint64_t key) const {
        return after([=](const Edge& edge) { return edge.key() < key; });
    }

    // Returns the edges at the start whose keys are below `key`. They are usually few, so the search gallops.
    TKD_INLINE EdgeList below(uint64_t key) const {
        uint64_t reach = 1;
        while (reach < size && first[reach].key() < key) reach *= 2;
        return {first, uint32_t(EdgeList{first, uint32_t(std::min<uint64_t>(reach, size))}.from(key).first - first)};
    }
};

struct Range {
    uint32_t first, end;

    uint32_t size() const { return end - first; }
};

// Returns the first position for which `is_before` is false, or else the end.
template <class IsBefore>
TKD_INLINE uint32_t first_not(Range range, IsBefore is_before) {
    uint32_t at = range.first, left = range.size();
    if (!left) return at;
    for (; left > 1; left -= left / 2) at += (left / 2) & (0U - is_before(at + left / 2 - 1));
    return at + is_before(at);
}

// The arrays may come from a damaged file, so every offset and row that is read from them is bounded.
struct ListBounds {
    const uint32_t* offsets;  // An entity's list runs from its own offset to the next.
    uint32_t entities, size;
    // If most entities have no facts, only these, which ascend, have offsets. Otherwise this is null.
    const uint32_t* owners = nullptr;
    uint32_t owner_count = 0;

    TKD_INLINE Range bounds(uint32_t entity) const {
        uint32_t list = entity;
        if (owners) {
            list = uint32_t(std::lower_bound(owners, owners + owner_count, entity) - owners);
            if (list == owner_count || owners[list] != entity) return {0, 0};
        }
        const uint32_t end = std::min(offsets[list + 1], size);
        return {std::min(offsets[list], end), end};
    }
};

struct Adjacency : ListBounds {
    const Edge* edges;
    const int64_t* times;  // Each row's time, or null.
    // The look-ups of facts and of answers see only these times. A past sets them.
    int64_t since = 0, until = INT64_MAX;

    TKD_INLINE EdgeList of(uint32_t entity) const {
        const Range own = bounds(entity);
        return {edges + own.first, own.size()};
    }

    bool is_past() const { return times && until != INT64_MAX; }

    TKD_INLINE int64_t time_of(const Edge& edge) const { return times[std::min(edge.row, size - 1)]; }

    EdgeList find(uint32_t entity, uint32_t relation, uint32_t other, int64_t time) const {
        return fact_at(of(entity).from(edge_key(relation, other)), edge_key(relation, other), time);
    }

    // Returns the edges of one fact, from a list that starts where `key` belongs. A held-out fact may be repeated,
    // and kAnyTime matches a triple at all its times.
    TKD_INLINE EdgeList fact_at(EdgeList start, uint64_t key, int64_t time) const {
        const EdgeList all = start.below(key + 1);
        if (time == kAnyTime ? !is_past() : !times) return all;
        const int64_t from = std::max(since, time), to = time == kAnyTime ? until : std::min(until, time + 1);
        const EdgeList rest = all.after([&](const Edge& edge) { return time_of(edge) < from; });
        return {rest.first, rest.size - rest.after([&](const Edge& edge) { return time_of(edge) < to; }).size};
    }
};

// Calls visit(relation) once for each relation that leads from `head` to `tail`. It searches the shorter of their
// two lists, and leaps over each relation's other edges, so two hubs cost their relations and not their degrees.
template <class Visit>
void for_each_relation(const Adjacency& by_head, const Adjacency& by_tail, uint32_t head, uint32_t tail, Visit visit) {
    constexpr uint32_t kScanned = 64;
    EdgeList list = by_head.of(head);
    uint32_t other = tail;
    if (by_tail.of(tail).size < list.size) list = by_tail.of(tail), other = head;
    while (list.size > kScanned) {
        const uint32_t relation = list.first->relation, before = list.size;
        list = list.from(edge_key(relation, other));
        const bool is_joined = list.size && list.first->key() == edge_key(relation, other);
        if (is_joined) visit(relation);
        if (list.size && list.first->relation == relation) list = list.from(edge_key(relation + 1, 0));
        if (list.size == before) return;  // Only a damaged list is out of order.
    }
    for (const Edge& edge : list)
        if (edge.other == other && (&edge == list.first || (&edge - 1)->key() != edge.key())) visit(edge.relation);
}

}  // namespace tkd
