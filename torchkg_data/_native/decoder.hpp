// Decodes a batch of records into columns.
//
// The first pass checks each record, fills the columns of fixed size and measures the others. The
// caller then allocates those, and the second pass fills them.
#pragma once

#include <string>
#include <vector>

#include "example.hpp"
#include "framing.hpp"
#include "parallel.hpp"

namespace tkd {

struct FeatureSpec {
    std::string name;
    int kind;
    bool sequence, pad;
    int64_t length;        // of a fixed feature, or -1
    const void* defaults;  // `length` values, or null

    bool fixed_size() const { return !sequence && length >= 0; }
};

// Where a feature goes. Strings are stored as Bytes that point into the records.
struct Target {
    void* values;
    int64_t* value_offsets;  // for each record and one more; null if the size is fixed
    int64_t* step_offsets;   // likewise, for a sequence
    int64_t* step_values;    // the value offsets of each step, for a sequence of variable features
};

struct Finding {
    Fault fault;
    int32_t feature;  // or -1
    int64_t found;    // the kind or the length
};

class FeatureTable {
   public:
    FeatureTable() = default;

    explicit FeatureTable(std::vector<FeatureSpec> specs)
        : specs_(std::move(specs)), slots_(size_t(8) << bit_width(specs_.size()), -1) {
        for (size_t f = 0; f < specs_.size(); ++f) {
            size_t slot = first_slot({reinterpret_cast<const uint8_t*>(specs_[f].name.data()), specs_[f].name.size()});
            while (slots_[slot] >= 0) slot = (slot + 1) & (slots_.size() - 1);
            slots_[slot] = int32_t(f);
            with_sequences_ |= specs_[f].sequence;
        }
    }

    const std::vector<FeatureSpec>& specs() const { return specs_; }
    bool with_sequences() const { return with_sequences_; }

    // The feature's number, or -1. Records mostly have their keys in one order, hence the guess.
    TKD_INLINE int32_t find(bool sequence, Bytes key, int32_t guess) const {
        if (guess >= 0 && is(guess, sequence, key)) return guess;
        for (size_t slot = first_slot(key);; slot = (slot + 1) & (slots_.size() - 1))
            if (slots_[slot] < 0 || is(slots_[slot], sequence, key)) return slots_[slot];
    }

   private:
    TKD_INLINE bool is(int32_t f, bool sequence, Bytes key) const {
        const FeatureSpec& spec = specs_[f];
        return spec.name.size() == key.size && spec.sequence == sequence &&
               same_bytes(reinterpret_cast<const uint8_t*>(spec.name.data()), key.data, key.size);
    }

    TKD_INLINE size_t first_slot(Bytes key) const {
        uint64_t hash = key.size;
        if (key.size < 8) {
            for (uint64_t i = 0; i < key.size; ++i) hash = hash << 8 | key.data[i];
        } else {
            for (uint64_t i = 0; i + 8 < key.size; i += 8)
                hash = (hash ^ load_word<uint64_t>(key.data + i)) * kGolden64;
            hash += load_word<uint64_t>(key.data + key.size - 8);
        }
        return ((hash ^ hash >> 32) * kGolden64 >> 32) & (slots_.size() - 1);
    }

    std::vector<FeatureSpec> specs_;
    std::vector<int32_t> slots_;
    bool with_sequences_ = false;
};

class BatchDecoder {
   public:
    // With no `table`, the records are only checked and found.
    BatchDecoder(const FeatureTable* table, const Pieces& pieces, const int64_t* offsets, uint32_t rows, int cpu_path,
                 Parallel parallel)
        : records(table ? 0 : rows),
          findings(rows),
          targets(table ? table->specs().size() : 0),
          table_(table),
          pieces_(pieces),
          offsets_(offsets),
          rows_(rows),
          cpu_path_(cpu_path),
          parallel_(parallel.limited(rows, kTaskRows)) {
        for (size_t f = 0; f < targets.size(); ++f)
            if (!table->specs()[f].fixed_size()) deferred_.push_back(uint32_t(f));
        kept_.resize(deferred_.size() * rows);
        vectors_.resize(deferred_.empty() ? 0 : rows);
    }

