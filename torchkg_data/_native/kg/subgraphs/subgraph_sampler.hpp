// Samples the neighbourhood of some seed entities, hop by hop.
//
// A hop draws among the numbers of a node's incoming edges, less the hidden ones. The draws of a node depend only on
// the key and its id.
#pragma once

#include <type_traits>

#include "core/distinct_draws.hpp"
#include "kg/subgraphs/hiding.hpp"

namespace tkd {

// The methods are called in the order of their declarations. An object keeps its memory for the next subgraph.
class SubgraphSampler {
   public:
    // A seed that is given twice becomes one node.
    void begin(const MessageGraph& graph, const int64_t* seeds, uint64_t count, uint64_t seed, uint64_t epoch,
               uint64_t position) {
        graph_ = graph, key_ = subkey(stream_key(seed, epoch, kNeighbours), position);
        expanded_ = 0, edges_ = 0, numbered_ = 0;
        reserve(count);
        for (uint64_t i = 0; i < count; ++i) sources_[i] = checked_id(seeds[i], graph.entities);
        nodes_.reset(graph.entities);
        nodes_.number(sources_.data(), count);
    }

    // `Hiding` explains the arguments. A past takes only the facts and their count.
    void hide(const int64_t* facts, const int64_t* times, uint64_t count, bool whole_pairs, Parallel parallel) {
        if (count && nodes_.size() >> (64 - kEdgeBits)) throw std::length_error("a batch has too many entities");
        const Hiding hiding(graph_, nodes_);
        hidden_ =
            graph_.is_past ? hiding.of_past(facts, count) : hiding.of_train(facts, times, count, whole_pairs, parallel);
    }

    // Draws up to `fanout` incoming edges for each node that has none yet.
    void expand(uint64_t fanout, int cpu_path, Parallel parallel) {
        if (!graph_.is_past) return expand<Edge, 2>(fanout, cpu_path, parallel);
        if (graph_.list_count == 2) return expand<DatedEdge, 2>(fanout, cpu_path, parallel);
        if (graph_.list_count) expand<DatedEdge, kMaxLists>(fanout, cpu_path, parallel);
    }

    uint64_t most_nodes() const { return std::min<uint64_t>(graph_.entities, nodes_.size() + edges_ - numbered_); }
    uint64_t edges() const { return edges_; }

    // `out` gets a row for each of the edges' sources, targets, types, ids and, in a past, times. Returns the number
    // of nodes. Only one thread can number the last hop's sources, so the others store the other rows meanwhile.
    uint64_t store(int64_t* entity_ids, int64_t* out, int cpu_path, Parallel parallel) {
        const uint32_t parts = uint32_t(edges_ / 8192 + 1);
        parallel.limited(edges_, 4096).for_each(parts + 1, [&](uint64_t task) {
            if (!task) number_sources();
            on_cpu_path(cpu_path, [&]() TKD_INLINE_LAMBDA {
                if (task) return store_edges(edges_ * (task - 1) / parts, edges_ * task / parts, out);
                std::copy_n(nodes_.ids(), nodes_.size(), entity_ids);
                std::copy_n(sources_.data(), edges_, out);
            });
        });
        return nodes_.size();
    }

   private:
    static constexpr uint32_t kNodes = Timeline::kAtOnce;  // The nodes of one task.

    struct Incoming {
        Range lists[kMaxLists];
        const uint64_t* hidden;
        uint64_t hidden_count, legal;
    };

    void number_sources() {
        if (numbered_ < edges_) nodes_.number(sources_.data() + numbered_, edges_ - numbered_);
        numbered_ = edges_;
    }

    void reserve(uint64_t edges) {
        for (std::vector<uint32_t>* array : {&targets_, &relations_, &rows_, &sources_, &times_})
            if (array->size() < edges && (graph_.is_past || array != &times_)) array->resize(edges + edges / 8);
    }

