// Finds the features in a record. Each is a cell of the table whose rows are records, and whose columns are features.
#pragma once

#include "tfrecord/feature_table.hpp"
#include "tfrecord/framing.hpp"

namespace tkd {

// The fast paths may load this many bytes past a message. They are not taken for a message with less slack.
constexpr uint64_t kOverread = std::max(kVarintOverread, ShortEntry::kReach);

struct Cell {
    const uint8_t* data;  // The bytes of the Feature or the FeatureList, or null if the record has none.
    uint32_t size;
    uint32_t is_short;  // It has the form of `is_short_list` and the schema's kind, and kOverread bytes follow it.

    TKD_INLINE Bytes feature() const { return {data, size}; }
    TKD_INLINE Bytes values() const { return {data + 4, size - 4U}; }  // Only a short cell has these.
};

class CellFinder {
   public:
    explicit CellFinder(const FeatureTable& table) : table_(table), successors_(table.specs().size() + 1, -1) {}

    // Sets a cell for each feature of the table that the message has. The cells must be zeros.
    Fault find(Message message, Cell* cells) {
        if (message.bytes.size > INT32_MAX) return kTooLarge;
        const bool padded = message.slack >= kOverread;
        Fault fault = kMalformed;
        int32_t last = -1, *const successors = successors_.data() + 1;
        const auto visit_entry = [&](bool sequence, Bytes key, Bytes value) TKD_INLINE_LAMBDA {
            const int32_t f = table_.find(sequence, key);
            if (f < 0) return is_utf8(key) || (fault = kBadKey, false);
            // If a key is repeated, its last entry counts, but the earlier entry must be well formed too.
            if (cells[f].data && !well_formed(sequence, cells[f].feature())) return false;
            Bytes values;
            cells[f] = {value.data, uint32_t(value.size),
                        !sequence && padded && is_short_list(value, Kind(table_.specs()[f].kind), values)};
            if (!sequence) last = successors[last] = f;
            return true;
        };
        const auto take = [&](Bytes rest) TKD_INLINE_LAMBDA {
            return padded ? take_predicted(rest, table_.short_entries(), successors, cells, last) : rest.data;
        };
        if (!for_each_entry(message.bytes, table_.with_sequences(), visit_entry, take)) return fault;
        return last < 0 && is_other_message(message.bytes) ? kMalformed : kSound;
    }

   private:
    // This fast path consumes entries for as long as they are short, and in the previous record's order. It is
    // not inlined, so that it has all the registers.
    TKD_NOINLINE static const uint8_t* take_predicted(Bytes rest, const ShortEntry* entries, const int32_t* successors,
                                                      Cell* __restrict cells, int32_t& last_found) {
        const uint8_t *at = rest.data, *const end = at + rest.size;
        int64_t last = last_found;
        for (Bytes values; at < end; at = values.data + values.size) {
            const int64_t f = successors[last];
            if (f < 0 || cells[f].data || !entries[f].match(at, end - at, values)) break;
            cells[f] = {values.data - 4, uint32_t(values.size + 4), true};
            last = f;
        }
        last_found = int32_t(last);
        return at;
    }

    static bool well_formed(bool sequence, Bytes value) {
        const auto check = [](Bytes feature) {
            Kind kind;
            uint64_t count;
            return measure_feature(feature, kind, count);
        };
        return sequence ? for_each_step(value, check) : check(value);
    }

    const FeatureTable& table_;
    // Item f + 1 is the feature that followed f in the previous record, and item 0 is that record's first feature.
    std::vector<int32_t> successors_;
};

}  // namespace tkd