    // Returns whether every record is sound. If so, the targets' offsets are complete.
    bool first_pass() {
        const bool sound = for_each_task([this](uint32_t start, uint32_t end) {
            std::vector<Bytes> values(targets.size());
            std::vector<int32_t> successors(targets.size() + 1, -1);
            Bytes found[kTaskRows];
            for (uint32_t row = start; row < end; ++row) {
                found[row - start] = pieces_.from(offsets_[row]);
                TKD_PREFETCH(found[row - start].data);
            }
            for (uint32_t row = start; row < end; ++row) {
                if (row + kAhead < end) prefetch(found[row + kAhead - start]);
                report(row, read_record(row, found[row - start], values.data(), successors.data() + 1));
            }
        });
        for (const Target& target : targets)
            for (int64_t* offsets : {target.value_offsets, target.step_offsets})
                if (offsets && sound) {
                    offsets[0] = 0;
                    for (uint32_t row = 0; row < rows_; ++row) offsets[row + 1] += offsets[row];
                }
        return sound;
    }

    // Fails only if a mapped file changed since the first pass.
    bool second_pass() {
        return deferred_.empty() || for_each_task([this](uint32_t start, uint32_t end) {
                   const Bytes* value = &kept_[start * deferred_.size()];
                   for (uint32_t row = start; row < end; ++row)
                       for (const uint32_t f : deferred_)
                           if (dispatch(table_->specs()[f], targets[f], {row, true, bool(vectors_[row])}, *value++)
                                   .fault)
                               report(row, {kDataChecksum, -1, 0});
               });
    }

    std::vector<Bytes> records;  // if there is no table
    std::vector<Finding> findings;
    std::vector<Target> targets;

   private:
    static constexpr uint32_t kTaskRows = 32, kAhead = 2;

    struct Visit {
        uint32_t row;
        bool second, vectors;
    };

    template <class Body>
    bool for_each_task(Body body) {
        parallel_.for_each((rows_ - 1) / kTaskRows + 1, [&](uint32_t task) {
            const uint32_t start = task * kTaskRows;
            body(start, start + std::min(kTaskRows, rows_ - start));
        });
        return sound_.load();
    }

    // A sound record writes nothing that is shared: moving a line between cores costs as much as it does.
    TKD_INLINE void report(uint32_t row, Finding finding) {
        if (finding.fault) findings[row] = finding, sound_.store(false, std::memory_order_relaxed);
    }

    static TKD_INLINE void prefetch(Bytes record) {
        for (uint64_t at = 0; at < std::min<uint64_t>(record.size, 640); at += 64) TKD_PREFETCH(record.data + at);
    }

    // `values` is room for where each feature is in the record. `successors` has, from index -1, the
    // feature that came after each in the last record.
    Finding read_record(uint32_t row, Bytes from, Bytes* values, int32_t* successors) {
        Bytes record;
        if (const Fault fault = open_record(from, INT32_MAX, cpu_path_, record)) return {fault, -1, 0};
        if (!table_) return records[row] = record, Finding{};
        std::fill_n(values, targets.size(), Bytes{nullptr, 0});
        Finding finding = {kMalformed, -1, 0};
        const FeatureTable& table = *table_;
        int32_t last = -1;
        const auto note = [&](bool sequence, Bytes key, Bytes value) TKD_INLINE_LAMBDA {
            const int32_t f = table.find(sequence, key, successors[last]);
            if (f < 0) {
                if (is_utf8(key)) return true;
                finding.fault = kBadKey;
                return false;
            }
            // Of two entries with one key the last counts, but the first must be well formed too.
            if (values[f].data && !well_formed(sequence, values[f])) return false;
            values[f] = value;
            last = successors[last] = f;
            return true;
        };
        if (!for_each_entry(record, table_->with_sequences(), note)) return finding;
        const bool vectors = cpu_path_ != kPortable && from.size - record.size >= kFrameBytes + kVarintOverread;
        if (!deferred_.empty()) vectors_[row] = vectors;
        const FeatureSpec* spec = table.specs().data();
        for (const Target& target : targets) {
            finding = dispatch(*spec++, target, {row, false, vectors}, values[&target - targets.data()]);
            if (finding.fault) return {finding.fault, int32_t(&target - targets.data()), finding.found};
        }
        for (size_t d = 0; d < deferred_.size(); ++d) kept_[row * deferred_.size() + d] = values[deferred_[d]];
        return {};
    }

