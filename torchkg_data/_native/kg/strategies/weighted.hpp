// The weighted strategy: a legal member of the pool is drawn in proportion to its weight.
//
// The alias method proposes a member of the whole pool, and the Bloom filter screens it as in uniform.hpp. A true
// answer is then drawn again, once, from the legal members alone. For that draw, each member covers an interval of
// the cumulative weight of all pools, and a query's answers cut its pool into legal ranges. A point is drawn within
// the total length of those ranges. One search finds its range, and another finds its member.
// kg/pools/weights.hpp describes the tables.
#pragma once

#include "core/bytes.hpp"
#include "kg/pools/weights.hpp"
#include "kg/rejection_fallback.hpp"
#include "kg/strategy.hpp"

namespace tkd {

// The legal ranges of a triple's query. A query with one answer has only the table's first range, which shifts
// nothing. Its points are moved into the pool and past the answer before the search.
struct WeightedRow {
    uint32_t first, count;
    uint64_t legal;  // The total length of the ranges.
    uint64_t pool_start;
    Interval answer;

    TKD_INLINE uint64_t point(uint64_t key) const {
        const uint64_t point = pool_start + uniform_below64(key, legal);
        return point + (answer.length & (0 - uint64_t(point >= answer.start)));
    }
};

// The tables for heads, or for tails.
struct WeightedSide : MemberWeights {
    const uint32_t* guide;  // The run at each multiple of 2^guide_shift, and one more.
    uint32_t guide_shift;
    uint64_t total;
    const uint32_t* links;
    const uint8_t* choices;       // A PoolChoice for each triple. It is apart from `links` so that it stays in a cache.
    const uint32_t* pools;        // The first member of each pool, then of the pool of all entities, then the end.
    const uint64_t* pool_starts;  // The cumulative weight before each of those members.
    uint32_t own_pools;           // The number of relations, or of types.
    const uint32_t* types;        // Each entity's type, if that decides the pool. Otherwise the relation does.
    bool of_tails;
    const LegalRange* ranges;
    const Alias* aliases;  // One for each member.

    // Returns a run at or before the one that covers `point`.
    TKD_INLINE uint32_t guess(uint64_t point) const { return guide[point >> guide_shift]; }

    TKD_INLINE const WeightRun* run_at(uint64_t point, uint32_t guess) const {
        const WeightRun* const run = runs + guess + (runs[guess].end <= point);
        if (run->end > point) return run;
        return std::partition_point(run, runs + guide[(point >> guide_shift) + 1],
                                    [=](const WeightRun& other) { return other.end <= point; });
    }

    TKD_INLINE uint32_t member_at(uint64_t point, uint32_t guess) const {
        const WeightRun run = *run_at(point, guess);
        return run.after - 1 - uint32_t((run.end - 1 - point) / run.weight());
    }

    TKD_INLINE uint32_t pool_of(const Block& block, uint32_t i) const {
        const uint32_t own = types ? types[(of_tails ? block.tail : block.head).id[i]] : block.relation.id[i];
        return choices[block.row[i]] == kOwnPool ? own : own_pools;
    }

    TKD_INLINE WeightedRow row_of(const Block& block, uint32_t i) const {
        const uint32_t link = links[block.row[i]];
        if (link < kLoneAnswer) return {link + 1, uint32_t(ranges[link].shift), ranges[link].start, 0, {0, 0}};
        const uint64_t* const pool = pool_starts + pool_of(block, i);
        const Interval answer = interval_of(link - kLoneAnswer);
        return {0, 1, pool[1] - pool[0] - answer.length, pool[0], answer};
    }
};

// Draws one side's rejected negatives again, for kRows rows of a tile. Each stage is a flat loop over all those
// draws, so that cache misses overlap and no branch depends on a row.
class WeightedFallback {
   public:
    static constexpr uint32_t kRows = 32;

