// Parses OpenKE's lines of three ids. The parser stops at a bad line, and Python then says what is wrong.
//
// The text is UTF-8, and every line ends in '\n', including the last.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <initializer_list>

#include "core/bytes.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace tkd {

struct Parsed {
    uint64_t rows;
    uint64_t consumed;  // The offset of the first bad line, or the size of the text if there is none.
};

inline bool is_separator(uint8_t c) { return c == ' ' || c == '\t' || c == ',' || c == ';'; }
inline bool is_digit(uint8_t c) { return uint8_t(c - '0') < 10; }

// Reads the digits at `at`. Returns false if there are none, or if their value is above 2^31 - 1.
inline bool read_id(const uint8_t*& at, int32_t& id) {
    if (!is_digit(*at)) return false;
    uint64_t value = 0;
    do {
        value = value * 10 + (*at++ - '0');
    } while (is_digit(*at) && value <= INT32_MAX);
    id = int32_t(value);
    return value <= INT32_MAX;
}

inline uint64_t count_lines(const uint8_t* text, uint64_t size) {
    uint64_t lines = 0;
    for (uint64_t at = 0; at < size; at += 240) {
        uint8_t some = 0;  // A sum of bytes takes the fewest vector instructions.
        for (uint64_t i = at, end = std::min(at + 240, size); i < end; ++i) some += text[i] == '\n';
        lines += some;
    }
    return lines;
}

// Copies text with each "\r\n" and each other '\r' as '\n', and returns the size of the copy.
inline uint64_t copy_with_bare_newlines(const uint8_t* text, uint64_t size, uint8_t* out) {
    uint8_t* const start = out;
    for (uint64_t at = 0, after_return = 0; at < size; ++at) {
        const uint8_t c = text[at];
        *out = c == '\r' ? '\n' : c;
        out += !(after_return & (c == '\n'));
        after_return = c == '\r';
    }
    return out - start;
}

constexpr uint64_t kUsualLine = 32;  // The bytes that read_usual_line looks at.

// Returns a bit for each of the first kUsualLine bytes that is no digit.
TKD_INLINE uint64_t non_digits(const uint8_t* at) {
    uint64_t bits = 0;
#ifdef __SSE2__
    for (uint32_t first = 0; first < kUsualLine; first += 16) {
        // The sum makes the digits the ten least signed bytes.
        const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at + first));
        const __m128i others = _mm_cmpgt_epi8(_mm_add_epi8(bytes, _mm_set1_epi8(128 - '0')), _mm_set1_epi8(-128 + 9));
        bits |= uint64_t(_mm_movemask_epi8(others)) << first;
    }
#else
    for (uint32_t first = 0; first < kUsualLine; first += 8) {
        const uint64_t word = load_word<uint64_t>(at + first), high = 0x8080808080808080ULL;
        const uint64_t others = ((((word & ~high) ^ 0x3030303030303030ULL) + 0x7676767676767676ULL) | word) & high;
        bits |= others * 0x0002040810204081ULL >> 56 << first;  // The product gathers the eight high bits.
    }
#endif
    return bits;
}

// Turns three words into their numbers. A word has eight digits from 0 to 9, with the first in its lowest byte. Each
// product joins neighbours: digits, pairs, then fours.
TKD_INLINE void store_numbers(const uint64_t* words, int32_t* row) {
#ifdef __SSE2__
    const auto fours = [](__m128i digits) {
        const __m128i pairs = _mm_srli_epi16(_mm_mullo_epi16(digits, _mm_set1_epi16(10 << 8 | 1)), 8);
        return _mm_madd_epi16(pairs, _mm_set1_epi32(1 << 16 | 100));
    };
    const __m128i all = _mm_packs_epi32(fours(_mm_set_epi64x(words[1], words[0])), fours(_mm_set_epi64x(0, words[2])));
    const __m128i numbers = _mm_madd_epi16(all, _mm_set1_epi32(1 << 16 | 10000));
    std::memcpy(row, &numbers, 3 * sizeof *row);
#else
    for (int column = 0; column < 3; ++column) {
        uint64_t word = words[column] * (10 << 8 | 1) >> 8;
        word = (word & 0x00ff00ff00ff00ffULL) * (100 << 16 | 1) >> 16;
        row[column] = int32_t((word & 0x0000ffff0000ffffULL) * (10000ULL << 32 | 1) >> 32);
    }
#endif
}

// Reads a line of three ids of up to eight digits with `separator` between them. Returns the line's newline, or null
// if the line has another form. One mask gives the ends of all three, so the next line need not wait for this one.
TKD_INLINE const uint8_t* read_usual_line(const uint8_t* line, uint8_t separator, int32_t* row) {
    uint64_t ends = non_digits(line) | ~0ULL << kUsualLine;
    uint64_t words[3];
    uint32_t start = 0;
    for (const int column : {0, 2, 1}) {
        const uint32_t end = lowest_bit(ends), digits = end - start;
        if (digits - 1 > 7 || line[end] != (column == 1 ? '\n' : separator)) return nullptr;
        words[column] = load_word<uint64_t>(line + start) << (64 - 8 * digits) & 0x0f0f0f0f0f0f0f0fULL;
        start = end + 1, ends &= ends - 1;
    }
    store_numbers(words, row);
    return line + start - 1;
}

// Turns lines of `head tail relation` into rows of head, relation, tail. `out` must have a row for each line.
inline Parsed parse_triples(const uint8_t* text, uint64_t size, int32_t* out) {
    uint64_t rows = 0;
    uint8_t separator = ' ';
    for (const uint8_t *at = text, *end = text + size; at < end; ++at) {
        const uint8_t* const line = at;
        int32_t* const row = out + rows * 3;
        if (uint64_t(end - line) < kUsualLine || !(at = read_usual_line(line, separator, row))) {
            for (at = line; is_separator(*at);) ++at;
            if (*at == '\n') continue;
            for (const int column : {0, 2, 1}) {
                if (!read_id(at, row[column])) return {rows, uint64_t(line - text)};
                if (column == 0 && is_separator(*at)) separator = *at;
                while (is_separator(*at)) ++at;
            }
        }
        if (*at != '\n') return {rows, uint64_t(line - text)};
        ++rows;
    }
    return {rows, size};
}

}  // namespace tkd
