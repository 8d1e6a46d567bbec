// Keeps a process alive when a mapped file is cut while one of its threads reads it.
//
// Reading a page that lies past the end of its file raises SIGBUS. The handler maps zeros in the place of that page.
// The read then goes on, and the record's checksum reports the damage. Windows does not let a mapped file shrink.
//
// A signal handler is a hazard in a user's process, and stays only for its speed. The ways to copy a record without
// one, pread and process_vm_readv, each make the benchmark's shuffled pass take three times as long.
#pragma once

#include <atomic>

#include "tfrecord/framing.hpp"

#ifndef _WIN32
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace tkd {

// While a guard exists, its thread may read the mapped `pieces`.
class MapGuard {
   public:
    explicit MapGuard(const Pieces& pieces) { reading_.store(&pieces); }
    ~MapGuard() { reading_.store(nullptr); }

#ifdef _WIN32
    static void install() {}
#else
    // Call this for each batch, because torch's workers and faulthandler put handlers of their own in its place.
    // The caller holds the GIL, or is the only thread.
    static void install() {
        struct sigaction current = {}, own = {};
        sigaction(SIGBUS, nullptr, &current);
        if (current.sa_sigaction == handle) return;
        previous_ = current, page_bytes_ = uintptr_t(sysconf(_SC_PAGESIZE));
        own.sa_sigaction = handle, own.sa_flags = SA_SIGINFO | SA_ONSTACK;
        sigaction(SIGBUS, &own, nullptr);
    }
#endif

   private:
#ifndef _WIN32
    static void handle(int, siginfo_t* info, void*) {
        if (const Pieces* pieces = reading_.load()) {
            const uintptr_t address = reinterpret_cast<uintptr_t>(info->si_addr);
            void* const page = reinterpret_cast<void*>(address - address % page_bytes_);
            for (const Bytes& piece : pieces->bytes)
                if (address - reinterpret_cast<uintptr_t>(piece.data) < piece.size &&
                    mmap(page, page_bytes_, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page)
                    return;
        }
        // The signal is another's. That handler may hand it back, so it is passed on only once.
        sigaction(SIGBUS, &previous_, nullptr);
        previous_ = {};
        raise(SIGBUS);
    }

    static inline struct sigaction previous_ = {};
    static inline uintptr_t page_bytes_ = 0;
#endif
    static inline thread_local std::atomic<const Pieces*> reading_{nullptr};
};

}  // namespace tkd
