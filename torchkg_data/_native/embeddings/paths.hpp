// Compiles the kernels once for each CPU path.
//
// A template cannot call intrinsics unless it is itself compiled for them. So the files in vectors/ and kernels/ have
// no include guards, and are included in one namespace for each path.
#pragma once

#include "embeddings/work.hpp"

#define TKD_PRAGMA(words) _Pragma(#words)
#ifdef __clang__
#define TKD_BEGIN_TARGET(names) TKD_PRAGMA(clang attribute push(__attribute__((target(names))), apply_to = function))
#define TKD_END_TARGET TKD_PRAGMA(clang attribute pop)
#else
// gcc 12 warns about the undefined operands in its own intrinsics.
#define TKD_BEGIN_TARGET(names)     \
    TKD_PRAGMA(GCC push_options)    \
    TKD_PRAGMA(GCC target(names))   \
    TKD_PRAGMA(GCC diagnostic push) \
    TKD_PRAGMA(GCC diagnostic ignored "-Wmaybe-uninitialized")
#define TKD_END_TARGET TKD_PRAGMA(GCC diagnostic pop) TKD_PRAGMA(GCC pop_options)
#endif

// Put this before a loop over registers, so that its arrays stay out of the memory.
#ifdef __GNUC__
#define TKD_UNROLLED _Pragma("GCC unroll 16")
#else
#define TKD_UNROLLED
#endif

// The kernels use the vectors, so the includes must not be sorted.
// clang-format off
namespace tkd::portable {
#include "embeddings/vectors/portable.hpp"
#include "embeddings/kernels/all.hpp"
}  // namespace tkd::portable

#ifdef TKD_X86
TKD_BEGIN_TARGET("avx2,fma,bmi2")
namespace tkd::avx2 {
#include "embeddings/vectors/avx2.hpp"
#include "embeddings/kernels/all.hpp"
}  // namespace tkd::avx2
TKD_END_TARGET

TKD_BEGIN_TARGET("avx2,fma,bmi2,avx512f,avx512vl,avx512dq,avx512bw")
namespace tkd::avx512 {
#include "embeddings/vectors/avx512.hpp"
#include "embeddings/kernels/all.hpp"
}  // namespace tkd::avx512
TKD_END_TARGET
#endif
// clang-format on

namespace tkd {

inline const Kernels& kernels_for([[maybe_unused]] int cpu_path) {
#ifdef TKD_X86
    if (cpu_path != kPortable) return cpu_path == kAvx2 ? avx2::kKernels : avx512::kKernels;
#endif
    return portable::kKernels;
}

}  // namespace tkd
