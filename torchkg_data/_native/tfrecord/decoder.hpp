// Decodes a batch of records into columns.
//
// The first pass, which may be started early, checks each record, fills the columns of fixed size and measures the
// others. The caller then allocates those, and the second pass fills them and turns strings into ids.
#pragma once

#include <utility>
#include <vector>

#include "core/parallel.hpp"
#include "tfrecord/example.hpp"
#include "tfrecord/feature_table.hpp"
#include "tfrecord/framing.hpp"
#include "tfrecord/record_source.hpp"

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

class BatchDecoder {
   public:
    // With no `table`, the decoder only locates the records and verifies their checksums.
    BatchDecoder(const FeatureTable* table, const Pieces& pieces, const int64_t* offsets, uint32_t rows, int cpu_path,
                 Parallel parallel, uint32_t task_rows = RecordSource::kTaskRows)
        : source(pieces, offsets, rows, task_rows, cpu_path),
          records(table ? 0 : rows),
          findings(rows),
          targets(table ? table->specs().size() : 0),
          cuts(targets.size()),
          table_(table),
          rows_(rows),
          cpu_path_(cpu_path),
          parallel_(parallel.limited(rows, task_rows)),
          first_pass_(parallel_, source.tasks(), [this](uint32_t task) { run_task(task); }) {
        for (uint32_t f = 0; f < targets.size(); ++f) {
            if (!table->specs()[f].fixed_size()) deferred_.push_back(f);
            if (table->specs()[f].numberer.run) numbered_.push_back(f);
        }
        deferred_bytes_.resize(deferred_.size() * rows);
        vectors_.resize(deferred_.empty() ? 0 : rows);
    }

    void start() { first_pass_.start(); }

    // Returns whether every record is sound. If so, the targets' offsets are complete.
    bool first_pass() {
        if (!is_part) first_pass_.wait();
        const bool sound = sound_.load();
        for (const Target& target : targets)
            for (int64_t* offsets : {target.value_offsets, target.step_offsets})
                if (offsets && sound) {
                    offsets[0] = 0;
                    for (uint32_t row = 0; row < rows_; ++row) offsets[row + 1] += offsets[row];
                }
        return sound;
    }

    void second_pass() {
        if (deferred_.empty() && numbered_.empty()) return;
        parallel_.for_each(source.tasks(), [this](uint32_t task) {
            const uint32_t start = source.start_of(task), end = source.start_of(task + 1);
            const Bytes* value = deferred_bytes_.data() + start * deferred_.size();
            for (uint32_t row = start; row < end; ++row)
                for (const uint32_t f : deferred_)
                    dispatch(table_->specs()[f], targets[f], {row, true, bool(vectors_[row])}, *value++);
            for (const uint32_t f : numbered_) number(table_->specs()[f], targets[f], start, end);
        });
    }

    // This is the first pass of some rows. `found` has their records, or is null if `messages` is set.
    void read_records(uint32_t start, uint32_t end, const Bytes* found) {
        std::vector<Bytes> values(targets.size());
        std::vector<int32_t> successors(targets.size() + 1, -1);
        for (uint32_t row = start; row < end; ++row) {
            if (found && source.in_place() && row + kAhead < end) RecordSource::prefetch(found[row + kAhead - start]);
            const Bytes from = found ? found[row - start] : Bytes{};
            report(row, read_record(row, end - row - 1, from, values.data(), successors.data() + 1));
        }
    }

    RecordSource source;
    Message* messages = nullptr;   // If these are set, they are decoded in place of the source's records.
    std::vector<Message> records;  // Filled only if there is no table.
    std::function<void(uint32_t start, uint32_t end)> after_task;  // The first pass calls this with each task's rows.
    bool is_part = false;  // True if another decoder's `after_task` does this one's first pass.
    std::vector<Finding> findings;
    std::vector<Target> targets;
    std::vector<std::atomic<int64_t>> cuts;  // For each feature, the length of some list that was cut, or 0.

