// Lets a thread ask for many pages of a mapped file at once, when they are not in the page cache.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#ifndef _WIN32
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace tkd {

// Starts to read the pages that hold `bytes` from `address`, and does not wait. A fault would wait for each page in
// turn, and would also read its neighbours, which a random row does not need.
inline void request_pages([[maybe_unused]] const void* address, [[maybe_unused]] uintptr_t bytes) {
#ifndef _WIN32
    static const uintptr_t page = uintptr_t(sysconf(_SC_PAGESIZE));
    const uintptr_t inside = reinterpret_cast<uintptr_t>(address) % page;
    posix_madvise(const_cast<char*>(static_cast<const char*>(address)) - inside, inside + bytes, POSIX_MADV_WILLNEED);
#endif
}

// A request costs a hundred times as much as reading a cached row. So pages are requested only while reads are slow.
class ColdPages {
   public:
    // Calls read(is_cold), and returns its result. `read` touches about `rows` places at random.
    template <class Read>
    auto timing(uint32_t rows, Read read) const {
        const uint32_t slow = slow_reads_.load(std::memory_order_relaxed);
        // The requests alone can make a read slow, so it goes without them after 4, 64, 1,024, ... slow reads.
        const bool is_probe = !(slow & (slow - 1)) && slow & 0x44444444;
        const auto start = std::chrono::steady_clock::now();
        const auto result = read(slow && !is_probe);
        const bool is_slow = std::chrono::steady_clock::now() - start > rows * kSlowRow;
        if (is_slow || slow) slow_reads_.store(is_slow ? slow + 1 : 0, std::memory_order_relaxed);
        return result;
    }

   private:
    static constexpr std::chrono::microseconds kSlowRow{8};
    mutable std::atomic<uint32_t> slow_reads_{0};  // This many reads in a row have been slow.
};

}  // namespace tkd
