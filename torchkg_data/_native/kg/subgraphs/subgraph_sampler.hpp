// Samples the neighbourhood of some seed entities, hop by hop.
//
// A node's incoming edges are numbered: first the facts whose tail it is, and then the inverses of those whose head it
// is. A hop draws among these numbers, less the hidden ones. The draws of a node depend only on the key and its id.
#pragma once

#include <utility>

#include "core/distinct_draws.hpp"
#include "kg/index/lookups.hpp"
#include "kg/subgraphs/node_table.hpp"

namespace tkd {

struct MessageGraph {
    Adjacency by_head, by_tail;
    uint32_t relations;
    bool inverses;
};

// The methods are called in the order of their declarations. An object keeps its memory for the next subgraph.
class SubgraphSampler {
   public:
    // A seed that is given twice becomes one node.
    void begin(const MessageGraph& graph, const int64_t* seeds, uint64_t count, uint64_t seed, uint64_t epoch,
               uint64_t position) {
        graph_ = graph, key_ = subkey(stream_key(seed, epoch, kNeighbours), position);
        expanded_ = 0, edges_ = 0;
        hidden_.clear();
        reserve(count);
        for (uint64_t i = 0; i < count; ++i) sources_[i] = checked_id(seeds[i], graph.by_tail.entities);
        nodes_.reset(graph.by_tail.entities);
        nodes_.number(sources_.data(), count);
    }

