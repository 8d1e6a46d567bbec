// Views of float matrices, and the scratch memory that they are cut from.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "core/cpu.hpp"

namespace tkd {

constexpr uint32_t kLineFloats = 16;  // A cache line holds this many floats, and no vector holds more.

constexpr uint64_t whole_lines(uint64_t floats) { return (floats + kLineFloats - 1) / kLineFloats * kLineFloats; }

TKD_INLINE void prefetch_floats(const float* start, uint64_t count) {
    for (uint64_t j = 0; j < count; j += kLineFloats) prefetch_past(start, j * sizeof(float));
}

struct Matrix {
    float* data;
    uint64_t rows, columns, stride;

    TKD_INLINE float* operator[](uint64_t row) const { return data + row * stride; }

    TKD_INLINE Matrix part(uint64_t first, uint64_t count) const { return {(*this)[first], count, columns, stride}; }

    // A loop over random rows prefetches this many rows ahead, which is about as many lines as a core can wait for.
    TKD_INLINE uint32_t rows_ahead() const { return uint32_t(1 + 512 / (columns + 32)); }

    TKD_INLINE void prefetch(uint64_t row) const { prefetch_floats((*this)[row], columns); }
};

// Memory that is kept from step to step, so that its pages stay mapped.
class Scratch {
   public:
    // Returns a matrix whose rows are padded to whole cache lines. Its values are those of earlier uses, or 0.
    Matrix matrix(uint64_t rows, uint64_t columns) {
        uint64_t stride = whole_lines(columns);
        if (stride % 128 == 0) stride += kLineFloats;  // Otherwise a column would use only a few sets of the cache.
        if (rows * stride > capacity_) grow(rows * stride);
        return {data_, rows, columns, stride};
    }

   private:
    void grow(uint64_t floats) {
        constexpr uint64_t kHugePage = 1 << 21;
        const uint64_t alignment = floats * sizeof(float) < kHugePage / 8 ? 64 : kHugePage;
        const uint64_t bytes = (floats * sizeof(float) + alignment - 1) / alignment * alignment;
        capacity_ = 0;
        memory_.reset(new char[bytes + alignment]);
        data_ = reinterpret_cast<float*>(memory_.get() + (0 - reinterpret_cast<uintptr_t>(memory_.get())) % alignment);
#ifdef MADV_HUGEPAGE
        if (alignment == kHugePage) madvise(data_, bytes, MADV_HUGEPAGE);
#endif
        std::fill_n(data_, floats, 0.0f);
        capacity_ = floats;
    }

    std::unique_ptr<char[]> memory_;
    float* data_ = nullptr;
    uint64_t capacity_ = 0;
};

}  // namespace tkd
