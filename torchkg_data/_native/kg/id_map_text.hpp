// Parses the lines of an id map, each of which has a label and an id. The text is as in id_text.hpp.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <initializer_list>

#include "kg/id_text.hpp"

namespace tkd {

struct MapForm {
    uint8_t separator;
    bool label_first;
    bool quoted;  // Quotes enclose fields, whether or not a line shows it.
    bool wide;    // Further fields may follow the two, as they always may between tabs.
    bool mixed;   // A line that lacks the separator may have any other.
};

// Cuts one line into its two fields. Each method moves `begin` or `end` inwards, and the label is what remains.
class MapLine {
   public:
    MapLine(const uint8_t* line, const uint8_t* newline) : begin_(line), end_(newline) { skip_blanks(); }

    static bool is_padding(uint8_t c) { return is_separator(c) || c == '|'; }

    bool split(uint8_t separator, MapForm form, int32_t& id) {
        in_csv_ = form.quoted || (separator != '\t' && separator != ' ');
        const bool wide = form.wide || separator == '\t';
        const bool found = !form.label_first ? id_then_label(separator, wide, id)
                           : wide            ? label_id_others(separator, id)
                                             : label_then_id(separator, id);
        while (end_ > begin_ && is_blank(end_[-1])) --end_;
        return found && begin_ < end_;
    }

    // Quotes are part of a label, unless the line shows that a CSV writer has added them.
    uint8_t* copy_label(uint8_t* out) const {
        if (!in_csv_ || end_ - begin_ < 3 || after_quotes() != end_) return std::copy(begin_, end_, out);
        for (const uint8_t* at = begin_ + 1; at < end_ - 1; at += 1 + (*at == '"')) *out++ = *at;
        return out;
    }

   private:
    static bool is_blank(uint8_t c) { return c == ' ' || c == '\t'; }

    void skip_blanks() {
        while (begin_ < end_ && is_blank(*begin_)) ++begin_;
    }

    // Returns the end of the quoted field at `begin_`, within which quotes are doubled, or null.
    const uint8_t* after_quotes() const {
        if (begin_ == end_ || *begin_ != '"') return nullptr;
        for (const uint8_t* at = begin_ + 1; at < end_; ++at)
            if (*at == '"' && (++at == end_ || *at != '"')) return at;
        return nullptr;
    }

    // Returns the end of the field at `begin_`. Only quotes let a field hold the separator.
    const uint8_t* end_of_field(uint8_t separator) {
        const void* const found = std::memchr(begin_, separator, end_ - begin_);
        const uint8_t *next = found ? static_cast<const uint8_t*>(found) : end_, *quoted = after_quotes();
        if (!quoted || quoted <= next || (quoted < end_ && *quoted != separator && *quoted != ' ')) return next;
        in_csv_ = true;
        return quoted;
    }

    bool read_quotable_id(const uint8_t*& at, int32_t& id) {
        if (*at != '"') return read_id(at, id);
        in_csv_ = true;
        return read_id(++at, id) && *at++ == '"';
    }

    bool label_id_others(uint8_t separator, int32_t& id) {
        const uint8_t* at = end_of_field(separator);
        const uint8_t* const label_end = at;
        while (at < end_ && (*at == separator || *at == ' ')) ++at;
        if (at == end_ || !read_quotable_id(at, id)) return false;
        while (at < end_ && *at != separator && is_padding(*at)) ++at;
        if (at < end_ && *at != separator) return false;
        end_ = label_end;
        return true;
    }

    // The label may hold the separator, so the id is found from the end of the line.
    bool label_then_id(uint8_t separator, int32_t& id) {
        while (end_ > begin_ && is_padding(end_[-1])) --end_;
        const uint8_t* const id_end = end_;
        while (end_ > begin_ && (is_digit(end_[-1]) || end_[-1] == '"')) --end_;
        const uint8_t* at = end_;
        if (at == id_end || !read_quotable_id(at, id) || at != id_end) return false;
        const uint8_t* const id_begin = end_;
        while (end_ > begin_ && (end_[-1] == separator || end_[-1] == ' ')) --end_;
        return std::find(end_, id_begin, separator) != id_begin;
    }

    bool id_then_label(uint8_t separator, bool wide, int32_t& id) {
        if (begin_ == end_ || !read_quotable_id(begin_, id)) return false;
        while (separator != ' ' && *begin_ == ' ') ++begin_;
        if (*begin_ != separator) return false;
        ++begin_;
        skip_blanks();
        if (wide) end_ = end_of_field(separator);
        while (end_ > begin_ && (end_[-1] == separator || is_blank(end_[-1]))) --end_;
        return true;
    }

    const uint8_t *begin_, *end_;
    bool in_csv_ = false;
};

// Reads the id of a line, and copies its label to `out`. Returns the end of the copy, or null if the line is bad.
inline uint8_t* parse_map_line(const uint8_t* line, const uint8_t* newline, MapForm form, int32_t& id, uint8_t* out) {
    if (MapLine fields(line, newline); fields.split(form.separator, form, id)) return fields.copy_label(out);
    const bool has_tab = std::find(line, newline, '\t') != newline;
    for (const uint8_t other : {'\t', ',', ';', '|', ' '}) {
        MapLine fields(line, newline);
        if (form.mixed && has_tab == (other == '\t') && fields.split(other, form, id))
            return fields.copy_label(out);
    }
    return nullptr;
}

// `ids` and `lengths` must have room for each line, and `labels` for the whole text.
inline Parsed parse_map(const uint8_t* text, uint64_t size, MapForm form, int32_t* ids, int64_t* lengths,
                        uint8_t* labels) {
    uint64_t rows = 0;
    for (const uint8_t *line = text, *newline; line < text + size; line = newline + 1) {
        newline = static_cast<const uint8_t*>(std::memchr(line, '\n', text + size - line));
        if (std::all_of(line, newline, [](uint8_t c) { return MapLine::is_padding(c) || c == '"'; })) continue;
        uint8_t* const end = parse_map_line(line, newline, form, ids[rows], labels);
        if (!end) return {rows, uint64_t(line - text)};
        lengths[rows++] = end - labels;
        labels = end;
    }
    return {rows, size};
}

}  // namespace tkd
