// The vectors of AVX2. portable.hpp says what each function does.

constexpr uint32_t kLanes = 8, kTileColumns = 2;

using Vec = __m256;

TKD_INLINE Vec splat(float value) { return _mm256_set1_ps(value); }
TKD_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
TKD_INLINE Vec root(Vec a) { return _mm256_sqrt_ps(a); }
TKD_INLINE Vec larger(Vec a, Vec b) { return _mm256_max_ps(a, b); }

TKD_INLINE float total(Vec a) {
    __m128 half = _mm256_castps256_ps128(a) + _mm256_extractf128_ps(a, 1);
    half = half + _mm_movehl_ps(half, half);
    return half[0] + half[1];
}

TKD_INLINE float highest(Vec a) {
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return std::max<float>(half[0], half[1]);
}

TKD_INLINE __m256i first_lanes(uint32_t count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(int(count)), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

TKD_INLINE Vec load(const float* from, uint32_t count = kLanes) {
    return count >= kLanes ? _mm256_loadu_ps(from) : _mm256_maskload_ps(from, first_lanes(count));
}

TKD_INLINE void store(float* to, Vec a, uint32_t count = kLanes) {
    count >= kLanes ? _mm256_storeu_ps(to, a) : _mm256_maskstore_ps(to, first_lanes(count), a);
}

TKD_INLINE Vec masked(Vec a, const uint8_t* flags, uint32_t count) {
    int64_t bytes = 0;
    count >= kLanes ? std::memcpy(&bytes, flags, kLanes) : std::memcpy(&bytes, flags, count);
    const __m256i set = _mm256_cmpgt_epi32(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(bytes)), _mm256_setzero_si256());
    return _mm256_blendv_ps(a, splat(-kInfinity), _mm256_castsi256_ps(set));
}

TKD_INLINE Vec low_bits_as_exponent(Vec a) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(a), 23));
}

TKD_INLINE Vec zip_low(Vec a, Vec b) {
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x20);
}

TKD_INLINE Vec zip_high(Vec a, Vec b) {
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x31);
}
