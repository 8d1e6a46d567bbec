// Decodes one feature of some records into its output arrays.
#pragma once

#include <utility>

#include "tfrecord/cells.hpp"

namespace tkd {

// The output arrays of one feature. Strings are stored as Bytes that point into the records.
struct Target {
    void* values;
    int64_t* value_offsets;  // [B + 1], or null if the feature's size is fixed.
    int64_t* step_offsets;   // [B + 1], or null unless the feature is a sequence.
    int64_t* step_values;    // Each step's offset into the values, for a sequence of a variable feature.
    int64_t* ids;            // An id for each value, if the feature has a Numberer.
};

struct Finding {
    Fault fault;
    int32_t feature;  // This is -1 for a fault of the whole record.
    int64_t found;    // The kind or the length that the record has. Without a fault, the length of a list that is cut.
};

struct Visit {
    uint32_t row;
    bool second;   // This is the second pass, which stores what the first has measured.
    bool vectors;  // As in Sink.
};

// Reads one Feature. For a fixed feature, it also checks the length and applies the defaults.
template <class Value>
TKD_INLINE Finding read_cell(const FeatureSpec& spec, Bytes feature, Sink<Value>& sink) {
    Kind kind;
    if (!read_feature(feature, Kind(spec.kind), sink, kind)) return {kMalformed, 0, 0};
    if (kind != spec.kind && kind != kNoKind) return {kWrongKind, 0, kind};
    if (spec.length < 0 || (kind != kNoKind && sink.count == uint64_t(spec.length))) return {};
    if (kind != kNoKind && !spec.pad) return {kWrongLength, 0, int64_t(sink.count)};
    if (!spec.defaults) return {kMissing, 0, 0};
    for (uint64_t i = sink.count; i < sink.room; ++i) sink.out[i] = static_cast<const Value*>(spec.defaults)[i];
    const int64_t found = int64_t(std::exchange(sink.count, spec.length));
    return {kSound, 0, found > spec.length ? found : 0};
}

// Measures a record's part of a column in the first pass, and stores it in the second.
template <class Value>
Finding read_variable(const FeatureSpec& spec, const Target& target, Visit visit, Bytes value) {
    const uint32_t row = visit.row;
    const bool second = visit.second;
    const auto extent = [&](const int64_t* offsets) { return uint64_t(offsets[row + 1] - offsets[row]); };
    const uint64_t base = second ? target.value_offsets[row] : 0, room = second ? extent(target.value_offsets) : 0;
    uint64_t values = 0, steps = 0;
    int64_t cut = 0;
    Finding finding = {};
    const auto add_cell = [&](Bytes feature) {
        Sink<Value> sink = {};
        if (values < room) sink = {static_cast<Value*>(target.values) + base + values, room - values, 0, visit.vectors};
        if (spec.length >= 0) sink.room = std::min<uint64_t>(sink.room, spec.length);
        finding = read_cell(spec, feature, sink);
        values += sink.count, cut = std::max(cut, finding.found);
        if (second && target.step_values && steps < extent(target.step_offsets))
            target.step_values[target.step_offsets[row] + steps + 1] = int64_t(base + values);
        ++steps;
        return finding.fault == kSound;
    };
    if (spec.sequence && !value.data && spec.length >= 0 && !spec.defaults) return {kMissing, 0, 0};
    if (!(spec.sequence ? for_each_step(value, add_cell) : add_cell(value)))
        return finding.fault ? finding : Finding{kMalformed, 0, 0};
    if (second) return {};
    target.value_offsets[row + 1] = int64_t(values);
    if (spec.sequence) target.step_offsets[row + 1] = int64_t(steps);
    return {kSound, 0, cut};
}

template <class Value>
TKD_INLINE Finding decode_as(const FeatureSpec& spec, const Target& target, Visit visit, Bytes value) {
    if (target.value_offsets) return read_variable<Value>(spec, target, visit, value);
    Value* out = static_cast<Value*>(target.values) + visit.row * spec.length;
    Sink<Value> sink = {out, uint64_t(spec.length), 0, visit.vectors};
    return read_cell(spec, value, sink);
}

// Decodes a feature in any form that protobuf allows.
TKD_INLINE Finding decode_feature(const FeatureSpec& spec, const Target& target, Visit visit, Bytes value) {
    return spec.kind == kInt64   ? decode_as<int64_t>(spec, target, visit, value)
           : spec.kind == kFloat ? decode_as<float>(spec, target, visit, value)
                                 : decode_as<Bytes>(spec, target, visit, value);
}

// Gives a fixed feature its defaults or else zeros, and any other feature no values.
inline void fill_absent(const FeatureSpec& spec, const Target& target, uint32_t row) {
    if (target.step_offsets) target.step_offsets[row + 1] = 0;
    if (target.value_offsets) target.value_offsets[row + 1] = 0;
    if (spec.length <= 0 || target.value_offsets) return;
    const size_t size = spec.length * (spec.kind == kInt64 ? 8 : spec.kind == kFloat ? 4 : sizeof(Bytes));
    uint8_t* const out = static_cast<uint8_t*>(target.values) + row * size;
    spec.defaults ? std::memcpy(out, spec.defaults, size) : std::memset(out, 0, size);
}

// One feature's cells in up to 64 consecutive rows.
struct CellColumn {
    const Cell* cells;
    size_t stride;
    uint32_t start, count;

