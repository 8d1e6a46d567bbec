// Reads and writes raw bytes: views, unaligned little-endian words, comparison and a UTF-8 check.
#pragma once

#include <cstdint>
#include <cstring>

#include "core/cpu.hpp"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "torchkg_data needs a little-endian machine"
#endif

namespace tkd {

struct Bytes {
    const uint8_t* data;
    uint64_t size;
};

template <class Word>
TKD_INLINE Word load_word(const uint8_t* at) {
    Word word;
    std::memcpy(&word, at, sizeof word);
    return word;
}

template <class Word>
TKD_INLINE void store_word(uint8_t* at, Word word) {
    std::memcpy(at, &word, sizeof word);
}

// Returns a bit for each of eight bytes, which are 0 or 1.
TKD_INLINE uint8_t packed_flags(const uint8_t* flags) {
    return uint8_t(load_word<uint64_t>(flags) * 0x0102040810204080ULL >> 56);
}

// For short keys, this is faster than a call to memcmp.
TKD_INLINE bool same_bytes(const uint8_t* a, const uint8_t* b, uint64_t size) {
    uint64_t differ = 0;
    if (size < 8) {
        for (uint64_t i = 0; i < size; ++i) differ |= a[i] ^ b[i];
        return !differ;
    }
    for (uint64_t i = 0; i + 8 < size; i += 8) differ |= load_word<uint64_t>(a + i) ^ load_word<uint64_t>(b + i);
    return !differ && load_word<uint64_t>(a + size - 8) == load_word<uint64_t>(b + size - 8);
}

// The check is strict: it refuses overlong forms, surrogates, and code points above U+10FFFF.
inline bool is_utf8(Bytes text) {
    for (const uint8_t *at = text.data, *end = at + text.size; at < end;) {
        const uint8_t lead = *at++;
        if (lead < 0x80) continue;
        const int more = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
        if (lead < 0xc2 || lead > 0xf4 || end - at < more) return false;
        uint32_t code = lead & (0x3f >> more);
        for (int i = 0; i < more; ++i, ++at) {
            if ((*at & 0xc0) != 0x80) return false;
            code = code << 6 | (*at & 0x3f);
        }
        const uint32_t least = more == 1 ? 0x80 : more == 2 ? 0x800 : 0x10000;
        if (code < least || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return false;
    }
    return true;
}

}  // namespace tkd
