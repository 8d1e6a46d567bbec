// Runs a job on torch's own threads, for a kernel that stands between two operations of torch.
//
// After each operation those threads spin for milliseconds, so the pool's threads would find the cores taken.
#pragma once

#include "core/parallel.hpp"

namespace tkd {

// This is the address of the function in torch's stable C interface. It is null before torch 2.10.
inline int32_t (*torch_parallel_for)(int64_t begin, int64_t end, int64_t grain, void (*)(int64_t, int64_t, void*),
                                     void*);

inline void use_torch_parallel_for(uintptr_t address) {
    torch_parallel_for = reinterpret_cast<decltype(torch_parallel_for)>(address);
}

inline void finish_on_torch_threads(Job& job) {
    const auto run = [](int64_t begin, int64_t end, void* context) {
        const Job& own = *static_cast<Job*>(context);
        for (; begin < end; ++begin) own.task(own.context, uint32_t(begin));
    };
    torch_parallel_for(0, job.count, 1, run, &job);
    job.done.store(true);
}

inline Parallel on_torch_threads(Parallel pool) {
    return torch_parallel_for ? Parallel{[](Job&) {}, finish_on_torch_threads, pool.threads} : pool;
}

}  // namespace tkd
