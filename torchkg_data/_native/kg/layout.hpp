// The base class of the layouts, which decide a batch's arrays and where each id goes in them.
#pragma once

#include "kg/strategy.hpp"

namespace tkd {

enum ArrayType : int { kInt64Array = 0, kFloatArray = 1, kBoolArray = 2 };

struct OutputArray {
    const char* name;  // Its key in the batch.
    int type;          // An ArrayType.
    uint32_t axes;
    uint64_t shape[3];
    void* data = nullptr;  // Python allocates this memory, and does not clear it.
};

struct Batch {
    const SamplerSettings* settings;
    uint64_t epoch;
    uint64_t first;                   // The position of the first positive in the epoch.
    uint64_t rows, negatives;         // There are `rows` positives, and each has this many negatives.
    int mode;                         // The Slot that the entity negatives replace.
    std::vector<OutputArray> arrays;  // The layout's arrays, and then any of `times`, `index` and `entity_ids`.
    // Python may choose some shared candidates, [chunks, negatives]. One that is no entity's id is drawn.
    const int64_t* given = nullptr;

    template <class Element = int64_t>
    TKD_INLINE Element* data(int array) const {
        return static_cast<Element*>(arrays[array].data);
    }

    int64_t* times() const { return data(int(arrays.size()) - 1 - settings->compact - settings->with_index); }
    int64_t* index() const { return data(int(arrays.size()) - 1 - settings->compact); }
    int64_t* entity_ids() const { return data(int(arrays.size()) - 1); }
    uint64_t chunks() const { return (rows + settings->chunk_size - 1) / settings->chunk_size; }
};

// Several threads store their blocks in one batch at once. Together, the calls must write every element.
struct Layout {
    virtual ~Layout() = default;
    virtual std::vector<OutputArray> arrays(const Batch& batch) const = 0;
    virtual void store_positives(const Batch& batch, const Block& block) const = 0;
    // `slot` is the batch's mode for a tile of entities, and kRelation for a tile of relations.
    virtual void store_negatives(const Batch& batch, const Block& block, const Tile& tile, int slot) const = 0;
    // May add to `tile.ahead` the memory that store_negatives will write. This only affects the speed.
    virtual void announce_negatives(const Batch&, const Block&, Tile&, int /* slot */) const {}

    // A layout that shares negatives gets no tiles. Its array of candidates, [chunks, negatives], is filled for it.
    // It then gets each block with its answers. Both still hold entity ids at that time, even in a compact batch.
    virtual bool shares_negatives() const { return false; }
    virtual int64_t* shared_ids(const Batch&) const { return nullptr; }
    virtual void store_answers(const Batch&, const Block&) const {}
};

// In a compact batch, store_positives and store_negatives get positions in place of entity ids, and a block has only
// its ids and rows. That suits a layout that copies ids. A layout that computes with them would give wrong data.
enum IdUse : int { kReadsIds, kOnlyCopiesIds };

struct RegisteredLayout {
    const Layout* layout;
    IdUse id_use;  // This is no method of Layout, so that a subclass cannot inherit the promise of its base.
};

// The headers that layouts/table.hpp lists fill this map when the library is loaded.
inline std::map<std::string, RegisteredLayout> layouts;

template <class Subclass>
bool register_layout(const char* name, IdUse id_use = kReadsIds) {
    static const Subclass layout;
    return layouts.emplace(name, RegisteredLayout{&layout, id_use}).second;
}

}  // namespace tkd