    template <class Stored, uint32_t kLists>
    void expand(uint64_t fanout, int cpu_path, Parallel parallel) {
        number_sources();
        const uint32_t first = expanded_, count = nodes_.size() - first;
        const uint32_t tasks = (count + kNodes - 1) / kNodes;
        if (frontier_.size() < count) frontier_.resize(count);
        starts_.assign(tasks + 1, edges_);
        parallel.limited(count, graph_.is_past ? 512 : 4096).for_each(tasks, [&](uint32_t task) {
            starts_[task + 1] = plan<kLists>(task, fanout);
        });
        for (uint32_t task = 0; task < tasks; ++task) starts_[task + 1] += starts_[task];
        reserve(starts_[tasks]);
        parallel.limited(starts_[tasks] - edges_, 4096).for_each(tasks, [&](uint32_t task) {
            on_cpu_path(std::min<int>(cpu_path, kAvx2),
                        [&]() TKD_INLINE_LAMBDA { draw<Stored, kLists>(task, fanout); });
        });
        expanded_ = first + count, edges_ = starts_[tasks];
    }

    // Finds the lists of a task's nodes, and returns the number of edges that they will draw.
    template <uint32_t kLists>
    uint64_t plan(uint32_t task, uint64_t fanout) {
        const uint32_t first = expanded_ + task * kNodes, count = std::min(kNodes, nodes_.size() - first);
        const uint32_t* const ids = nodes_.ids() + first;
        Incoming* const own = frontier_.data() + (first - expanded_);
        for (uint32_t list = 0; list < kLists; ++list)
            for (uint32_t n = 0; n < count; ++n) prefetch_past(graph_.lists(list).offsets, 4 * uint64_t(ids[n]));
        for (uint32_t list = 0; list < kLists; ++list) {
            Range found[kNodes];
            graph_.incoming(list, ids, count, found);
            for (uint32_t n = 0; n < count; ++n) own[n].lists[list] = found[n];
        }
        const uint64_t* const last = hidden_.data() + hidden_.size();
        const uint64_t* hidden =
            std::partition_point(last - hidden_.size(), last, [&](uint64_t edge) { return edge >> kEdgeBits < first; });
        uint64_t total = 0;
        for (uint32_t n = 0; n < count; ++n) {
            uint64_t all = 0;
            for (uint32_t list = 0; list < kLists; ++list) all += own[n].lists[list].size();
            own[n].hidden = hidden;
            while (hidden < last && *hidden >> kEdgeBits == first + n) ++hidden;
            own[n].hidden_count = hidden - own[n].hidden;
            own[n].legal = all - std::min(own[n].hidden_count, all);
            total += std::min(own[n].legal, fanout);
        }
        return total;
    }

