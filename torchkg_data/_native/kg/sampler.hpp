// Joins a graph, a strategy and a layout. Every check that memory safety needs is made here or by the strategy.
#pragma once

#include "kg/compacting/compactor.hpp"
#include "kg/layouts/table.hpp"
#include "kg/strategies/table.hpp"

namespace tkd {

template <class Table>
std::vector<std::string> names_in(const Table& table) {
    std::vector<std::string> names;
    for (const auto& entry : table) names.push_back(entry.first);
    return names;
}

// The batches of a sampler depend on no state, so any number of threads may use it at once.
struct Sampler {
    const SamplerSettings settings;
    const uint32_t (*const triples)[3];
    const int32_t* const head_limits;  // The Bernoulli coin has a limit for each relation.
    const int64_t* const times;        // Each triple's time, if the graph has times.
    const Layout& layout;
    const std::unique_ptr<const Strategy> entity_strategy;
    const UniformStrategy relation_strategy;
    const ColdPages paging{};

    Sampler(const SamplerSettings& given, const NamedArrays& arrays)
        : settings(given),
          triples(arrays.get<uint32_t[3]>("triples", settings.triples)),
          head_limits(settings.bernoulli ? arrays.get<int32_t>("head_limits", settings.relations) : nullptr),
          times(arrays.has("times") ? arrays.get<int64_t>("times", settings.triples) : nullptr),
          layout(*layouts.at(settings.layout).layout),
          entity_strategy(strategies.at(settings.strategy)(settings, arrays)),
          relation_strategy(settings, arrays) {
        require(settings.triples > 0, "the sampler needs at least one triple");
        require(std::max(settings.entities - 1, settings.relations - 1) < INT32_MAX &&
                    uint64_t(settings.neg_ent) + settings.neg_rel <= INT32_MAX,
                "the number of entities, relations or negatives is out of range");
        require(layout.shares_negatives() == (settings.chunk_size > 0), "the layout does not fit chunk_size");
        require(!settings.compact || layouts.at(settings.layout).id_use == kOnlyCopiesIds,
                "the layout '" + settings.layout +
                    "' cannot be used with compact=True. If it only copies entity ids, and never computes with them, "
                    "pass kOnlyCopiesIds to its register_layout");
    }

    const Strategy& strategy_for(int slot) const { return slot == kRelation ? relation_strategy : *entity_strategy; }

    // Returns a batch whose arrays are described, but not yet allocated.
    // If `given` is set, each chunk has `width` candidates, whatever the settings say.
    Batch describe(uint64_t epoch, uint64_t first, uint32_t rows, int mode, const int64_t* given = nullptr,
                   uint64_t given_chunks = 0, uint32_t width = 0) const {
        if (mode == kEither ? settings.chunk_size : settings.neg_rel)
            require(false, "these settings cannot make a batch of that mode");
        Batch batch = {&settings, epoch, first, rows, uint64_t(settings.neg_ent) + settings.neg_rel, mode, {}};
        if (given) {
            require(settings.chunk_size && settings.neg_ent && given_chunks == batch.chunks(),
                    "the given candidates do not fit the batch");
            batch.given = given, batch.negatives = width;
        }
        batch.arrays = layout.arrays(batch);
        if (times) batch.arrays.push_back({"times", kInt64Array, 1, {rows}});
        if (settings.with_index) batch.arrays.push_back({"index", kInt64Array, 1, {rows}});
        if (settings.compact) {
            // This length is an upper bound. BatchFiller tells how much of the array it has used.
            const uint64_t most = std::min<uint64_t>(settings.entities, Compactor::count_ids(batch));
            batch.arrays.push_back({"entity_ids", kInt64Array, 1, {most}});
        }
        return batch;
    }
};

}  // namespace tkd
