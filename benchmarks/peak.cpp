// Prints the floating-point operations a second of a loop that only multiplies and adds in registers.
#include <chrono>
#include <cstdio>

#ifdef __AVX512F__
using Vec = float __attribute__((vector_size(64)));
#elif defined(__AVX__)
using Vec = float __attribute__((vector_size(32)));
#else
using Vec = float __attribute__((vector_size(16)));
#endif

int main() {
    constexpr int kChains = 12;  // With fewer, each instruction would wait for the one before it.
    constexpr long kRounds = 100000000;
    Vec sums[kChains];
    for (int i = 0; i < kChains; ++i) sums[i] = Vec{} + float(i);
    const auto start = std::chrono::steady_clock::now();
    for (long round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
        for (Vec& sum : sums) sum = sum * 0.999f + 0.37f;
    }
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    float kept = 0;
    for (const Vec& sum : sums) kept += sum[0];
    std::printf("%f %f\n", 2.0 * kRounds * kChains * sizeof(Vec) / sizeof(float) / took.count(), kept);
}