    // Calls store(i, values) for each short cell, and returns a bit for each row for which that has returned true.
    template <class Store>
    TKD_INLINE uint64_t for_each_short(Store store) const {
        uint64_t stored = 0;
        for (uint32_t i = 0; i < count; ++i)
            if (const Cell& cell = cells[i * stride]; cell.is_short && store(i, cell.values())) stored |= 1ULL << i;
        return stored;
    }
};

#ifdef TKD_X86
__attribute__((flatten)) TKD_AVX2 inline uint64_t store_varint_lists(const FeatureSpec& spec, int64_t* first,
                                                                     CellColumn column) {
    const uint64_t length = spec.length;
    const int64_t* const padding = spec.pad ? static_cast<const int64_t*>(spec.defaults) : nullptr;
    return column.for_each_short([=](uint32_t i, Bytes list) {
        int64_t* const out = first + i * length;
        for (uint64_t at = 0; at < length; at += 8) prefetch_past(out + at, 8 * column.count * length);
        uint64_t count = 0;
        if (!read_short_varints(list, out, length, (column.count - 1 - i) * length, count)) return false;
        if (count < length && padding) std::memcpy(out + count, padding + count, 8 * (length - count));
        return count == length || padding;
    });
}
#endif

// Stores the short cells of a fixed feature that have the right length, and returns a bit for each. It may overwrite
// the column's other rows. A loop over one feature is fast, because its branches go the same way for every record.
inline uint64_t store_short_cells(const FeatureSpec& spec, const Target& target, CellColumn column,
                                  [[maybe_unused]] int cpu_path) {
    if (!spec.fixed_size() || !spec.length) return 0;
    const uint64_t length = spec.length;
    if (spec.kind == kInt64) {
        int64_t* const out = static_cast<int64_t*>(target.values) + column.start * length;
        if (length == 1)
            return column.for_each_short([=](uint32_t i, Bytes list) { return read_lone_varint(list, out + i); });
#ifdef TKD_X86
        if (cpu_path != kPortable) return store_varint_lists(spec, out, column);
#endif
        return 0;
    }
    if (spec.kind == kBytes) {
        Bytes* const out = static_cast<Bytes*>(target.values) + column.start;
        return length == 1 ? column.for_each_short([=](uint32_t i, Bytes list) { return out[i] = list, true; }) : 0;
    }
    float* const out = static_cast<float*>(target.values) + column.start * length;
    return column.for_each_short([=](uint32_t i, Bytes list) {
        if (list.size != 4 * length) return false;
        length == 1 ? std::memcpy(out + i, list.data, 4) : std::memcpy(out + i * length, list.data, list.size);
        return true;
    });
}

}  // namespace tkd
