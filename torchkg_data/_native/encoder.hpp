// Encodes columns as framed Examples or SequenceExamples.
//
// Records are written backwards, so each message's length is known when its header is due.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "example.hpp"
#include "framing.hpp"
#include "parallel.hpp"

namespace tkd {

// A cell is one Feature: a record's, or that of one step of a sequence.
struct Source {
    std::string name;
    int kind;
    const void* values;           // int64, float or Bytes
    const int64_t* cell_offsets;  // into the values; null if each cell has `width` of them
    int64_t width;
    const int64_t* step_offsets;  // each record's cells; null unless this is a sequence
    const uint8_t* missing;       // the cells that have no kind; may be null

    int64_t first_cell(int64_t row) const { return step_offsets ? step_offsets[row] : row; }
    int64_t first_value(int64_t cell) const { return cell_offsets ? cell_offsets[cell] : cell * width; }
};

class BackwardWriter {
   public:
    // Up to eight bytes before those written are overwritten too.
    TKD_INLINE explicit BackwardWriter(uint8_t* end) : at(end) {}

    TKD_INLINE void raw(const void* data, uint64_t size) {
        if (size) std::memcpy(at -= size, data, size);
    }

    TKD_INLINE void varint(uint64_t value) {
        if (value >> 56) {
            if (value >> 63) *--at = 1;
            *--at = uint8_t(value >> 56);
            store_word(at -= 8, spread(value) | 0x8080808080808080ULL);
            return;
        }
        const uint32_t size = (bit_width(value | 1) * 37 + 219) >> 8;  // bits / 7, rounded up
        store_word(at - 8, ((spread(value) | 0x8080808080808080ULL) << (64 - 8 * size)) & (UINT64_MAX >> 1));
        at -= size;
    }

    // Makes a delimited field of all that was written since the position was `end`.
    TKD_INLINE void enclose(uint32_t tag, const uint8_t* end) {
        const uint64_t size = end - at;
        size < 0x80 ? void(*--at = uint8_t(size)) : varint(size);
        *--at = uint8_t(tag);
    }

    TKD_INLINE void field(uint32_t tag, const void* data, uint64_t size) {
        const uint8_t* end = at;
        raw(data, size);
        enclose(tag, end);
    }

    TKD_INLINE void integers(const int64_t* __restrict values, int64_t count) {
        uint64_t seen = 0;
        for (int64_t i = 0; i < count; ++i) seen |= uint64_t(values[i]);
        if (seen < 0x80) {
            uint8_t* __restrict out = at -= count;
            for (int64_t i = 0; i < count; ++i) out[i] = uint8_t(values[i]);
        } else if (seen < 1 << 21) {
            while (count--) small_varint(uint32_t(values[count]));
        } else {
            while (count--) varint(uint64_t(values[count]));
        }
    }

    uint8_t* at;

   private:
    // Of at most three bytes, as token ids are.
    TKD_INLINE void small_varint(uint32_t value) {
        const uint32_t size = 1 + (value >= 1 << 7) + (value >= 1 << 14);
        value += value & ~0x7fU;
        value += value & ~0x7fffU;
        store_word(at - 4, ((value | 0x808080U) << (32 - 8 * size)) & 0x7fffffffU);
        at -= size;
    }

    // The low 56 bits, seven to a byte.
    static TKD_INLINE uint64_t spread(uint64_t x) {
        x = (x & 0x000000000fffffffULL) | (x & 0x00fffffff0000000ULL) << 4;
        x = (x & 0x00003fff00003fffULL) | (x & 0x0fffc0000fffc000ULL) << 2;
        return (x & 0x007f007f007f007fULL) | (x & 0x3f803f803f803f80ULL) << 1;
    }
};

class BatchEncoder {
   public:
    // With `raw`, the one source's strings are the records themselves.
    BatchEncoder(const std::vector<Source>& sources, bool raw, int cpu_path)
        : sources_(sources), raw_(raw), cpu_path_(cpu_path) {}

