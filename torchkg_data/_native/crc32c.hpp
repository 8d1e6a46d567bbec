// CRC32C, by the processor's instruction or by tables, and TFRecord's masked form of it.
#pragma once

#include "bytes.hpp"

#if defined(__ARM_FEATURE_CRC32)
#include <arm_acle.h>
#endif

namespace tkd {

// remainders[k][b] is the checksum's change for the byte b followed by k zero bytes.
struct CrcTables {
    uint32_t remainders[8][256] = {};

    constexpr CrcTables() {
        for (uint32_t byte = 0; byte < 256; ++byte) {
            uint32_t crc = byte;
            for (int k = 0; k < 8; ++k) {
                for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78U : 0);
                remainders[k][byte] = crc;
            }
        }
    }
};

inline uint32_t crc32c_portable(const uint8_t* at, uint64_t size) {
    uint32_t crc = ~0U;
#if defined(__ARM_FEATURE_CRC32)
    for (; size >= 8; at += 8, size -= 8) crc = __crc32cd(crc, load_word<uint64_t>(at));
    for (; size; --size) crc = __crc32cb(crc, *at++);
#else
    static const CrcTables tables;
    for (; size >= 8; at += 8, size -= 8) {
        const uint64_t word = load_word<uint64_t>(at) ^ crc;
        crc = 0;
        for (int k = 0; k < 8; ++k) crc ^= tables.remainders[7 - k][uint8_t(word >> 8 * k)];
    }
    for (; size; --size) crc = crc >> 8 ^ tables.remainders[0][uint8_t(crc ^ *at++)];
#endif
    return ~crc;
}

#ifdef TKD_X86
__attribute__((target("sse4.2"))) inline uint32_t crc32c_x86(const uint8_t* at, uint64_t size) {
    uint64_t crc = ~0U;
    for (; size >= 8; at += 8, size -= 8) crc = _mm_crc32_u64(crc, load_word<uint64_t>(at));
    for (; size; --size) crc = _mm_crc32_u8(uint32_t(crc), *at++);
    return ~uint32_t(crc);
}
#endif

TKD_INLINE uint32_t masked_crc(const uint8_t* at, uint64_t size, [[maybe_unused]] int cpu_path) {
#ifdef TKD_X86
    const uint32_t crc = cpu_path == kPortable ? crc32c_portable(at, size) : crc32c_x86(at, size);
#else
    const uint32_t crc = crc32c_portable(at, size);
#endif
    return (crc >> 15 | crc << 17) + 0xa282ead8U;
}

}  // namespace tkd
