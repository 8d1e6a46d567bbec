// How native code reaches the thread pool, which lives in another extension.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>

namespace tkd {

using Task = void (*)(void* context, uint32_t index);
using RunTasks = void (*)(Task task, void* context, uint32_t count, uint32_t threads);

struct Parallel {
    RunTasks run;
    uint32_t threads;

    // Calls body(0) to body(count - 1), in any order. The first exception is thrown to the caller.
    template <class Body>
    void for_each(uint32_t count, Body body) const {
        struct Context {
            Body& body;
            std::atomic<bool> failed;
            std::exception_ptr error;
        } context{body, {false}, nullptr};
        const Task task = [](void* opaque, uint32_t index) {
            Context& self = *static_cast<Context*>(opaque);
            try {
                self.body(index);
            } catch (...) {
                if (!self.failed.exchange(true)) self.error = std::current_exception();
            }
        };
        run(task, &context, count, threads);
        if (context.error) std::rethrow_exception(context.error);
    }

    // The same pool, with no more threads than can each have `grain` of `work`.
    Parallel limited(uint64_t work, uint64_t grain) const {
        const uint64_t useful = work / grain;
        return {run, useful < 1 ? 1 : useful < threads ? uint32_t(useful) : threads};
    }
};

}  // namespace tkd
