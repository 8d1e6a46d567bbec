// Builds one column of the answer index from adjacency lists, in which each query's answers already lie together.
//
// Everything is read and written in order, so the arrays may be files that are larger than the memory.
#pragma once

#include <stdexcept>
#include <vector>

#include "kg/index/adjacency.hpp"
#include "kg/index/answer_index.hpp"

namespace tkd {

// Calls visit(edges) with the edges of each query of the entities `first` to `end - 1`.
template <class Visit>
void for_each_query(const Adjacency& lists, uint32_t first, uint32_t end, Visit visit) {
    std::vector<Edge> by_time;
    for (uint32_t entity = first; entity < end; ++entity) {
        const EdgeList list = lists.of(entity);
        for (const Edge *start = list.begin(), *next; start < list.end(); start = next) {
            for (next = start + 1; next < list.end() && next->relation == start->relation;) ++next;
            if (!lists.times || next == start + 1) {
                visit(EdgeList{start, uint32_t(next - start)});
                continue;
            }
            by_time.assign(start, next);
            const auto is_earlier = [&](const Edge& a, const Edge& b) { return lists.time_of(a) < lists.time_of(b); };
            std::stable_sort(by_time.begin(), by_time.end(), is_earlier);
            for (auto own = by_time.begin(), later = own; own < by_time.end(); own = later) {
                later = std::upper_bound(own, by_time.end(), *own, is_earlier);
                visit(EdgeList{&*own, uint32_t(later - own)});
            }
        }
    }
}

// A fact may be in several rows, whose edges lie side by side.
inline uint32_t distinct_answers(EdgeList answers) {
    uint32_t count = 1;
    for (uint32_t i = 1; i < answers.size; ++i) count += answers.first[i].other != answers.first[i - 1].other;
    return count;
}

struct IndexSizes {
    uint64_t words[kMaxLinkShift + 1];  // The words of all groups, for each shift of the links.
    uint64_t grouped;                   // The triples whose query has several answers.
    uint32_t largest_group;
};

// Adds to `sizes`, and to each relation's number of queries.
inline void measure_groups(const Adjacency& lists, uint32_t first, uint32_t end, uint32_t* queries, uint32_t relations,
                           IndexSizes& sizes) {
    for_each_query(lists, first, end, [&](EdgeList answers) {
        ++queries[std::min(answers.first->relation, relations - 1)];
        const uint32_t count = distinct_answers(answers);
        if (count == 1) return;
        for (uint32_t shift = 0; shift <= kMaxLinkShift; ++shift)
            sizes.words[shift] += group_words(count, lists.entities, shift);
        sizes.grouped += answers.size;
        sizes.largest_group = std::max(sizes.largest_group, count);
    });
}

// The arrays that are being filled. `words` must start as zeros.
struct GroupWriter {
    uint32_t* words;
    uint64_t capacity, used;
    uint64_t* links;  // Each item is a row in its high half, and that row's link in its low half.
    uint64_t link_capacity, links_used;
    uint32_t shift;
};

inline void write_groups(const Adjacency& lists, uint32_t first, uint32_t end, GroupWriter& out) {
    for_each_query(lists, first, end, [&](EdgeList answers) {
        const uint32_t count = distinct_answers(answers);
        if (count == 1) return;
        const uint64_t size = group_words(count, lists.entities, out.shift);
        if (out.used + size > out.capacity || out.links_used + answers.size > out.link_capacity)
            throw std::invalid_argument("the groups do not fit the sizes that were measured");
        const Edge* next = answers.begin();
        write_group(out.words + out.used, count, lists.entities, [&](uint32_t) {
            const uint32_t answer = next->other;
            do out.links[out.links_used++] = uint64_t(next->row) << 32 | out.used >> out.shift;
            while (++next < answers.end() && next->other == answer);
            return answer;
        });
        out.used += size;
    });
}

}  // namespace tkd