    // Bit j of `wanted[i]` says that negative j of row i is to be drawn.
    TKD_INLINE void run(const Block& block, uint32_t start, const uint32_t* wanted, const WeightedSide column,
                        uint32_t flag, Tile& tile) {
        uint32_t rows = 0, numbers[kRows + 1];
        for (uint32_t i = start; i < std::min(start + kRows, block.size); ++i)
            numbers[rows] = i, rows += wanted[i] != 0;
        // The draws are ordered by the length of their search, so that each level of the search takes a prefix.
        uint32_t ends[34] = {}, levels[kRows], deepest = 0;
        WeightedRow own[kRows];
        for (uint32_t i = 0; i < rows; ++i) {
            own[i] = column.row_of(block, numbers[i]);
            levels[i] = bit_width(own[i].count - 1);
            deepest = std::max(deepest, levels[i]);
            ends[levels[i]] += count_bits(wanted[numbers[i]]);
            TKD_PREFETCH(column.ranges + own[i].first + (uint64_t(1) << levels[i]) / 2);
        }
        uint32_t cursors[33];
        for (uint32_t level = deepest + 1; level--;) ends[level] += cursors[level] = ends[level + 1];
        for (uint32_t i = 0; i < rows; ++i) {
            const uint64_t key = ~block.key(numbers[i]);
            const WeightedRow row = own[i];
            uint32_t k = cursors[levels[i]];
            for (uint32_t bits = wanted[numbers[i]]; bits; bits &= bits - 1, ++k) {
                const uint32_t j = lowest_bit(bits);
                draws_[k] = {row.point(subkey(key, tile.first + j)), row.first, row.first + row.count - 1};
                places_[k] = uint16_t(j * kBlock + numbers[i]);
            }
            cursors[levels[i]] = k;
        }
        // These searches find each point's range. The last three loops turn the points into members.
        for (uint32_t level = deepest; level; --level) {
            const uint64_t step = uint64_t(1) << (level - 1);
            for (Draw *draw = draws_, *end = draws_ + ends[level]; draw < end; ++draw) {
                const uint32_t found = draw->found, probe = uint32_t(std::min<uint64_t>(found + step, draw->last));
                draw->found = found + ((probe - found) & opaque(0U - (column.ranges[probe].start <= draw->point)));
                keep_scalar();
            }
        }
        const uint32_t count = ends[0];
        for (uint32_t k = 0; k < count; ++k) {
            draws_[k].found = column.guess(draws_[k].point += column.ranges[draws_[k].found].shift);
            keep_scalar();
        }
        for (uint32_t k = 0; k < count; ++k) draws_[k].found = column.member_at(draws_[k].point, draws_[k].found);
        for (uint32_t k = 0; k < count; ++k, keep_scalar())
            tile.draws[places_[k] / kBlock][places_[k] % kBlock] = column.aliases[draws_[k].found].ids[0] | flag;
    }

   private:
    struct Draw {
        uint64_t point;
        uint32_t found, last;
    };