    // Hides facts and their inverses, or with `whole_pairs` all edges between their ends. A head and a tail are
    // positions of seeds. `times` may be null.
    void hide(const int64_t* triples, const int64_t* times, uint64_t count, bool whole_pairs, Parallel parallel) {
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
        });
        std::vector<Run> runs;
        for (const std::vector<Run>& own : found) runs.insert(runs.end(), own.begin(), own.end());
        std::sort(runs.begin(), runs.end(), [](const Run& a, const Run& b) { return a.first < b.first; });
        uint64_t next = 0;
        for (const Run& run : runs)
            for (next = std::max(next, run.first); next < run.end; ++next) hidden_.push_back(next);
    }

    // Draws up to `fanout` incoming edges for each node that has none yet.
    void expand(uint64_t fanout, int cpu_path, Parallel parallel) {
        const uint32_t first = expanded_, count = nodes_.size() - first;
        const uint32_t tasks = (count + kNodes - 1) / kNodes;
        if (frontier_.size() < count) frontier_.resize(count);
        starts_.assign(tasks + 1, edges_);
        parallel.limited(count, 4096).for_each(tasks, [&](uint32_t task) { starts_[task + 1] = plan(task, fanout); });
        for (uint32_t task = 0; task < tasks; ++task) starts_[task + 1] += starts_[task];
        reserve(starts_[tasks]);
        parallel.limited(starts_[tasks] - edges_, 4096).for_each(tasks, [&](uint32_t task) {
            on_cpu_path(std::min<int>(cpu_path, kAvx2), [&]() TKD_INLINE_LAMBDA { draw(task, fanout); });
        });
        nodes_.number(sources_.data() + edges_, starts_[tasks] - edges_);
        expanded_ = first + count, edges_ = starts_[tasks];
    }

    uint64_t nodes() const { return nodes_.size(); }
    uint64_t edges() const { return edges_; }

    // `index` gets the sources, and then the targets.
    void store(int64_t* entity_ids, int64_t* index, int64_t* types, int64_t* edge_ids, int cpu_path,
               Parallel parallel) const {
        const uint32_t tasks = uint32_t(edges_ / 8192 + 1);
        parallel.for_each(tasks, [&](uint64_t task) {
            const uint64_t first = edges_ * task / tasks, end = edges_ * (task + 1) / tasks;
            const uint64_t low = nodes() * task / tasks, high = nodes() * (task + 1) / tasks;
            const uint32_t *const relations = relations_.data(), *const rows = rows_.data();
            const uint32_t count = graph_.relations, size = graph_.by_tail.size;
            on_cpu_path(cpu_path, [&, first, end, count, size]() TKD_INLINE_LAMBDA {
                std::copy(nodes_.ids() + low, nodes_.ids() + high, entity_ids + low);
                std::copy(sources_.data() + first, sources_.data() + end, index + first);
                std::copy(targets_.data() + first, targets_.data() + end, index + edges_ + first);
                int64_t *const own_types = types, *const own_ids = edge_ids;
                for (uint64_t e = first; e < end; ++e) {
                    const uint32_t is_inverse = 0U - (relations[e] >> 31);
                    own_types[e] = (relations[e] & INT32_MAX) + (count & is_inverse);
                    own_ids[e] = int64_t(rows[e]) + (size & is_inverse);
                }
            });
        });
    }

   private:
    static constexpr uint32_t kNodes = 128;    // The nodes of one task.
    static constexpr uint64_t kFacts = 256;    // The facts that one task hides.
    static constexpr uint32_t kEdgeBits = 33;  // A hidden edge is its node's position, and then its number.

    struct Incoming {
        EdgeList forward, inverse;
        const uint64_t* hidden;
        uint64_t hidden_count;

        uint64_t legal() const {
            const uint64_t all = uint64_t(forward.size) + inverse.size;
            return all - std::min(hidden_count, all);
        }
    };

    struct Fact {
        uint32_t head, relation, tail;
        int64_t time;
    };

    // Hidden edges that follow one another in a list.
    struct Run {
        uint64_t first, end;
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

    void reserve(uint64_t edges) {
        if (edges <= sources_.size()) return;
        for (std::vector<uint32_t>* array : {&targets_, &relations_, &rows_, &sources_})
            array->resize(edges + edges / 8);
    }

    // Finds the lists of a task's nodes, and returns the number of edges that they will draw.
    uint64_t plan(uint32_t task, uint64_t fanout) {
        const uint32_t first = expanded_ + task * kNodes, end = std::min(first + kNodes, nodes_.size());
        const uint32_t* const ids = nodes_.ids();
        for (uint32_t n = first; n < end; ++n) {
            prefetch_past(graph_.by_tail.offsets, 4 * uint64_t(ids[n]));
            prefetch_past(graph_.by_head.offsets, 4 * uint64_t(ids[n]));
        }
        const uint64_t* const last = hidden_.data() + hidden_.size();
        const uint64_t* hidden = std::lower_bound(last - hidden_.size(), last, uint64_t(first) << kEdgeBits);
        uint64_t total = 0;
        for (uint32_t n = first; n < end; ++n) {
            Incoming& own = frontier_[n - expanded_];
            own = {graph_.by_tail.of(ids[n]), graph_.inverses ? graph_.by_head.of(ids[n]) : EdgeList{}, hidden, 0};
            for (; hidden < last && *hidden >> kEdgeBits == n; ++hidden) ++own.hidden_count;
            total += std::min(own.legal(), fanout);
        }
        return total;
    }

    // The edges are chosen and prefetched some hundreds at a time, and are read only then.
    TKD_INLINE void draw(uint32_t task, uint64_t fanout) {
        constexpr uint32_t kAtOnce = 512;
        uintptr_t chosen[kAtOnce];  // The address of an edge, plus 1 for its inverse.
        uint32_t count = 0, largest = 0;
        uint32_t *sources = sources_.data() + starts_[task], *targets = targets_.data() + starts_[task];
        uint32_t *relations = relations_.data() + starts_[task], *rows = rows_.data() + starts_[task];
        const auto read_chosen = [&]() TKD_INLINE_LAMBDA {
            for (uint32_t i = 0; i < count; ++i) {
                const Edge edge = *reinterpret_cast<const Edge*>(chosen[i] & ~uintptr_t(1));
                largest = std::max(largest, edge.other);
                *sources++ = edge.other, *relations++ = edge.relation | uint32_t(chosen[i]) << 31, *rows++ = edge.row;
            }
            count = 0;
        };
        DistinctDraws draws;
        const uint32_t first = expanded_ + task * kNodes, end = std::min(first + kNodes, nodes_.size());
        for (uint32_t n = first; n < end; ++n) {
            const Incoming own = frontier_[n - expanded_];
            const uint64_t size = own.forward.size, last = size + own.inverse.size - 1;
            const uintptr_t starts[2] = {uintptr_t(own.forward.first),
                                         uintptr_t(own.inverse.first) - uintptr_t(size * sizeof(Edge)) + 1};
            const auto hidden = [&](uint64_t at) { return own.hidden[at] & ((uint64_t(1) << kEdgeBits) - 1); };
            draws.draw(subkey(key_, nodes_.ids()[n]), own.legal(), fanout, [&](uint64_t number) TKD_INLINE_LAMBDA {
                if (own.hidden_count) number = std::min(skipping(number, own.hidden_count, hidden), last);
                chosen[count] = starts[number >= size] + number * sizeof(Edge);
                TKD_PREFETCH(reinterpret_cast<const void*>(chosen[count]));
                *targets++ = n;
                if (++count == kAtOnce) read_chosen();
            });
        }
        read_chosen();
        if (largest >= graph_.by_tail.entities) throw std::runtime_error("an adjacency list has an unknown entity");
    }

    MessageGraph graph_;
    uint64_t key_, edges_;
    uint32_t expanded_;  // The nodes before this position have drawn their edges.
    NodeTable nodes_;
    std::vector<uint64_t> hidden_, starts_;
    std::vector<Incoming> frontier_;
    // These have an item for each edge. An inverse edge has the top bit of its relation set.
    std::vector<uint32_t> sources_, targets_, relations_, rows_;
};

}  // namespace tkd
