// Supplies each decoding task with its records: in place, as copies, or read from a file.
#pragma once

#include <memory>
#include <stdexcept>
#include <vector>

#include "tfrecord/file_reading.hpp"
#include "tfrecord/framing.hpp"
#include "tfrecord/map_guard.hpp"

namespace tkd {

class RecordSource {
   public:
    static constexpr uint32_t kTaskRows = 64;  // The most rows that a task may have.
    static constexpr uint64_t kPadding = 32;   // This many zeros follow the records that a task copies or reads.

    RecordSource(const Pieces& pieces, const int64_t* offsets, uint32_t rows, uint32_t task_rows, int cpu_path)
        : pieces_(pieces), offsets_(offsets), rows_(rows), task_rows_(task_rows), cpu_path_(cpu_path) {}

    // Takes consecutive records from a plain file that starts at offset `origin`. The last record stops at `end`.
    // Each thread reads the records that it decodes, which shares out the copying and fills that core's cache.
    void read_from(int file, uint64_t origin, uint64_t end) {
        if (offsets_[0] < int64_t(origin) || !std::is_sorted(offsets_, offsets_ + rows_) ||
            uint64_t(offsets_[rows_ - 1]) > end)
            throw std::invalid_argument("the records to read must be in order, and within their file");
        file_ = file, origin_ = origin, end_ = end;
        buffer_.reset(new uint8_t[end - offsets_[0] + tasks() * kPadding]);
    }

    // Copies each record before it is checked, because a mapped file's bytes may change.
    void copy_records() {
        copies_.resize(tasks());
        MapGuard::install();
    }

    uint32_t tasks() const { return (rows_ + task_rows_ - 1) / task_rows_; }
    uint32_t start_of(uint32_t task) const { return std::min(rows_, task * task_rows_); }

    // For each of a task's rows, sets `found` to the readable bytes from the record's start.
    void fetch(uint32_t task, Bytes* found) {
        const uint32_t start = start_of(task), count = start_of(task + 1) - start;
        if (file_ >= 0) return read_rows(start, start + count, found);
        for (uint32_t i = 0; i < count; ++i) {
            found[i] = pieces_.from(offsets_[start + i]);
            TKD_PREFETCH(found[i].data);
        }
        if (!copies_.empty()) copies_[task] = copy_rows(found, count);
    }

    // Prefetches a later record that is used in place, and guesses that it has the size of this row's.
    TKD_INLINE void prefetch_after(uint32_t row, uint64_t size) const {
        if (file_ < 0 && copies_.empty() && row + kAhead < rows_)
            prefetch(pieces_.from(offsets_[row + kAhead]).data, size + 64);
    }

   private:
    static constexpr uint32_t kAhead = 4;

    static TKD_INLINE void prefetch(const uint8_t* record, uint64_t size) {
        for (uint64_t at = 0; at < std::min<uint64_t>(size, 1024); at += 64) prefetch_past(record, at);
    }

    // Points `found` at copies. If a record's length cannot be trusted, only its frame's 16 bytes are copied.
    std::unique_ptr<uint8_t[]> copy_rows(Bytes* found, uint32_t count) const {
        const MapGuard guard(pieces_);
        uint64_t total = kPadding;
        for (Bytes* record = found; record < found + count; total += record++->size) {
            const bool sound = record->size >= kHeaderBytes && header_is_sound(record->data, cpu_path_);
            const uint64_t length = sound ? load_word<uint64_t>(record->data) : 0;
            record->size = std::min(record->size, kFrameBytes + (length <= INT32_MAX ? length : 0));
            prefetch(record->data, record->size);
        }
        std::unique_ptr<uint8_t[]> copy(new uint8_t[total]);
        uint8_t* out = copy.get();
        for (Bytes* record = found; record < found + count; ++record) {
            const uint64_t size = record->size;
            std::copy_n(record->data, size, out);
            // A record that is cut must not run on into the next.
            const bool whole = size >= kFrameBytes && size - kFrameBytes == load_word<uint64_t>(out);
            *record = {out, whole ? total : size};
            out += size, total -= size;
        }
        std::memset(out, 0, kPadding);
        return copy;
    }

    // Each task has its own padding, so that it never loads bytes that another task is storing.
    void read_rows(uint32_t start, uint32_t end, Bytes* found) {
        const uint64_t first = offsets_[start], size = (end < rows_ ? offsets_[end] : end_) - first;
        uint8_t* const out = buffer_.get() + (first - offsets_[0]) + start / task_rows_ * kPadding;
        const uint64_t got = read_at(file_, first - origin_, out, size);
        std::memset(out + got, 0, kPadding);
        for (uint32_t row = start; row < end; ++row) {
            const uint64_t at = std::min(offsets_[row] - first, got);
            found[row - start] = {out + at, got - at + (got == size ? kPadding : 0)};
        }
    }

    const Pieces& pieces_;
    const int64_t* offsets_;
    const uint32_t rows_, task_rows_;
    const int cpu_path_;
    int file_ = -1;
    uint64_t origin_ = 0, end_ = 0;
    std::unique_ptr<uint8_t[]> buffer_;
    std::vector<std::unique_ptr<uint8_t[]>> copies_;  // Each task has one buffer.
};

}  // namespace tkd
