// Finds the edges that a subgraph must not have.
#pragma once

#include <utility>

#include "kg/index/lookups.hpp"
#include "kg/subgraphs/message_graph.hpp"
#include "kg/subgraphs/node_table.hpp"

namespace tkd {

constexpr uint32_t kEdgeBits = 34;  // A hidden edge is its node's position, and then its number.

// Each method returns hidden edges in ascending order. The heads and the tails that it gets are positions of nodes.
class Hiding {
   public:
    Hiding(const MessageGraph& graph, const NodeTable& nodes) : graph_(graph), nodes_(nodes) {}

    // Hides facts of train and their inverses, or with `whole_pairs` all edges between their ends. `times` may be null.
    std::vector<uint64_t> of_train(const int64_t* triples, const int64_t* times, uint64_t count, bool whole_pairs,
                                   Parallel parallel) const {
        const auto end_of = [&](uint64_t i, int column) { return checked_id(triples[3 * i + column], nodes_.size()); };
        // One pair or one fact may have very many edges, so they are listed once, however many positives share them.
        std::vector<uint64_t> pairs;
        if (whole_pairs) {
            for (uint64_t i = 0; i < count; ++i)
                pairs.push_back(edge_key(std::min(end_of(i, 0), end_of(i, 2)), std::max(end_of(i, 0), end_of(i, 2))));
            sort_distinct(pairs);
            count = pairs.size();
        }
        const uint32_t tasks = uint32_t((count + kFacts - 1) / kFacts);
        std::vector<std::vector<Run>> found(tasks);
        parallel.for_each(tasks, [&](uint64_t task) {
            std::vector<Fact> facts;
            for (uint64_t i = task * kFacts; i < std::min(count, (task + 1) * kFacts); ++i) {
                uint32_t head = whole_pairs ? uint32_t(pairs[i] >> 32) : end_of(i, 0);
                uint32_t tail = whole_pairs ? uint32_t(pairs[i]) : end_of(i, 2);
                if (!whole_pairs)
                    facts.push_back({head, uint32_t(triples[3 * i + 1]), tail, times ? times[i] : kAnyTime});
                for (int turn = 0; whole_pairs && turn < 2; ++turn, std::swap(head, tail))
                    for_each_relation(graph_.by_head, graph_.by_tail, nodes_.ids()[head], nodes_.ids()[tail],
                                      [&](uint32_t relation) { facts.push_back({head, relation, tail, kAnyTime}); });
            }
            find_edges<false>(facts, found[task]);
            if (graph_.inverses) find_edges<true>(facts, found[task]);
            std::sort(found[task].begin(), found[task].end());
        });
        for (uint64_t step = 1; step < tasks; step *= 2)
            for (uint64_t task = 0; task + step < tasks; task += 2 * step) {
                const std::vector<Run> left = std::move(found[task]), right = std::move(found[task + step]);
                found[task].resize(left.size() + right.size());
                std::merge(left.begin(), left.end(), right.begin(), right.end(), found[task].begin());
            }
        if (!tasks) return {};
        std::vector<uint64_t> hidden;
        uint64_t next = 0;
        for (const Run& run : found[0])
            for (next = std::max(next, run.first); next < run.end; ++next) hidden.push_back(next);
        return hidden;
    }

    // Hides facts of a past and their inverses. Each is a head, a tail, its part, and its DatedEdge::moment().
    std::vector<uint64_t> of_past(const int64_t* facts, uint64_t count) const {
        std::vector<uint64_t> hidden;
        for (const int64_t* fact = facts; fact < facts + 4 * count; fact += 4)
            for (uint32_t inverse = 0; inverse < 2; ++inverse) {
                const uint32_t list = 2 * checked_id(fact[2], graph_.list_count / 2) + inverse;
                const uint32_t node = checked_id(fact[1 - inverse], nodes_.size()), entity = nodes_.ids()[node];
                const DatedEdge* const edges = graph_.timelines[list].edges;
                const Range own = graph_.incoming(list, entity);
                const uint32_t at = first_not(own, [&](uint32_t k) { return edges[k].moment() < uint64_t(fact[3]); });
                if (at < own.end && edges[at].moment() == uint64_t(fact[3]))
                    hidden.push_back((uint64_t(node) << kEdgeBits) + graph_.first_number(list, entity) + at -
                                     own.first);
            }
        sort_distinct(hidden);
        return hidden;
    }

   private:
    static constexpr uint64_t kFacts = 256;  // The facts that one task hides.

    struct Fact {
        uint32_t head, relation, tail;
        int64_t time;
    };

    // Hidden edges that follow one another in a list.
    struct Run {
        uint64_t first, end;

        bool operator<(const Run& other) const { return first < other.first; }
    };

    template <bool kInverse>
    void find_edges(const std::vector<Fact>& facts, std::vector<Run>& found) const {
        const Adjacency& lists = kInverse ? graph_.by_head : graph_.by_tail;
        const uint32_t* const ids = nodes_.ids();
        for (uint64_t first = 0; first < facts.size(); first += Searches::kCapacity) {
            Searches searches;
            const Fact* const own = facts.data() + first;
            const uint32_t count = uint32_t(std::min<uint64_t>(Searches::kCapacity, facts.size() - first));
            for (uint32_t i = 0; i < count; ++i)
                searches.set(i, lists.of(ids[kInverse ? own[i].head : own[i].tail]),
                             edge_key(own[i].relation, ids[kInverse ? own[i].tail : own[i].head]));
            searches.run(count, [&](uint32_t i, EdgeList rest) {
                const uint32_t node = kInverse ? own[i].head : own[i].tail;
                const uint64_t before = kInverse ? graph_.by_tail.of(ids[node]).size : 0;
                const EdgeList edges = lists.fact_at(rest, rest.first->key(), own[i].time);
                const uint64_t number = before + (edges.first - lists.of(ids[node]).first);
                const uint64_t start = uint64_t(node) << kEdgeBits | number;
                found.push_back({start, start + edges.size});
            });
        }
    }

    const MessageGraph& graph_;
    const NodeTable& nodes_;
};

}  // namespace tkd
