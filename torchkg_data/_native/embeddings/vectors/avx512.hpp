// The vectors of AVX-512. portable.hpp says what each function does.

constexpr uint32_t kLanes = 16, kTileColumns = 4;

using Vec = __m512;

TKD_INLINE Vec splat(float value) { return _mm512_set1_ps(value); }
TKD_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }
TKD_INLINE Vec root(Vec a) { return _mm512_sqrt_ps(a); }
TKD_INLINE Vec larger(Vec a, Vec b) { return _mm512_max_ps(a, b); }
TKD_INLINE float total(Vec a) { return _mm512_reduce_add_ps(a); }
TKD_INLINE float highest(Vec a) { return _mm512_reduce_max_ps(a); }

TKD_INLINE __mmask16 first_lanes(uint32_t count) { return __mmask16((1U << count) - 1); }

TKD_INLINE Vec load(const float* from, uint32_t count = kLanes) {
    return count >= kLanes ? _mm512_loadu_ps(from) : _mm512_maskz_loadu_ps(first_lanes(count), from);
}

TKD_INLINE void store(float* to, Vec a, uint32_t count = kLanes) {
    count >= kLanes ? _mm512_storeu_ps(to, a) : _mm512_mask_storeu_ps(to, first_lanes(count), a);
}

TKD_INLINE Vec masked(Vec a, const uint8_t* flags, uint32_t count) {
    const __m128i bytes = count >= kLanes ? _mm_loadu_si128(reinterpret_cast<const __m128i*>(flags))
                                          : _mm_maskz_loadu_epi8(first_lanes(count), flags);
    return _mm512_mask_mov_ps(a, _mm_test_epi8_mask(bytes, bytes), splat(-kInfinity));
}

TKD_INLINE Vec low_bits_as_exponent(Vec a) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(a), 23));
}

TKD_INLINE Vec zip_low(Vec a, Vec b) {
    return _mm512_permutex2var_ps(a, _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23), b);
}

TKD_INLINE Vec zip_high(Vec a, Vec b) {
    return _mm512_permutex2var_ps(a, _mm512_setr_epi32(8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31),
                                  b);
}
