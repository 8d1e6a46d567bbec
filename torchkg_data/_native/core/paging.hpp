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
    // Calls read(is_cold) once or twice, and returns its result. `read` touches about `rows` places at random.
    template <class Read>
    auto timing(uint32_t rows, Read read) const {
        const uint32_t slow = slow_reads_.load(std::memory_order_relaxed);
        const auto start = Clock::now();
        const auto result = read(slow > 0);
        const auto end = Clock::now();
        bool is_slow = end - start > rows * kSlowRow;
        // The requests alone can make a read slow. So now and then it is repeated, and only the difference counts.
        if (is_slow && slow % 8 == 1) read(true), is_slow = end - start > Clock::now() - end + rows * kSlowRow;
        if (is_slow || slow) slow_reads_.store(is_slow ? slow + 1 : 0, std::memory_order_relaxed);
        return result;
    }

   private:
    using Clock = std::chrono::steady_clock;
    static constexpr std::chrono::microseconds kSlowRow{8};
    mutable std::atomic<uint32_t> slow_reads_{0};  // This many reads in a row have been slow.
};

}  // namespace tkd