   private:
    static constexpr uint32_t kAhead = 2;
    static constexpr uint64_t kPadding = RecordSource::kPadding;
    static_assert(kPadding >= kVarintOverread && kPadding >= ShortEntry::kReach, "the fast paths load this far");
    static constexpr uint64_t kStored = UINT64_MAX;  // As a size, this marks a feature that is already stored.

    struct Visit {
        uint32_t row;
        bool second, vectors;
    };

    void run_task(uint32_t task) {
        const uint32_t start = source.start_of(task), end = source.start_of(task + 1);
        Bytes found[RecordSource::kTaskRows] = {};
        if (!messages) source.fetch(task, found);
        read_records(start, end, messages ? nullptr : found);
        if (after_task) after_task(start, end);
    }

    static void number(const FeatureSpec& spec, const Target& target, uint32_t start, uint32_t end) {
        const auto at = [&](uint32_t row) { return spec.fixed_size() ? row * spec.length : target.value_offsets[row]; };
        const Bytes* const strings = static_cast<const Bytes*>(target.values);
        spec.numberer.run(spec.numberer.context, strings + at(start), at(end) - at(start), target.ids + at(start));
    }

    // Only a fault writes shared state, since moving a cache line between cores costs as much as decoding a record.
    TKD_INLINE void report(uint32_t row, Finding finding) {
        if (finding.fault) findings[row] = finding, sound_.store(false, std::memory_order_relaxed);
    }

    // `values` is scratch space for each feature's bytes. `successors[f]` is the feature that followed f in the
    // previous record, and `successors[-1]` is the first feature. This task decodes `rows_after` more rows.
    Finding read_record(uint32_t row, uint32_t rows_after, Bytes from, Bytes* values, int32_t* successors) {
        Message message;
        if (messages) {
            if (!(message = messages[row]).bytes.data) return fill_absent(row), Finding{};
        } else {
            if (const Fault fault = open_record(from, INT32_MAX, cpu_path_, message.bytes)) return {fault, -1, 0};
            message.slack = from.size - kFrameBytes - message.bytes.size;
        }
        if (!table_) return records[row] = message, Finding{};
        const Bytes record = message.bytes;
        std::fill_n(values, targets.size(), Bytes{nullptr, 0});
        Finding finding = {kMalformed, -1, 0};
        const FeatureTable& table = *table_;
        const bool padded = message.slack >= kPadding;
        const bool vectors = padded && cpu_path_ != kPortable;
        int32_t last = -1;
        size_t stored = 0;
        const auto try_to_store = [&](int32_t f, Bytes list) TKD_INLINE_LAMBDA {
            if (store(table.specs()[f], targets[f], row, rows_after, vectors, list)) values[f].size = kStored, ++stored;
        };
        const auto visit_entry = [&](bool sequence, Bytes key, Bytes value) TKD_INLINE_LAMBDA {
            const int32_t f = table.find(sequence, key);
            if (f < 0) {
                if (is_utf8(key)) return true;
                finding.fault = kBadKey;
                return false;
            }
            // If a key is repeated, its last entry counts, but the earlier entry must be well formed too.
            if (values[f].size == kStored) {
                --stored;
            } else if (values[f].data && !well_formed(sequence, values[f])) {
                return false;
            }
            values[f] = value;
            if (sequence) return true;
            last = successors[last] = f;
            if (Bytes list; padded && is_short_list(value, Kind(table.specs()[f].kind), list)) try_to_store(f, list);
            return true;
        };
        // This fast path consumes entries for as long as they are short, and in the previous record's order.
        const auto take_predicted = [&](Bytes rest) TKD_INLINE_LAMBDA {
            const uint8_t *at = rest.data, *const end = at + rest.size;
            for (Bytes list; padded && at < end; at = list.data + list.size) {
                const int32_t f = successors[last];
                if (f < 0 || values[f].data || !table.short_entries()[f].match(at, end - at, list)) break;
                values[f] = ShortEntry::feature(list);
                try_to_store(f, list);
                last = f;
            }
            return at;
        };
        if (!for_each_entry(record, table.with_sequences(), visit_entry, take_predicted)) return finding;
        if (last < 0 && is_other_message(record)) return finding;
        if (stored == targets.size()) return {};
        if (!deferred_.empty()) vectors_[row] = vectors;
        for (size_t f = 0; f < targets.size(); ++f) {
            if (values[f].size == kStored) continue;
            finding = dispatch(table.specs()[f], targets[f], {row, false, vectors}, values[f]);
            if (finding.fault) return {finding.fault, int32_t(f), finding.found};
            if (finding.found && !cuts[f].load(std::memory_order_relaxed)) cuts[f].store(finding.found);
        }
        for (size_t d = 0; d < deferred_.size(); ++d)
            deferred_bytes_[row * deferred_.size() + d] = values[deferred_[d]];
        return {};
    }

