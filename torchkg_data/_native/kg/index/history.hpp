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
        for_each_query(parallel.limited(queries.size, 512), [&](uint64_t i) {
            const uint32_t until = uint32_t(std::clamp<int64_t>(queries.before[i], 0, queries.until));
            uint64_t count = 0;
            for (uint32_t part = 0; part < parts.size(); ++part) {
                const Timeline& lists = parts[part];
                const uint32_t entity = checked_id(queries.entities[i], lists.entities);
                const Range own = found_[i].ranges[part] =
                    queries.relations
                        ? lists.during(entity, checked_id(queries.relations[i], INT32_MAX), queries.since, until)
                        : lists.during(entity, queries.since, until);
                count += own.size();
            }
            ends_[i + 1] = std::min(count, queries.last);
        });
        std::partial_sum(ends_.begin(), ends_.end(), ends_.begin());
        return ends_.back();
    }

    // `out` has four rows: the query, the relation, the answer and the time.
    void store(int64_t* out, Parallel parallel) const {
        for_each_query(parallel.limited(ends_.back(), 1 << 14),
                       [&](uint64_t i) { queries_.relations ? store_query<true>(i, out) : store_query<false>(i, out); });
    }

   private:
    struct Found {
        Range ranges[kMaxParts];
    };

    template <class Visit>
    void for_each_query(Parallel parallel, Visit visit) const {
        const uint64_t size = queries_.size, tasks = std::min<uint64_t>((size + 15) / 16, 1024);
        parallel.for_each(uint32_t(tasks), [&](uint64_t task) {
            for (uint64_t i = size * task / tasks; i < size * (task + 1) / tasks; ++i) visit(i);
        });
    }

    template <bool kByRelation>
    void store_query(uint64_t i, int64_t* out) const {
        Found left = found_[i];
        const auto latest = [&](uint32_t part) -> const DatedEdge& {
            const uint32_t at = left.ranges[part].end - 1;
            return kByRelation ? parts_[part].listed(at) : parts_[part].edges[at];
        };
        const uint64_t total = ends_.back();
        for (uint64_t at = ends_[i], end = ends_[i + 1]; at < end; ++at) {
            const uint32_t part = left.ranges[1].size() && (!left.ranges[0].size() || latest(0).time <= latest(1).time);
            const DatedEdge edge = latest(part);
            --left.ranges[part].end;
            if (edge.other >= parts_[part].entities) throw std::runtime_error("a timeline has an unknown entity");
            out[at] = int64_t(i), out[total + at] = edge.relation;
            out[2 * total + at] = edge.other, out[3 * total + at] = edge.time;
        }
    }

    std::vector<Timeline> parts_;
    HistoryQueries queries_;
    std::vector<Found> found_;
    std::vector<uint64_t> ends_;  // The facts of query i end at `ends_[i + 1]`.
};

}  // namespace tkd
