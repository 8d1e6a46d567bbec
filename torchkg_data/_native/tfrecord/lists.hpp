// Takes TF-Ranking's lists apart, so that their context and their examples can be decoded as Examples.
//
//     ExampleListWithContext   1: an Example for each item of the list, 2: the context, which is an Example too
#pragma once

#include <vector>

#include "tfrecord/example.hpp"
#include "tfrecord/framing.hpp"

namespace tkd {

// Calls visit(is_context, example) for each part of a list, and returns whether the list is well formed.
// Protobuf would merge a second context into the first. No writer does that, so it is refused. So is a
// message that has content but no part, which is of another type.
template <class Visit>
bool for_each_part(Bytes list, Visit visit) {
    bool has_context = false, has_part = false;
    Fields parts(list);
    for (Field part; parts.next(part);) {
        const bool is_context = part.tag == kSecondField;
        if (!is_context && part.tag != kFirstField) continue;
        if ((is_context && has_context) || !visit(is_context, part.bytes)) return false;
        has_context |= is_context, has_part = true;
    }
    return parts.sound() && (has_part || !list.size);
}

// Returns the number of a list's examples, or -1 if it is malformed.
inline int64_t list_length(Bytes list) {
    int64_t length = 0;
    return for_each_part(list, [&](bool is_context, Bytes) { return length += !is_context, true; }) ? length : -1;
}

// Finds a list's context, and its first `size` examples. It leaves the rest of `examples` as it is, and returns
// what `list_length` would.
inline int64_t split_list(Message list, uint64_t size, Message* context, Message* examples) {
    *context = {{list.bytes.data, 0}, list.bytes.size + list.slack};
    uint64_t count = 0;
    const bool sound = for_each_part(list.bytes, [&](bool is_context, Bytes part) {
        const Message message = {part,
                                 list.slack + uint64_t(list.bytes.data + list.bytes.size - part.data) - part.size};
        if (is_context) *context = message;
        if (!is_context && count < size) examples[count] = message;
        return count += !is_context, true;
    });
    return sound ? int64_t(count) : -1;
}

}  // namespace tkd
