// Looks up many facts, queries or pairs of entities in adjacency lists.
#pragma once

#include <stdexcept>
#include <vector>

#include "core/parallel.hpp"
#include "kg/index/searches.hpp"

namespace tkd {

// Python sees this exception as an IndexError.
inline uint32_t checked_id(int64_t id, uint32_t count) {
    if (uint64_t(id) >= count) throw std::out_of_range("an id is out of range");
    return uint32_t(id);
}

template <class Value>
void sort_distinct(std::vector<Value>& values) {
    std::sort(values.begin(), values.end());
    values.erase(std::unique(values.begin(), values.end()), values.end());
}

// Sets found[i] if triple i is in any of the lists. `times` may be null.
template <class Id>
void find_facts(const std::vector<Adjacency>& by_head, uint32_t relations, const Id* ids, const int64_t* times,
                uint64_t size, uint8_t* found, Parallel parallel) {
    constexpr uint64_t kTask = 4096;
    const auto triples = reinterpret_cast<const Id(*)[3]>(ids);
    const auto find_some = [&](const Adjacency lists, uint64_t first, uint32_t count) {
        Searches searches;
        for (uint32_t i = 0; i < count; ++i) prefetch_past(lists.offsets, 4 * uint64_t(triples[first + i][0]));
        for (uint32_t i = 0; i < count; ++i) {
            const Id* const triple = triples[first + i];
            const uint64_t key = edge_key(checked_id(triple[1], relations), checked_id(triple[2], lists.entities));
            searches.set(i, lists.of(checked_id(triple[0], lists.entities)), key);
        }
        searches.run(count, [&](uint32_t i, EdgeList rest) {
            const int64_t time = times ? times[first + i] : kAnyTime;
            found[first + i] |= !(times || lists.is_past()) || lists.fact_at(rest, rest.first->key(), time).size;
        });
    };
    parallel.for_each(uint32_t((size + kTask - 1) / kTask), [&](uint64_t task) {
        const uint64_t end = std::min(size, (task + 1) * kTask);
        for (uint64_t first = task * kTask; first < end; first += Searches::kCapacity)
            for (const Adjacency& lists : by_head)
                find_some(lists, first, uint32_t(std::min<uint64_t>(Searches::kCapacity, end - first)));
    });
}

// The distinct answers of some queries. Those of query i end at `ends[i]`, and ascend.
struct Answers {
    std::vector<uint32_t> entities;
    std::vector<uint64_t> ends;
};

// `times` and `without` may be null. Query i leaves out the answer `without[i]`.
inline Answers find_answers(const std::vector<Adjacency>& splits, const int64_t* entities, const int64_t* relations,
                            const int64_t* times, const int64_t* without, uint64_t size) {
    Answers found;
    std::vector<uint32_t> own, merged;
    for (uint64_t i = 0; i < size; ++i) {
        const uint32_t relation = checked_id(relations[i], INT32_MAX), unwanted = uint32_t(without ? without[i] : -1);
        own.clear();
        for (const Adjacency& lists : splits) {
            const EdgeList all = lists.of(checked_id(entities[i], lists.entities));
            const EdgeList list = all.from(edge_key(relation, 0)).below(edge_key(relation + 1, 0));
            if (!list.size) continue;
            merged.resize(own.size() + list.size);
            uint32_t *out = merged.data(), last = UINT32_MAX;
            const uint32_t *old = own.data(), *const old_end = old + own.size();
            for (const Edge& edge : list) {
                if (edge.other >= lists.entities) throw std::runtime_error("an adjacency list has an unknown entity");
                if (times && lists.time_of(edge) != times[i]) continue;
                if (lists.is_past() && (lists.time_of(edge) < lists.since || lists.time_of(edge) >= lists.until))
                    continue;
                while (old < old_end && *old <= edge.other) last = *out++ = *old++;
                if (edge.other != last && edge.other != unwanted) last = *out++ = edge.other;
            }
            merged.resize(std::copy(old, old_end, out) - merged.data());
            own.swap(merged);
        }
        found.entities.insert(found.entities.end(), own.begin(), own.end());
        found.ends.push_back(found.entities.size());
    }
    return found;
}

// Returns, in ascending order, the rows of the facts that join any of the pairs, in either direction.
inline std::vector<uint32_t> find_rows_between(const Adjacency& by_head, const Adjacency& by_tail, const int64_t* heads,
                                               const int64_t* tails, uint64_t size) {
    std::vector<uint32_t> rows;
    const auto add = [&](uint32_t head, uint32_t tail) {
        for_each_relation(by_head, by_tail, head, tail, [&](uint32_t relation) {
            for (const Edge& edge : by_head.find(head, relation, tail, kAnyTime)) rows.push_back(edge.row);
        });
    };
    for (uint64_t i = 0; i < size; ++i) {
        const uint32_t head = checked_id(heads[i], by_head.entities), tail = checked_id(tails[i], by_head.entities);
        add(head, tail), add(tail, head);
    }
    sort_distinct(rows);
    return rows;
}

}  // namespace tkd
