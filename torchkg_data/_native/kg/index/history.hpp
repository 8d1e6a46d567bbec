// Finds each query's earlier answers in the timelines of train and of the held-out facts.
#pragma once

#include <numeric>

#include "kg/index/lookups.hpp"
#include "kg/index/timeline.hpp"

namespace tkd {

struct HistoryQueries {
    const int64_t *entities, *relations, *before;  // With no relations, every relation counts.
    uint64_t size, last;                           // A query gets at most its `last` latest facts.
    uint32_t since, until;                         // These bound the times of every query.
};

// `find` returns the number of facts, and `store` then writes them.
class History {
   public:
    static constexpr uint32_t kMaxParts = 2;

    uint64_t find(const std::vector<Timeline>& parts, const HistoryQueries& queries, Parallel parallel) {
        if (parts.size() > kMaxParts) throw std::invalid_argument("a history has at most two parts");
        parts_ = parts, queries_ = queries;
        found_.assign(queries.size, {});
        ends_.assign(queries.size + 1, 0);
        parallel.limited(queries.size, 512)
            .for_each(uint32_t((queries.size + kAtOnce - 1) / kAtOnce), [&](uint64_t task) {
                find_some(task * kAtOnce, uint32_t(std::min<uint64_t>(kAtOnce, queries.size - task * kAtOnce)));
            });
        std::partial_sum(ends_.begin(), ends_.end(), ends_.begin());
        return ends_.back();
    }

    // `out` has four rows: the query, the relation, the answer and the time.
    void store(int64_t* out, Parallel parallel) const {
        const uint64_t size = queries_.size, tasks = std::min<uint64_t>((size + 15) / 16, 1024);
        parallel.limited(ends_.back(), 1 << 14).for_each(uint32_t(tasks), [&](uint64_t task) {
            for (uint64_t i = size * task / tasks; i < size * (task + 1) / tasks; ++i)
                queries_.relations ? store_query<true>(i, out) : store_query<false>(i, out);
        });
    }

   private:
    static constexpr uint32_t kAtOnce = Timeline::kAtOnce;

    struct Found {
        Range ranges[kMaxParts];
    };

    void find_some(uint64_t first, uint32_t count) {
        const HistoryQueries& asked = queries_;
        const auto until = [&](uint32_t i) {
            return uint32_t(std::clamp<int64_t>(asked.before[first + i], 0, asked.until));
        };
        const auto relation = [&](uint32_t i) { return checked_id(asked.relations[first + i], INT32_MAX); };
        for (uint32_t part = 0; part < parts_.size(); ++part) {
            const Timeline& own = parts_[part];
            Range lists[kAtOnce];
            for (uint32_t i = 0; i < count; ++i)
                lists[i] = own.bounds(checked_id(asked.entities[first + i], own.entities));
            if (asked.relations)
                own.cut(lists, count, relation, asked.since, until);
            else
                own.cut(lists, count, asked.since, until);
            for (uint32_t i = 0; i < count; ++i) {
                found_[first + i].ranges[part] = lists[i];
                ends_[first + i + 1] = std::min(ends_[first + i + 1] + lists[i].size(), asked.last);
            }
        }
    }

    template <bool kByRelation>
    void store_query(uint64_t i, int64_t* out) const {
        // A query's facts of two parts are merged. Once one part has run out, the loop no longer chooses.
        const Timeline* const lists = parts_.data();
        Found left = found_[i];
        const uint64_t total = ends_.back(), end = ends_[i + 1];
        uint64_t at = ends_[i];
        const auto edge_at = [](const Timeline& own, uint32_t place) {
            return kByRelation ? own.listed(place) : own.edges[place];
        };
        uint32_t largest = 0;
        const auto put = [&](DatedEdge edge) {
            largest = std::max(largest, edge.other);
            out[at] = int64_t(i), out[total + at] = edge.relation;
            out[2 * total + at] = edge.other, out[3 * total + at] = edge.time;
        };
        for (; at < end && left.ranges[0].size() && left.ranges[1].size(); ++at) {
            const DatedEdge latest[] = {edge_at(lists[0], left.ranges[0].end - 1),
                                        edge_at(lists[1], left.ranges[1].end - 1)};
            const bool part = latest[0].time <= latest[1].time;
            put(latest[part]), --left.ranges[part].end;
        }
        if (at < end) {
            const bool part = left.ranges[1].size();
            const Timeline own = lists[part];
            for (uint32_t place = left.ranges[part].end; at < end; ++at) put(edge_at(own, --place));
        }
        if (largest && largest >= lists[0].entities) throw std::runtime_error("a timeline has an unknown entity");
    }

    std::vector<Timeline> parts_;
    HistoryQueries queries_;
    std::vector<Found> found_;
    std::vector<uint64_t> ends_;  // The facts of query i end at `ends_[i + 1]`.
};

}  // namespace tkd