    // Fills `parts`, which are the file's bytes in order. Returns the size of the largest record.
    uint64_t run(int64_t rows, Parallel parallel) {
        const uint32_t tasks = uint32_t((rows + kTaskRows - 1) / kTaskRows);
        const auto row_of = [&](uint32_t task) { return std::min(rows, task * kTaskRows); };
        std::vector<uint64_t> ends(tasks + 1), largest(tasks + 1);
        for (uint32_t t = 0; t < tasks; ++t) ends[t + 1] = ends[t] + 8 + most_bytes(row_of(t), row_of(t + 1));
        memory_.reset(new uint8_t[ends.back()]);
        parts.resize(tasks);
        parallel.for_each(tasks, [&](uint32_t t) {
            uint8_t* const end = memory_.get() + ends[t + 1];
#ifdef TKD_X86
            if (cpu_path_ != kPortable) return void(largest[t] = records_avx2(row_of(t), row_of(t + 1), end, parts[t]));
#endif
            largest[t] = records(row_of(t), row_of(t + 1), end, parts[t]);
        });
        return *std::max_element(largest.begin(), largest.end());
    }

    std::vector<Bytes> parts;

   private:
    static constexpr int64_t kTaskRows = 32;

    uint64_t most_bytes(int64_t start, int64_t end) const {
        constexpr uint64_t kField = 11;  // a tag and a length
        uint64_t total = (end - start) * (kFrameBytes + 2 * kField);
        for (const Source& source : sources_) {
            const int64_t cells[2] = {source.first_cell(start), source.first_cell(end)};
            const int64_t first = source.first_value(cells[0]), last = source.first_value(cells[1]);
            total += (end - start) * (source.name.size() + 3 * kField) + (cells[1] - cells[0]) * 3 * kField;
            total += (last - first) * (source.kind == kFloat ? 4 : kField);
            if (source.kind == kBytes)
                for (int64_t i = first; i < last; ++i) total += static_cast<const Bytes*>(source.values)[i].size;
        }
        return total;
    }

    TKD_INLINE uint64_t records(int64_t first, int64_t last, uint8_t* end, Bytes& part) const {
        BackwardWriter out(end);
        uint64_t largest = 0;
        while (last-- > first) largest = std::max(largest, record(out, last));
        part = {out.at, uint64_t(end - out.at)};
        return largest;
    }

#ifdef TKD_X86
    TKD_AVX2 uint64_t records_avx2(int64_t first, int64_t last, uint8_t* end, Bytes& part) const {
        return records(first, last, end, part);
    }
#endif

    TKD_INLINE uint64_t record(BackwardWriter& out, int64_t row) const {
        uint8_t* const end = out.at -= 4;
        if (raw_) {
            const Bytes data = static_cast<const Bytes*>(sources_[0].values)[row];
            out.raw(data.data, data.size);
        } else {
            for (const bool sequences : {true, false}) {
                const uint8_t* map_end = out.at;
                for (size_t s = sources_.size(); s--;)
                    if (sequences == (sources_[s].step_offsets != nullptr)) entry(out, sources_[s], row);
                if (out.at != map_end) out.enclose(sequences ? kSecondField : kFirstField, map_end);
            }
        }
        const uint64_t size = end - out.at;
        store_word(end, masked_crc(out.at, size, cpu_path_));
        store_word(out.at -= kHeaderBytes, size);
        store_word(out.at + 8, masked_crc(out.at, 8, cpu_path_));
        return size;
    }

    static TKD_INLINE void entry(BackwardWriter& out, const Source& source, int64_t row) {
        const uint8_t* end = out.at;
        if (!source.step_offsets) {
            feature(out, source, row);
        } else {
            for (int64_t cell = source.step_offsets[row + 1]; cell-- > source.step_offsets[row];) {
                const uint8_t* cell_end = out.at;
                feature(out, source, cell);
                out.enclose(kFirstField, cell_end);
            }
        }
        out.enclose(kSecondField, end);
        out.field(kFirstField, source.name.data(), source.name.size());
        out.enclose(kFirstField, end);
    }

    static TKD_INLINE void feature(BackwardWriter& out, const Source& source, int64_t cell) {
        if (source.kind == kNoKind || (source.missing && source.missing[cell])) return;
        int64_t first = source.first_value(cell), last = source.first_value(cell + 1);
        const uint8_t* end = out.at;
        if (source.kind == kBytes) {
            const Bytes* strings = static_cast<const Bytes*>(source.values);
            while (last-- > first) out.field(kFirstField, strings[last].data, strings[last].size);
        } else if (first < last) {
            source.kind == kFloat ? out.raw(static_cast<const float*>(source.values) + first, 4 * (last - first))
                                  : out.integers(static_cast<const int64_t*>(source.values) + first, last - first);
            out.enclose(kFirstField, end);
        }
        out.enclose(make_tag(source.kind, kDelimited), end);
    }

    const std::vector<Source>& sources_;
    const bool raw_;
    const int cpu_path_;
    std::unique_ptr<uint8_t[]> memory_;
};

}  // namespace tkd