    Draw draws_[kRows * kDepth];
    uint16_t places_[kRows * kDepth];
};

// Proposes a member of its pool for each negative, and marks the suspects. Each lane is one positive.
TKD_INLINE void propose_weighted(const Block& block, const Replacement& replacement, const WeightedSide* const sides[2],
                                 bool coin, Tile& tile) {
    const Column* const own[2] = {replacement.first, replacement.second};
    const Alias* const tables[2] = {sides[0]->aliases, sides[coin]->aliases};
    const uint32_t rows = block.padded;
    uint32_t pools[2][kBlock], sizes[2][kBlock];
    for (uint32_t side = 0; side < 2; ++side)
        for (uint32_t i = 0; i < rows; ++i) {
            const WeightedSide& column = *sides[side & coin];
            const uint32_t pool = column.pool_of(block, i);
            pools[side][i] = column.pools[pool], sizes[side][i] = column.pools[pool + 1] - column.pools[pool];
        }
    for (uint32_t j = 0; j < tile.depth; ++j) {
        // Arithmetic and look-ups are in separate loops, so that compilers vectorise the arithmetic.
        const uint32_t negative = tile.first + j;
        uint32_t tails[kBlock], ids[kBlock], fractions[kBlock], offsets[kBlock], masks[kBlock];
        uint8_t suspects[kBlock];
        const auto of_side = [&](const uint32_t* first, const uint32_t* second, uint32_t i)
                                 TKD_INLINE_LAMBDA { return (first[i] & ~tails[i]) | (second[i] & tails[i]); };
        uint32_t maybe_biased = 0;
        for (uint32_t i = 0; i < rows; ++i) {
            tails[i] = 0U - (coin & (block.coin(i, negative) > block.head_limit[i]));
            const uint32_t size = of_side(sizes[0], sizes[1], i), bits = block.candidate_bits(i, negative);
            ids[i] = of_side(pools[0], pools[1], i) + uint32_t(uint64_t(bits) * size >> 32);
            maybe_biased |= offsets[i] = bits * size < size;
            fractions[i] = bits32(block.key_high[i], block.key_low[i], negative);
        }
        // In the rare case that the bits would bias the reduction to a range, an unbiased draw replaces them.
        for (uint32_t i = 0; maybe_biased && i < rows; ++i) {
            const uint32_t size = sizes[tails[i] & 1][i];
            if (offsets[i] && block.candidate_bits(i, negative) * size < rejection_bound(size))
                ids[i] = pools[tails[i] & 1][i] + uniform_below(subkey(block.key(i), negative), size);
        }
        Alias entries[kBlock];
        for (uint32_t i = 0; i < rows; ++i, keep_scalar()) entries[i] = tables[tails[i] & 1][ids[i]];
        for (uint32_t i = 0; i < rows; ++i)
            ids[i] = entries[i].ids[0] ^
                     ((entries[i].ids[0] ^ entries[i].ids[1]) & (0U - (fractions[i] >= entries[i].limit)));
        for (uint32_t i = 0; i < rows; ++i) {
            const uint32_t id = ids[i], log2 = of_side(own[0]->log2, own[1]->log2, i);
            offsets[i] = of_side(own[0]->filter, own[1]->filter, i) + filter_word(id, log2);
            // The original id gets an empty mask, which makes it a suspect whatever the filter holds.
            masks[i] = filter_bits(id, log2) & (0U - (id != of_side(own[0]->id, own[1]->id, i)));
            ids[i] = id | (tails[i] & kTailFlag);
        }
        std::memcpy(tile.draws[j], ids, rows * sizeof(uint32_t));
        if (own[0]->shift) {  // The offsets of 32 bits do not serve a wide index.
            for (uint32_t i = 0; i < rows; ++i) {
                const Column& column = *own[tails[i] & 1];
                offsets[i] = column.filter_of(i)[filter_word(ids[i] & ~kTailFlag, column.log2[i])];
            }
        } else {
            for (uint32_t i = 0; i < rows; ++i, keep_scalar()) offsets[i] = own[0]->words[offsets[i]];
        }
        for (uint32_t i = 0; i < rows; ++i) suspects[i] = !(masks[i] & ~offsets[i]);
        for (uint32_t i = 0; i < rows; i += 8) tile.suspects[j][i / 8] = packed_flags(suspects + i);
    }
}

class WeightedStrategy : public Strategy {
   public:
    WeightedStrategy(const SamplerSettings& given, const NamedArrays& arrays)
        : Strategy(given, arrays), heads_(read_side(arrays, "head.")), tails_(read_side(arrays, "tail.")) {}

    bool find_answers(const Block& block, int slot, Column& column) const override {
        const bool valid = Strategy::find_answers(block, slot, column);
        if (settings.chunk_size) return valid;
        const uint8_t* choices = (slot == kTail ? tails_ : heads_).choices;
        for (uint32_t i = 0, rows = block.padded; i < rows; ++i)
            if (choices[block.row[i]] == kNothingToDraw) column.count[i] = settings.entities;
        return valid;
    }

    void draw(const Block& block, const Replacement& replacement, Tile& tile) const override {
        on_cpu_path(settings.cpu_path, [&]() TKD_INLINE_LAMBDA {
            const WeightedSide* const sides[2] = {replacement.slot == kTail ? &tails_ : &heads_, &tails_};
            const bool coin = replacement.slot == kEither;
            propose_weighted(block, replacement, sides, coin, tile);
            uint32_t rejected[2][kBlock] = {};
            RejectionFallback(block, replacement, tile, rejected).run();
            for (uint32_t side = 0; side <= uint32_t(coin); ++side)
                for (uint32_t i = 0; i < block.size; ++i) {
                    const uint32_t link = sides[side]->links[block.row[i] & (0U - (rejected[side][i] != 0))];
                    TKD_PREFETCH(sides[side]->ranges + (link & (0U - (link < kLoneAnswer))));
                }
            WeightedFallback fallback;
            for (uint32_t side = 0; side <= uint32_t(coin); ++side)
                for (uint32_t start = 0; start < block.size; start += WeightedFallback::kRows)
                    fallback.run(block, start, rejected[side], *sides[side], side ? kTailFlag : 0, tile);
        });
    }