    // Gives a fixed feature its defaults or else zeros, and any other feature no values.
    void fill_absent(uint32_t row) {
        for (size_t f = 0; f < targets.size(); ++f) {
            const FeatureSpec& spec = table_->specs()[f];
            const Target& target = targets[f];
            if (target.step_offsets) target.step_offsets[row + 1] = 0;
            if (target.value_offsets) target.value_offsets[row + 1] = 0;
            if (spec.length <= 0 || target.value_offsets) continue;
            const size_t size = spec.length * (spec.kind == kInt64 ? 8 : spec.kind == kFloat ? 4 : sizeof(Bytes));
            uint8_t* const out = static_cast<uint8_t*>(target.values) + row * size;
            spec.defaults ? std::memcpy(out, spec.defaults, size) : std::memset(out, 0, size);
        }
    }

    // Stores a fixed feature whose list has a single field of the right length, and leaves other cases to
    // `dispatch` by returning false. It may overwrite the next `rows_after` rows.
    static TKD_INLINE bool store(const FeatureSpec& spec, const Target& target, uint32_t row,
                                 [[maybe_unused]] uint32_t rows_after, [[maybe_unused]] bool vectors, Bytes list) {
        if (spec.length <= 0) return false;
        const uint64_t length = spec.length;
        if (spec.kind == kInt64) {
            int64_t* out = static_cast<int64_t*>(target.values) + row * length;
            if (length == 1) return read_lone_varint(list, out);
#ifdef TKD_X86
            uint64_t count = 0;
            if (vectors && read_short_varints(list, out, length, rows_after * length, count)) {
                if (count == length || !spec.pad || !spec.defaults) return count == length;
                std::memcpy(out + count, static_cast<const int64_t*>(spec.defaults) + count, 8 * (length - count));
                return true;
            }
#endif
            return false;
        }
        if (spec.kind == kBytes) return length == 1 && (static_cast<Bytes*>(target.values)[row] = list, true);
        if (list.size != 4 * length) return false;
        float* out = static_cast<float*>(target.values) + row * length;
        length == 1 ? std::memcpy(out, list.data, 4) : std::memcpy(out, list.data, list.size);
        return true;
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
        int64_t cut = 0;
        Finding finding = {};
        const auto add_cell = [&](Bytes feature) {
            Sink<Value> sink = {};
            if (values < room)
                sink = {static_cast<Value*>(target.values) + base + values, room - values, 0, visit.vectors};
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

    // Reads one Feature. For a fixed feature, it also checks the length and applies the defaults.
    template <class Value>
    static TKD_INLINE Finding read_cell(const FeatureSpec& spec, Bytes feature, Sink<Value>& sink) {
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

    const FeatureTable* table_;
    const uint32_t rows_;
    const int cpu_path_;
    const Parallel parallel_;
    std::atomic<bool> sound_{true};
    std::vector<uint8_t> vectors_;       // Sink::vectors for each record.
    std::vector<uint32_t> deferred_;     // The features that the second pass fills.
    std::vector<Bytes> deferred_bytes_;  // The bytes of those features in each record.
    std::vector<uint32_t> numbered_;     // The features that have a Numberer.
    ParallelLoop first_pass_;
};

}  // namespace tkd