    // The edges are chosen and prefetched some hundreds at a time, and are read only then.
    template <class Stored, uint32_t kLists>
    TKD_INLINE void draw(uint32_t task, uint64_t fanout) {
        constexpr uint32_t kAtOnce = 512;
        constexpr bool kDated = std::is_same_v<Stored, DatedEdge>;
        uintptr_t chosen[kAtOnce], arrays[kLists];  // A chosen edge is its address, plus the number of its list.
        for (uint32_t list = 0; list < kLists; ++list)
            arrays[list] = kDated ? uintptr_t(graph_.timelines[list].edges)
                                  : uintptr_t((list ? graph_.by_head : graph_.by_tail).edges);
        uint32_t count = 0;
        uint32_t *sources = sources_.data() + starts_[task], *targets = targets_.data() + starts_[task];
        uint32_t *relations = relations_.data() + starts_[task], *rows = rows_.data() + starts_[task];
        [[maybe_unused]] uint32_t* times = kDated ? times_.data() + starts_[task] : nullptr;
        const auto read_chosen = [&]() TKD_INLINE_LAMBDA {
            for (uint64_t i = 0, size = count; i < size; ++i, keep_scalar()) {
                const Stored edge = *reinterpret_cast<const Stored*>(chosen[i] & ~uintptr_t(3));
                sources[i] = edge.other, relations[i] = edge.relation | uint32_t(chosen[i]) << 31, rows[i] = edge.row;
                if constexpr (kDated) times[i] = kLists > 2 ? edge.time | uint32_t(chosen[i] >> 1) << 31 : edge.time;
            }
            sources += count, relations += count, rows += count;
            if constexpr (kDated) times += count;
            count = 0;
        };
        DistinctDraws draws;
        const uint32_t first = expanded_ + task * kNodes, end = std::min(first + kNodes, nodes_.size());
        for (uint32_t n = first; n < end; ++n) {
            const Incoming own = frontier_[n - expanded_];
            uint64_t ends[kLists], all = 0;
            uintptr_t starts[kLists];  // Edge number 0 would be here, if it were in that list.
            for (uint32_t list = 0; list < kLists; ++list) {
                starts[list] = arrays[list] + uintptr_t((own.lists[list].first - all) * sizeof(Stored)) + list;
                ends[list] = all += own.lists[list].size();
            }
            const auto hidden = [&](uint64_t at) { return own.hidden[at] & ((uint64_t(1) << kEdgeBits) - 1); };
            draws.draw(subkey(key_, nodes_.ids()[n]), own.legal, fanout, [&](uint64_t number) TKD_INLINE_LAMBDA {
                if (own.hidden_count) number = std::min(skipping(number, own.hidden_count, hidden), all - 1);
                uint32_t list = 0;
                for (uint32_t before = 0; before + 1 < kLists; ++before) list += number >= ends[before];
                chosen[count] = starts[list] + number * sizeof(Stored);
                TKD_PREFETCH(reinterpret_cast<const void*>(chosen[count]));
                *targets++ = n;
                if (++count == kAtOnce) read_chosen();
            });
        }
        read_chosen();
        // In the loop that reads the edges, this maximum would lack a register, and each edge would wait for it.
        uint32_t largest = 0;
        for (const uint32_t* id = sources_.data() + starts_[task]; id < sources; ++id) largest = std::max(largest, *id);
        if (largest >= graph_.entities) throw std::runtime_error("an adjacency list has an unknown entity");
    }

    TKD_INLINE void store_edges(uint64_t first, uint64_t end, int64_t* out) const {
        std::copy(targets_.data() + first, targets_.data() + end, out + edges_ + first);
        const uint32_t *const relations = relations_.data(), *const rows = rows_.data(), *const times = times_.data();
        int64_t *const types = out + 2 * edges_, *const ids = out + 3 * edges_;
        const uint32_t count = graph_.relations, size = uint32_t(graph_.first_id(1));
        for (uint64_t e = first; e < end; ++e) {
            const uint32_t is_inverse = 0U - (relations[e] >> 31);
            types[e] = (relations[e] & INT32_MAX) + (count & is_inverse);
            ids[e] = int64_t(rows[e]) + (size & is_inverse);
        }
        if (!graph_.is_past) return;
        int64_t* const when = out + 4 * edges_;
        for (uint64_t e = first; e < end; ++e) when[e] = times[e] & INT32_MAX;
        if (graph_.list_count <= 2) return;
        const int64_t held_out[2] = {int64_t(graph_.first_id(2)), int64_t(graph_.first_id(3))};
        for (uint64_t e = first; e < end; ++e)
            ids[e] = times[e] >> 31 ? rows[e] + held_out[relations[e] >> 31] : ids[e];
    }

    MessageGraph graph_;
    uint64_t key_, edges_;
    uint64_t numbered_;  // The sources before this edge are positions of nodes, and the others are still ids.
    uint32_t expanded_;  // The nodes before this position have drawn their edges.
    NodeTable nodes_;
    std::vector<uint64_t> hidden_, starts_;
    std::vector<Incoming> frontier_;
    // These have an item for each edge. An inverse edge has the top bit of its relation set, and an edge of a past's
    // second part has that of its time set.
    std::vector<uint32_t> sources_, targets_, relations_, rows_, times_;
};

}  // namespace tkd
