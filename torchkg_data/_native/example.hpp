// The messages of tf.train.Example and SequenceExample, read by protobuf's rules.
//
//     Example          1: Features              SequenceExample  1: Features, 2: FeatureLists
//     Features         1: entries of Feature    FeatureLists     1: entries of FeatureList
//     entry            1: key, 2: value         FeatureList      1: a Feature for each step
//     Feature          one of 1: BytesList, 2: FloatList, 3: Int64List, each with its values at 1
#pragma once

#include <algorithm>

#include "wire.hpp"

namespace tkd {

enum Kind : int { kNoKind = 0, kBytes = 1, kFloat = 2, kInt64 = 3 };

constexpr uint32_t kFirstField = make_tag(1, kDelimited), kSecondField = make_tag(2, kDelimited);

// Calls visit(is_sequence, key, value) for each entry, until it returns false. An entry with a
// field repeated or unknown is refused, since protobuf's own libraries disagree on it.
template <class Visit>
TKD_INLINE bool for_each_entry(Bytes record, bool with_sequences, Visit visit) {
    Fields maps(record);
    for (Field map; maps.next(map);) {
        if (map.tag != kFirstField && !(with_sequences && map.tag == kSecondField)) continue;
        Fields entries(map.bytes);
        for (Field entry; entries.next(entry);) {
            if (entry.tag != kFirstField) continue;
            Bytes key = {entry.bytes.data, 0}, value = key;
            bool has_key = false, has_value = false;
            Fields parts(entry.bytes);
            for (Field part; parts.next(part);) {
                if (part.tag == kFirstField && !has_key) {
                    key = part.bytes, has_key = true;
                } else if (part.tag == kSecondField && !has_value) {
                    value = part.bytes, has_value = true;
                } else {
                    return false;
                }
            }
            if (!parts.sound() || !visit(map.tag == kSecondField, key, value)) return false;
        }
        if (!entries.sound()) return false;
    }
    return maps.sound();
}

// Calls visit(feature) for each step of a FeatureList, until it returns false.
template <class Visit>
TKD_INLINE bool for_each_step(Bytes list, Visit visit) {
    Fields steps(list);
    for (Field step; steps.next(step);)
        if (step.tag == kFirstField && !visit(step.bytes)) return false;
    return steps.sound();
}

// Counts a feature's values, and keeps as many as there is room for.
template <class Value>
struct Sink {
    Value* out;
    uint64_t room, count;
};

TKD_INLINE bool add_values(const Field& field, Sink<Bytes>& sink) {
    if (field.tag != kFirstField) return true;
    if (sink.count < sink.room) sink.out[sink.count] = field.bytes;
    ++sink.count;
    return true;
}

TKD_INLINE bool add_values(const Field& field, Sink<float>& sink) {
    if (field.tag != kFirstField && field.tag != make_tag(1, kFixed32)) return true;
    const uint64_t count = field.bytes.size / 4;
    if (sink.count < sink.room)
        std::memcpy(sink.out + sink.count, field.bytes.data, 4 * std::min(count, sink.room - sink.count));
    sink.count += count;
    return field.bytes.size % 4 == 0;
}

TKD_INLINE bool add_values(const Field& field, Sink<int64_t>& sink) {
    if (field.tag != kFirstField && field.tag != make_tag(1, kVarint)) return true;
    const uint8_t* __restrict at = field.bytes.data;
    const uint64_t size = field.bytes.size, room = sink.room;
    int64_t* __restrict out = sink.out;
    uint64_t count = sink.count;
    if (count + size <= room) {
        // Masks and labels take a byte for each value.
        uint8_t seen = 0;
        for (uint64_t i = 0; i < size; ++i) seen |= at[i], out[count + i] = at[i];
        if (seen < 0x80) return sink.count += size, true;
    }
    // The lengths of ids are as good as random, so no branch depends on them.
    uint64_t i = 0, value = 0, shift = 0, longest = 0;
    const auto step = [&](uint64_t byte) {
        const uint64_t continues = 0 - (byte >> 7);
        longest = std::max(longest, shift);
        value &= continues;
        shift = (shift + 7) & continues;
        count += 1 + continues;
    };
    for (; i < size && count < room; step(at[i++])) {
        value |= uint64_t(at[i] & 0x7f) << (shift & 63);
        out[count] = int64_t(value);
    }
    while (i < size) step(at[i++]);
    sink.count = count;
    return shift == 0 && longest < 70;
}

template <class Value>
TKD_INLINE bool add_list(Bytes list, Sink<Value>& sink) {
    Fields fields(list);
    for (Field field; fields.next(field);)
        if (!add_values(field, sink)) return false;
    return fields.sound();
}

inline bool count_list(Bytes list, Kind kind, uint64_t& count) {
    const auto add = [&](auto sink) {
        const bool sound = add_list(list, sink);
        count += sink.count;
        return sound;
    };
    return kind == kBytes ? add(Sink<Bytes>{}) : kind == kFloat ? add(Sink<float>{}) : add(Sink<int64_t>{});
}

// Reads a Feature. Lists of one kind are joined, and a list of another kind replaces them. The sink
// counts the values of whichever `kind` is found, and keeps them if that is `wanted`.
template <class Value>
TKD_INLINE bool read_feature(Bytes feature, Kind wanted, Sink<Value>& sink, Kind& kind) {
    kind = kNoKind;
    Fields lists(feature);
    for (Field list; lists.next(list);) {
        if ((list.tag & 7) != kDelimited || list.tag >> 3 > kInt64) continue;
        if (kind != Kind(list.tag >> 3)) sink.count = 0;
        kind = Kind(list.tag >> 3);
        if (kind == wanted) {
            if (!add_list(list.bytes, sink)) return false;
        } else {
            uint64_t count = 0;
            if (!count_list(list.bytes, kind, count)) return false;
            sink.count += count;
        }
    }
    return lists.sound();
}

// Checks a Feature, and finds its kind and its number of values.
inline bool measure_feature(Bytes feature, Kind& kind, uint64_t& count) {
    Sink<float> nowhere = {};
    const bool sound = read_feature(feature, kNoKind, nowhere, kind);
    count = nowhere.count;
    return sound;
}

}  // namespace tkd
