// Reads the messages of tf.train.Example and SequenceExample, by protobuf's rules.
//
//     Example          1: Features              SequenceExample  1: Features, 2: FeatureLists
//     Features         1: entries of Feature    FeatureLists     1: entries of FeatureList
//     entry            1: key, 2: value         FeatureList      1: a Feature for each step
//     Feature          one of 1: BytesList, 2: FloatList, 3: Int64List, each with its values at 1
#pragma once

#include <algorithm>

#include "tfrecord/varints.hpp"
#include "tfrecord/wire.hpp"

namespace tkd {

enum Kind : int { kNoKind = 0, kBytes = 1, kFloat = 2, kInt64 = 3 };

constexpr uint32_t kFirstField = make_tag(1, kDelimited), kSecondField = make_tag(2, kDelimited);

struct MapEntry {
    Bytes key, value;  // Both are null if the entry is malformed.
};

// An entry with a repeated or unknown field is refused, because protobuf's own libraries disagree on its meaning.
inline MapEntry split_any_entry(Bytes entry) {
    MapEntry found = {{entry.data, 0}, {entry.data, 0}};
    bool has_key = false, has_value = false;
    Fields parts(entry);
    for (Field part; parts.next(part);) {
        if (part.tag == kFirstField && !has_key) {
            found.key = part.bytes, has_key = true;
        } else if (part.tag == kSecondField && !has_value) {
            found.value = part.bytes, has_value = true;
        } else {
            return {};
        }
    }
    return parts.sound() ? found : MapEntry{};
}

TKD_INLINE MapEntry split_entry(Bytes entry) {
    // The usual entry is a key and then a value, and both lengths take one byte.
    if (entry.size - 4 < 0x80 && entry.data[0] == kFirstField && entry.data[1] <= entry.size - 4) {
        const uint64_t key = entry.data[1], value = entry.size - 4 - key;
        if (load_word<uint16_t>(entry.data + 2 + key) == (kSecondField | value << 8))
            return {{entry.data + 2, key}, {entry.data + 4 + key, value}};
    }
    return split_any_entry(entry);
}

// Calls visit(is_sequence, key, value) for each entry, until it returns false. Before each context entry,
// take(rest) may consume entries on a faster path. It returns the position where it stopped.
template <class Visit, class Take>
TKD_INLINE bool for_each_entry(Bytes record, bool with_sequences, Visit visit, Take take) {
    Fields maps(record);
    for (Field map; maps.next(map);) {
        if (map.tag != kFirstField && !(with_sequences && map.tag == kSecondField)) continue;
        Fields entries(map.bytes);
        for (Field entry;;) {
            if (map.tag == kFirstField) entries.move_to(take(entries.rest()));
            if (!entries.next(entry)) break;
            if (entry.tag != kFirstField) continue;
            const MapEntry parts = split_entry(entry.bytes);
            if (!parts.key.data || !visit(map.tag == kSecondField, parts.key, parts.value)) return false;
        }
        if (!entries.sound()) return false;
    }
    return maps.sound();
}

// Protobuf skips unknown fields, so a message of another type can be a well-formed Example. This tells it by having
// content but no feature. An Example that is nested in another message reads as a key that begins with a tag, and has
// no value.
inline bool is_other_message(Bytes record) {
    bool has_feature = false;
    const auto visit = [&](bool, Bytes key, Bytes value) {
        has_feature = value.size || !key.size || key.data[0] != kFirstField;
        return !has_feature;
    };
    for_each_entry(record, true, visit, [](Bytes rest) { return rest.data; });
    if (has_feature) return false;
    Fields maps(record);
    for (Field map; maps.next(map);)
        if ((map.tag != kFirstField && map.tag != kSecondField) || map.bytes.size) return true;
    return !maps.sound();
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
    bool vectors;  // True if the processor has AVX2, and kVarintOverread bytes follow the record.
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
#ifdef TKD_X86
    if (sink.vectors && field.bytes.size >= 4 && sink.room && !sink.count &&
        read_short_varints(field.bytes, sink.out, sink.room, 0, sink.count))
        return true;
#endif
    if (field.bytes.size == 1 && field.bytes.data[0] < 0x80 && sink.count < sink.room) {
        sink.out[sink.count++] = field.bytes.data[0];
        return true;
    }
    return read_varints(field.bytes, sink.out, sink.room, sink.count);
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
bool read_any_feature(Bytes feature, Kind wanted, Sink<Value>& sink, Kind& kind) {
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

// The usual Feature is a list with a single field, and lengths of one byte. `values` is set to that field.
TKD_INLINE bool is_short_list(Bytes feature, Kind kind, Bytes& values) {
    const uint64_t size = feature.size - 4;
    if (size >= 0x7e) return false;
    values = {feature.data + 4, size};
    return load_word<uint32_t>(feature.data) ==
           (make_tag(kind, kDelimited) | (size + 2) << 8 | kFirstField << 16 | size << 24);
}

template <class Value>
TKD_INLINE bool read_feature(Bytes feature, Kind wanted, Sink<Value>& sink, Kind& kind) {
    Bytes values;
    if (!is_short_list(feature, wanted, values)) return read_any_feature(feature, wanted, sink, kind);
    kind = wanted;
    return add_values({kFirstField, values}, sink);
}

// Checks a Feature, and finds its kind and its number of values.
inline bool measure_feature(Bytes feature, Kind& kind, uint64_t& count) {
    Sink<float> nowhere = {};
    const bool sound = read_any_feature(feature, kNoKind, nowhere, kind);
    count = nowhere.count;
    return sound;
}

}  // namespace tkd