    static bool well_formed(bool sequence, Bytes value) {
        const auto check = [](Bytes feature) {
            Kind kind;
            uint64_t count;
            return measure_feature(feature, kind, count);
        };
        return sequence ? for_each_step(value, check) : check(value);
    }

    static TKD_INLINE Finding dispatch(const FeatureSpec& spec, const Target& target, Visit visit, Bytes value) {
        return spec.kind == kInt64   ? read<int64_t>(spec, target, visit, value)
               : spec.kind == kFloat ? read<float>(spec, target, visit, value)
                                     : read<Bytes>(spec, target, visit, value);
    }

    template <class Value>
    static TKD_INLINE Finding read(const FeatureSpec& spec, const Target& target, Visit visit, Bytes value) {
        if (target.value_offsets) return read_variable<Value>(spec, target, visit, value);
        Value* out = static_cast<Value*>(target.values) + visit.row * spec.length;
        Sink<Value> sink = {out, uint64_t(spec.length), 0, visit.vectors};
        return read_cell(spec, value, sink);
    }

    // Measures a record's part of a column in the first pass, and stores it in the second.
    template <class Value>
    static Finding read_variable(const FeatureSpec& spec, const Target& target, Visit visit, Bytes value) {
        const uint32_t row = visit.row;
        const bool second = visit.second;
        const auto extent = [&](const int64_t* offsets) { return uint64_t(offsets[row + 1] - offsets[row]); };
        const uint64_t base = second ? target.value_offsets[row] : 0, room = second ? extent(target.value_offsets) : 0;
        uint64_t values = 0, steps = 0;
        Finding finding = {};
        const auto add_cell = [&](Bytes feature) {
            Sink<Value> sink = {};
            if (values < room)
                sink = {static_cast<Value*>(target.values) + base + values, room - values, 0, visit.vectors};
            if (spec.length >= 0) sink.room = std::min<uint64_t>(sink.room, spec.length);
            finding = read_cell(spec, feature, sink);
            values += sink.count;
            if (second && target.step_values && steps < extent(target.step_offsets))
                target.step_values[target.step_offsets[row] + steps + 1] = int64_t(base + values);
            ++steps;
            return finding.fault == kSound;
        };
        if (spec.sequence && !value.data && spec.length >= 0 && !spec.defaults) return {kMissing, 0, 0};
        if (!(spec.sequence ? for_each_step(value, add_cell) : add_cell(value)))
            return finding.fault ? finding : Finding{kMalformed, 0, 0};
        if (second) {
            const bool same = values == room && (!spec.sequence || steps == extent(target.step_offsets));
            return {same ? kSound : kDataChecksum, 0, 0};
        }
        target.value_offsets[row + 1] = int64_t(values);
        if (spec.sequence) target.step_offsets[row + 1] = int64_t(steps);
        return {};
    }

    // One Feature, with the defaults and the length of a fixed one applied.
    template <class Value>
    static TKD_INLINE Finding read_cell(const FeatureSpec& spec, Bytes feature, Sink<Value>& sink) {
        Kind kind;
        if (!read_feature(feature, Kind(spec.kind), sink, kind)) return {kMalformed, 0, 0};
        if (kind != spec.kind && kind != kNoKind) return {kWrongKind, 0, kind};
        if (spec.length < 0 || (kind != kNoKind && sink.count == uint64_t(spec.length))) return {};
        if (kind != kNoKind && !spec.pad) return {kWrongLength, 0, int64_t(sink.count)};
        if (!spec.defaults) return {kMissing, 0, 0};
        for (uint64_t i = sink.count; i < sink.room; ++i) sink.out[i] = static_cast<const Value*>(spec.defaults)[i];
        sink.count = spec.length;
        return {};
    }

    const FeatureTable* table_;
    const Pieces& pieces_;
    const int64_t* offsets_;
    const uint32_t rows_;
    const int cpu_path_;
    const Parallel parallel_;
    std::atomic<bool> sound_{true};
    std::vector<uint8_t> vectors_;    // for each record, as in Sink
    std::vector<uint32_t> deferred_;  // the features that the second pass fills
    std::vector<Bytes> kept_;         // where each record has them
};

}  // namespace tkd
