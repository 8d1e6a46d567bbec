// Decodes a batch of records into columns.
//
// The first pass, which may be started early, checks each record, fills the columns of fixed size and measures the
// others. The caller then allocates those, and the second pass fills them and turns strings into ids.
#pragma once

#include <vector>

#include "core/parallel.hpp"
#include "tfrecord/columns.hpp"
#include "tfrecord/record_source.hpp"

namespace tkd {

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
        deferred_bytes_.resize(deferred_.empty() ? 0 : targets.size());
        for (const uint32_t f : deferred_) deferred_bytes_[f].reset(new Bytes[rows]);
        vectors_.reset(new bool[rows]);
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
            for (const uint32_t f : deferred_)
                for (uint32_t row = start; row < end; ++row)
                    decode_feature(table_->specs()[f], targets[f], {row, true, vectors_[row]}, deferred_bytes_[f][row]);
            for (const uint32_t f : numbered_) number(table_->specs()[f], targets[f], start, end);
        });
    }

    // This is the first pass of some rows. `found` has their records, or is null if `messages` is set.
    void read_records(uint32_t start, uint32_t end, const Bytes* found) {
        if (!table_) {
            for (uint32_t row = start; row < end; ++row) open(row, found, row - start, records[row]);
            return;
        }
        // The cells of a few rows are found, and then decoded one feature at a time while they are in the cache.
        const size_t width = targets.size(), height = std::clamp<size_t>(256 / (width + 1) / 16 * 16, 16, 64);
        const std::unique_ptr<Cell[]> cells(new Cell[height * width]);
        CellFinder finder(*table_);
        for (uint32_t first = start; first < end; first += height) {
            const uint32_t count = uint32_t(std::min<size_t>(height, end - first));
            std::memset(cells.get(), 0, count * width * sizeof(Cell));
            uint64_t sound = 0, absent = 0;
            for (uint32_t i = 0, row = first; i < count; ++i, ++row) {
                Message message;
                if (!open(row, found, row - start, message)) continue;
                if (found) source.prefetch_after(row, message.bytes.size);
                vectors_[row] = message.slack >= kOverread && cpu_path_ != kPortable;
                if (!message.bytes.data) {
                    absent |= 1ULL << i;
                } else if (const Fault fault = finder.find(message, cells.get() + i * width)) {
                    report(row, {fault, -1, 0});
                } else {
                    sound |= 1ULL << i;
                }
            }
            for (uint32_t f = 0; f < width; ++f)
                sound = decode(f, {cells.get() + f, width, first, count}, sound, absent);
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
    static_assert(RecordSource::kPadding >= kOverread, "the fast paths load this far");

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
    void report(uint32_t row, Finding finding) {
        findings[row] = finding, sound_.store(false, std::memory_order_relaxed);
    }

    // Sets the row's message, and returns whether its frame is sound.
    TKD_INLINE bool open(uint32_t row, const Bytes* found, uint32_t at, Message& message) {
        if (!found) return message = messages[row], true;
        Bytes bytes;
        if (const Fault fault = open_record(found[at], INT32_MAX, cpu_path_, bytes))
            return report(row, {fault, -1, 0}), false;
        return message = {bytes, found[at].size - kFrameBytes - bytes.size}, true;
    }

    // Decodes feature f of the rows that have a bit in `sound`, and returns the bits of those that still are.
    uint64_t decode(uint32_t f, CellColumn column, uint64_t sound, uint64_t absent) {
        const FeatureSpec& spec = table_->specs()[f];
        const Target target = targets[f];
        for (uint64_t rest = sound & ~store_short_cells(spec, target, column, cpu_path_); rest; rest &= rest - 1) {
            const uint32_t i = lowest_bit(rest), row = column.start + i;
            const Bytes feature = column.cells[i * column.stride].feature();
            const Finding finding = decode_feature(spec, target, {row, false, vectors_[row]}, feature);
            if (finding.fault) {
                report(row, {finding.fault, int32_t(f), finding.found}), sound ^= 1ULL << i;
            } else if (finding.found && !cuts[f].load(std::memory_order_relaxed)) {
                cuts[f].store(finding.found);
            }
            if (!spec.fixed_size()) deferred_bytes_[f][row] = feature;
        }
        for (; absent; absent &= absent - 1) {
            const uint32_t row = column.start + lowest_bit(absent);
            fill_absent(spec, target, row);
            if (!spec.fixed_size()) deferred_bytes_[f][row] = {};
        }
        return sound;
    }

    const FeatureTable* table_;
    const uint32_t rows_;
    const int cpu_path_;
    const Parallel parallel_;
    std::atomic<bool> sound_{true};
    std::unique_ptr<bool[]> vectors_;                       // Sink::vectors for each record.
    std::vector<uint32_t> deferred_;                        // The features that the second pass fills.
    std::vector<std::unique_ptr<Bytes[]>> deferred_bytes_;  // The bytes of those features in each record.
    std::vector<uint32_t> numbered_;                        // The features that have a Numberer.
    ParallelLoop first_pass_;
};

}  // namespace tkd
