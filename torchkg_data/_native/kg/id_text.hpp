// Parses OpenKE's lines of three ids. The parser stops at a bad line, and Python then says what is wrong.
//
// The text is UTF-8, and every line ends in '\n', including the last.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>

#include "core/bytes.hpp"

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

// Returns how many of the eight bytes of `word` are digits, counted from the first.
TKD_INLINE uint32_t leading_digits(uint64_t word) {
    // A carry between bytes starts only at a byte that is no digit, so it cannot change the result.
    const uint64_t others = (((word ^ 0x3030303030303030ULL) + 0x7676767676767676ULL) | word) & 0x8080808080808080ULL;
    return others ? lowest_bit(others) / 8 : 8;
}

// Returns the number in the first 1 to 8 bytes of `word`. Each product joins neighbours: digits, pairs, then fours.
TKD_INLINE uint32_t value_of_digits(uint64_t word, uint32_t digits) {
    word = (word << (-8 * digits & 63) & 0x0f0f0f0f0f0f0f0fULL) * (10 << 8 | 1) >> 8;
    word = (word & 0x00ff00ff00ff00ffULL) * (100 << 16 | 1) >> 16;
    return uint32_t((word & 0x0000ffff0000ffffULL) * (10000ULL << 32 | 1) >> 32);
}

constexpr uint64_t kUsualLine = 27;  // The most bytes that read_usual_line looks at.

// Reads a line of three ids of up to eight digits with `separator` between them. Returns the line's newline, or null
// if the line has another form. No branch depends on the length of an id.
TKD_INLINE const uint8_t* read_usual_line(const uint8_t* at, uint8_t separator, int32_t* row) {
    for (const int column : {0, 2, 1}) {
        const uint64_t word = load_word<uint64_t>(at);
        const uint32_t digits = leading_digits(word);
        if (!digits || at[digits] != (column == 1 ? '\n' : separator)) return nullptr;
        row[column] = int32_t(value_of_digits(word, digits));
        at += digits + 1;
    }
    return at - 1;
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