    void draw_shared(uint64_t key, uint32_t replaced, int64_t* ids, uint64_t count) const override {
        if (heads_.types) return draw_from_pool(key, heads_.types[replaced], ids, count);
        // A draw reads the guide and then a run. Each stage prefetches for the next, so that the misses overlap.
        for (uint64_t first = 0; first < count; first += kBlock) {
            const uint64_t size = std::min<uint64_t>(kBlock, count - first);
            uint64_t points[kBlock];
            for (uint64_t j = 0; j < size; ++j) {
                points[j] = uniform_below64(subkey(key, first + j), heads_.total);
                TKD_PREFETCH(heads_.guide + (points[j] >> heads_.guide_shift));
            }
            for (uint64_t j = 0; j < size; ++j)
                TKD_PREFETCH(heads_.runs + heads_.guide[points[j] >> heads_.guide_shift]);
            for (uint64_t j = 0; j < size; ++j)  // Each entity is a run.
                ids[first + j] = heads_.run_at(points[j], heads_.guess(points[j])) - heads_.runs;
        }
    }

   private:
    void draw_from_pool(uint64_t key, uint32_t pool, int64_t* ids, uint64_t count) const {
        const uint32_t first = heads_.pools[pool], size = heads_.pools[pool + 1] - first;
        for (uint64_t j = 0; j < count; ++j) {
            const Alias& alias = heads_.aliases[first + uniform_below(subkey(key, j), size)];
            ids[j] = alias.ids[uint32_t(subkey(~key, j)) >= alias.limit];
        }
    }

    WeightedSide read_side(const NamedArrays& arrays, const std::string& prefix) {
        WeightedSide side = {};
        side.of_tails = prefix == "tail.";
        if (arrays.has(prefix + "types")) side.types = arrays.get<uint32_t>(prefix + "types", settings.entities);
        if (side.types || !settings.chunk_size) {
            side.pools = arrays.get<uint32_t>(prefix + "pools", side.types ? 3 : uint64_t(settings.relations) + 2);
            side.own_pools = uint32_t(arrays.size<uint32_t>(prefix + "pools") - 2);
            side.aliases = arrays.get<Alias>(prefix + "aliases", side.pools[side.own_pools + 1]);
            if (settings.chunk_size) return side;
        }
        side.runs = arrays.get<WeightRun>(prefix + "runs");
        const WeightRun last = side.runs[arrays.size<WeightRun>(prefix + "runs") - 1];
        const uint64_t members = last.after;
        side.total = last.end;
        side.guide_shift = *arrays.get<uint32_t>(prefix + "guide_shift") & 63;
        side.guide = arrays.get<uint32_t>(prefix + "guide", (side.total >> side.guide_shift) + 2);
        if (settings.chunk_size) return side;  // Shared negatives are not filtered, so they need no more.
        require(std::max(members, arrays.size<LegalRange>(prefix + "ranges")) <= INT32_MAX,
                "the graph is too large for pools and degrees");
        side.marks = arrays.get<RunMarks>(prefix + "marks", (members + 31) / 32);
        side.links = arrays.get<uint32_t>(prefix + "links", settings.triples);
        side.choices = arrays.get<uint8_t>(prefix + "choices", settings.triples);
        side.pool_starts = arrays.get<uint64_t>(prefix + "pool_starts", uint64_t(side.own_pools) + 2);
        side.ranges = arrays.get<LegalRange>(prefix + "ranges");
        prefetched.push_back({side.choices, 1});
        return side;
    }

    const WeightedSide heads_, tails_;
};

static const bool kWeightedStrategy = register_strategy<WeightedStrategy>("weighted");

}  // namespace tkd
