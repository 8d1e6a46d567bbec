// Compiles one source for several kinds of CPU, and picks the kind at run time.
#pragma once

#include <bitset>
#include <cstdint>

// Inlining is not forced under the sanitizers, where it takes gcc many minutes.
#if defined(__GNUC__) && !defined(__SANITIZE_ADDRESS__)
#define TKD_INLINE inline __attribute__((always_inline))
#define TKD_INLINE_LAMBDA __attribute__((always_inline))
#define TKD_PREFETCH(address) __builtin_prefetch(address)
#else
#define TKD_INLINE inline
#define TKD_INLINE_LAMBDA
#define TKD_PREFETCH(address) ((void)(address))
#endif

#if defined(__GNUC__)
#define TKD_NOINLINE __attribute__((noinline))
#else
#define TKD_NOINLINE __declspec(noinline)
#endif

// Put this before a short loop that must be vectorised. Otherwise gcc unrolls the loop fully and leaves it scalar.
#if defined(__GNUC__) && !defined(__clang__)
#define TKD_LOOP _Pragma("GCC unroll 4")
#else
#define TKD_LOOP
#endif

#if defined(__GNUC__) && defined(__x86_64__)
#define TKD_X86 1
#define TKD_AVX2 __attribute__((target("avx2,bmi,bmi2,lzcnt,popcnt")))
#define TKD_AVX512 __attribute__((target("avx2,bmi,bmi2,lzcnt,popcnt,avx512f,avx512vl,avx512dq,avx512bw")))
#include <immintrin.h>
#endif

namespace tkd {

enum CpuPath : int { kPortable = 0, kAvx2 = 1, kAvx512 = 2 };

inline int best_cpu_path() {
#ifdef TKD_X86
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2") || !__builtin_cpu_supports("pclmul") ||
        !__builtin_cpu_supports("fma"))
        return kPortable;
    const bool wide =
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
    return wide ? kAvx512 : kAvx2;
#else
    return kPortable;
#endif
}

#ifdef TKD_X86
template <class Body>
TKD_AVX2 auto on_avx2(Body body) {
    return body();
}

template <class Body>
TKD_AVX512 auto on_avx512(Body body) {
    return body();
}
#endif

// Calls `body`, a TKD_INLINE_LAMBDA, in the version that is compiled for the instructions of `path`.
template <class Body>
TKD_INLINE auto on_cpu_path([[maybe_unused]] int path, Body body) {
#ifdef TKD_X86
    if (path != kPortable) return path == kAvx2 ? on_avx2(body) : on_avx512(body);
#endif
    return body();
}

// Keeps a loop of look-ups scalar. Otherwise compilers imitate a gather instruction, at twice the cost.
TKD_INLINE void keep_scalar() {
#if defined(__GNUC__)
    __asm__ __volatile__("");
#endif
}

// Hides a value from the compiler, which would otherwise turn a mask into a branch, or a short fill into a slow memset.
TKD_INLINE uint32_t opaque(uint32_t value) {
#if defined(__GNUC__)
    __asm__("" : "+r"(value));
#endif
    return value;
}

// Prefetches `bytes` past `start`. That address need not lie within any object.
TKD_INLINE void prefetch_past(const void* start, [[maybe_unused]] uint64_t bytes) {
    [[maybe_unused]] const uintptr_t address = reinterpret_cast<uintptr_t>(start);
    TKD_PREFETCH(reinterpret_cast<const void*>(address + bytes));
}

// Tells the core that this is a spin loop.
inline void cpu_relax() {
#ifdef TKD_X86
    _mm_pause();
#elif defined(__GNUC__) && defined(__aarch64__)
    __asm__ __volatile__("yield");
#endif
}

// Returns the number of bits that `value` needs: 0 for 0, 3 for 4 to 7.
TKD_INLINE uint32_t bit_width(uint64_t value) {
#if defined(__GNUC__)
    return 63 - __builtin_clzll(value << 1 | 1);
#else
    uint32_t width = 0;
    for (; value; value >>= 1) ++width;
    return width;
#endif
}

TKD_INLINE uint32_t count_bits(uint32_t value) { return uint32_t(std::bitset<32>(value).count()); }

// Returns the position of the lowest set bit. `value` must not be 0.
TKD_INLINE uint32_t lowest_bit(uint64_t value) {
#if defined(__GNUC__)
    return __builtin_ctzll(value);
#else
    return bit_width((value & (0 - value)) - 1);
#endif
}

}  // namespace tkd
