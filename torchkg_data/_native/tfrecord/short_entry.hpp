// Writes and recognises, a word at a time, the form that nearly every entry of an Example has.
//
//     head: 0a size 0a size key | tail: 12 size kind size 0a size | values
//
// In this form the list has one field, and every size takes one byte.
#pragma once

#include <string>

#include "tfrecord/example.hpp"

namespace tkd {

class ShortEntry {
   public:
    // `write` may store this many bytes before an entry, and `match` may load this many past an entry.
    static constexpr uint64_t kReach = 32;

    ShortEntry(const std::string& key, Kind kind)
        : tail_(kSecondField | 4 << 8 | make_tag(kind, kDelimited) << 16 | 2 << 24 | uint64_t(kFirstField) << 32) {
        if (key.size() > kLongestKey) return;
        head_size_ = uint32_t(4 + key.size());
        limit_ = 0x80 - (head_size_ + kTailBytes - 2);
        const uint8_t start[4] = {kFirstField, 0, kFirstField, uint8_t(key.size())};
        std::copy(key.begin(), key.end(), std::copy_n(start, 4, bytes_ + kReach));
        std::fill_n(mask_, std::min<uint64_t>(head_size_, kReach), 0xff);
        mask_[1] = 0;
    }

    TKD_INLINE bool holds(uint64_t size) const { return size < limit_; }

    // Puts the entry's head and tail before `size` bytes of values, and returns where it starts.
    TKD_INLINE uint8_t* write(uint8_t* values, uint64_t size) const {
        const uint64_t head_size = head_size_;
        uint8_t* const start = values - kTailBytes - head_size;
        store_word(values - 8, tail(size) << 16);
        std::memcpy(start + head_size - kReach, bytes_ + head_size, kReach);
        if (head_size > kReach) std::memcpy(start, bytes_ + kReach, kReach);
        start[1] = uint8_t(values + size - start - 2);
        return start;
    }

    // Returns whether this entry starts at `at` and fits in `left` bytes. If so, it sets `values`.
    TKD_INLINE bool match(const uint8_t* at, uint64_t left, Bytes& values) const {
        const uint64_t whole = at[1] + 2, size = whole - head_size_ - kTailBytes;
        if (!holds(size) || whole > left) return false;
        uint64_t differ = (load_word<uint64_t>(at + head_size_) ^ tail(size)) << 16;
#ifdef TKD_X86
        const auto load = [](const uint8_t* from) { return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from)); };
        const __m128i unlike = ((load(at) ^ load(bytes_ + kReach)) & load(mask_)) |
                               ((load(at + 16) ^ load(bytes_ + kReach + 16)) & load(mask_ + 16));
        differ |= uint32_t(_mm_movemask_epi8(_mm_cmpeq_epi8(unlike, _mm_setzero_si128()))) ^ 0xffff;
#else
        for (uint64_t i = 0; i < kReach; i += 8)
            differ |= (load_word<uint64_t>(at + i) ^ load_word<uint64_t>(bytes_ + kReach + i)) &
                      load_word<uint64_t>(mask_ + i);
#endif
        values = {at + whole - size, size};
        return !differ && (head_size_ <= kReach || same_bytes(at + kReach, bytes_ + 2 * kReach, head_size_ - kReach));
    }

   private:
    static constexpr uint64_t kTailBytes = 6, kLongestKey = 2 * kReach - 4;

    TKD_INLINE uint64_t tail(uint64_t size) const { return tail_ + size * 0x010001000100ULL; }

    uint64_t tail_;
    uint32_t head_size_ = 0;
    uint32_t limit_ = 0;              // The values must take fewer bytes. It is 0 if the key is too long.
    uint8_t mask_[kReach] = {};       // Marks the bytes of the head that are the same in every entry.
    uint8_t bytes_[3 * kReach] = {};  // The head starts at index kReach.
};

}  // namespace tkd
