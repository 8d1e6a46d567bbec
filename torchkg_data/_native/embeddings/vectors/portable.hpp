// A vector of floats for any CPU. Compilers turn its loops into the instructions that every CPU of a family has.
// The other files of this folder give the same names to wider vectors.

constexpr uint32_t kLanes = 4, kTileColumns = 2;

struct Vec {
    float lane[kLanes];
};

#define TKD_EACH_LANE(value)                                      \
    Vec result;                                                   \
    for (uint32_t i = 0; i < kLanes; ++i) result.lane[i] = value; \
    return result

TKD_INLINE Vec splat(float value) { TKD_EACH_LANE(value); }
TKD_INLINE Vec operator+(Vec a, Vec b) { TKD_EACH_LANE(a.lane[i] + b.lane[i]); }
TKD_INLINE Vec operator-(Vec a, Vec b) { TKD_EACH_LANE(a.lane[i] - b.lane[i]); }
TKD_INLINE Vec operator*(Vec a, Vec b) { TKD_EACH_LANE(a.lane[i] * b.lane[i]); }
TKD_INLINE Vec operator/(Vec a, Vec b) { TKD_EACH_LANE(a.lane[i] / b.lane[i]); }
TKD_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return a * b + c; }
TKD_INLINE Vec root(Vec a) { TKD_EACH_LANE(std::sqrt(a.lane[i])); }

// If either value is NaN, this returns `b`.
TKD_INLINE Vec larger(Vec a, Vec b) { TKD_EACH_LANE(a.lane[i] > b.lane[i] ? a.lane[i] : b.lane[i]); }

TKD_INLINE float total(Vec a) { return (a.lane[0] + a.lane[2]) + (a.lane[1] + a.lane[3]); }
TKD_INLINE float highest(Vec a) { return std::max(std::max(a.lane[0], a.lane[2]), std::max(a.lane[1], a.lane[3])); }

// With a `count` below kLanes, only that many floats are read or written, and the other lanes are 0.
TKD_INLINE Vec load(const float* from, uint32_t count = kLanes) {
    Vec result = {};
    count >= kLanes ? std::memcpy(&result, from, sizeof result) : std::memcpy(&result, from, count * sizeof *from);
    return result;
}

TKD_INLINE void store(float* to, Vec a, uint32_t count = kLanes) {
    count >= kLanes ? std::memcpy(to, &a, sizeof a) : std::memcpy(to, &a, count * sizeof *to);
}

// Puts minus infinity in each lane whose flag is set. It reads at most `count` flags.
TKD_INLINE Vec masked(Vec a, const uint8_t* flags, uint32_t count) {
    TKD_EACH_LANE(i < count && flags[i] ? -kInfinity : a.lane[i]);
}

// Moves the lowest bits of each float into the place of its exponent.
TKD_INLINE Vec low_bits_as_exponent(Vec a) {
    uint32_t bits[kLanes];
    std::memcpy(bits, &a, sizeof a);
    for (uint32_t& own : bits) own <<= 23;
    std::memcpy(&a, bits, sizeof a);
    return a;
}

// These interleave the lower halves of two vectors, and their upper halves.
TKD_INLINE Vec zip_low(Vec a, Vec b) { TKD_EACH_LANE((i % 2 ? b : a).lane[i / 2]); }
TKD_INLINE Vec zip_high(Vec a, Vec b) { TKD_EACH_LANE((i % 2 ? b : a).lane[(kLanes + i) / 2]); }

#undef TKD_EACH_LANE
