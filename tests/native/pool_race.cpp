// Runs the pool from several callers at once, for ThreadSanitizer. Fails if a task is lost or doubled.
#include <cstdio>
#include <vector>

#include "pool.hpp"

int main() {
    std::atomic<int> wrong{0};
    std::vector<std::thread> callers;
    for (uint32_t caller = 0; caller < 3; ++caller)
        callers.emplace_back([&wrong, caller] {
            for (uint32_t round = 0; round < 4000; ++round) {
                std::vector<int> runs(round % 70);
                tkd::Parallel{tkd::run_tasks, 1 + (round + caller) % 7}.for_each(uint32_t(runs.size()),
                                                                                 [&](uint32_t task) { ++runs[task]; });
                wrong += std::count(runs.begin(), runs.end(), 1) != std::ptrdiff_t(runs.size());
                // Long enough for the helpers to fall asleep.
                if (round % 50 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
            }
        });
    for (std::thread& caller : callers) caller.join();
    std::printf("%d jobs went wrong\n", wrong.load());
    return wrong != 0;
}
