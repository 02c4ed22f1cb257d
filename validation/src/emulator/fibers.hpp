// Runs one block at a time, with a fiber per thread. It includes no C++ header, which keeps each compile short.
//
// The state here and the kernels' shared arrays are static, so one loaded copy of a library runs one launch at a time.

#if !defined(__x86_64__)
#include <ucontext.h>
#endif
#ifdef EMULATOR_SANITIZED
extern "C" void __asan_unpoison_memory_region(const volatile void*, __SIZE_TYPE__);
#endif

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;
typedef __int128 i128;

#define EMULATOR_INLINE inline __attribute__((always_inline))
#define EMULATOR_EXPORT extern "C" __attribute__((visibility("default")))

#ifdef __ELF__
extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[];
#endif

namespace emulator {

// module.rs mirrors these four types.
enum Call : u32 { RUNNING, EXIT, BLOCK_SYNC, GROUP_SYNC, BALLOT, SHUFFLE, SHUFFLE_XOR, SPIN, STACK_OVERFLOW };

struct Declaration {
    void (*entry)(const void*);
    u32 threads, argument_bytes;
};

// Where a thread stopped.
struct Stop {
    u32 thread, call, line;
};

struct Job {
    Declaration kernel;
    const void* arguments;
    char* stacks;
    u64 stack_bytes;
    u32 blocks, lanes, reverse;
    // Set on failure: the block, and two threads that disagree.
    u32 block;
    Stop stops[2];
};

struct Fiber {
#ifdef __x86_64__
    void *instruction, *stack, *frame;
#else
    ucontext_t context;
#endif
    Fiber* next;
    Stop stop;
    u32 polls;
    const void* polled;
    u64 offered;
};

// Its initialiser keeps it out of .bss, which then holds only the kernels' shared arrays.
static struct {
    u32 block = 1, blocks;
    Job* job;
    Fiber* current;
    // What each thread offered to its group's last exchange, and each wave's last votes.
    u64 exchanged[1024], votes[32];
    Fiber scheduler, fibers[1024];
} state = {};

// A NaN as f32 and as f64, and far out of range as an index.
constexpr u32 POISON = 0x7ff5a5a5;

// Inlined, so that the switch is one well-predicted jump and no mispredicted return.
EMULATOR_INLINE void switch_to(Fiber* from, Fiber* to) {
    state.current = to;
#ifdef __x86_64__
    asm volatile(
        "leaq 1f(%%rip), %%rax; movq %%rax, (%0); movq %%rsp, 8(%0); movq %%rbp, 16(%0);"
        "movq 8(%1), %%rsp; movq 16(%1), %%rbp; jmp *(%1); 1:"
        : "+D"(from), "+S"(to)
        :
        : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0", "xmm1", "xmm2",
          "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14",
          "xmm15", "cc", "memory");
#else
    swapcontext(&from->context, &to->context);
#endif
}

// Stops the calling thread until the others have caught up.
EMULATOR_INLINE void stop_at(Call call, u32 line, u64 offered = 0) {
    Fiber* self = state.current;
    self->stop.call = call, self->stop.line = line, self->offered = offered;
    switch_to(self, self->next);
}

// Blocks run one after another, so a thread that keeps polling one unchanged word would wait for ever.
EMULATOR_INLINE void note_poll(const void* address, u32 line) {
    Fiber* self = state.current;
    self->polls = address == self->polled ? self->polls + 1 : 0;
    self->polled = address;
    if (self->polls > 1u << 22) stop_at(SPIN, line);
}

// It never returns, so a sanitiser's marks on its frame would outlive it.
__attribute__((no_sanitize_address)) static void run_thread() {
    state.job->kernel.entry(state.job->arguments);
    stop_at(EXIT, 0);
}

// The sanitiser's red zones lie between the arrays, and are overwritten too.
__attribute__((no_sanitize_address)) static void poison_shared_memory() {
#ifdef __ELF__
    typedef u32 Words __attribute__((vector_size(16)));
    u64 at = ((u64)__bss_start + 3) & ~3ull, end = (u64)_end;
    for (; at % 16 && at + 4 <= end; at += 4) *(volatile u32*)at = POISON;
    for (; at + 16 <= end; at += 16) *(volatile Words*)at = Words{POISON, POISON, POISON, POISON};
    for (; at + 4 <= end; at += 4) *(volatile u32*)at = POISON;
#endif
}

static u32& canary(const Job& job, u32 thread) { return *(u32*)(job.stacks + thread * job.stack_bytes); }

static void start_thread(const Job& job, u32 thread) {
    Fiber& fiber = state.fibers[thread];
    char* stack = job.stacks + thread * job.stack_bytes;
    fiber.stop = {thread, RUNNING, 0}, fiber.polled = nullptr;
    canary(job, thread) = POISON;
#ifdef __x86_64__
    // As after a call: a null return address below a 16-byte boundary.
    void** top = (void**)((u64)(stack + job.stack_bytes) & ~15ull) - 1;
    *top = nullptr;
    fiber.instruction = (void*)run_thread, fiber.stack = top, fiber.frame = nullptr;
#else
    getcontext(&fiber.context);
    fiber.context.uc_stack.ss_sp = stack, fiber.context.uc_stack.ss_size = job.stack_bytes;
    makecontext(&fiber.context, run_thread, 0);
#endif
}

static bool fail(Job& job, Stop first, Stop second) {
    job.block = state.block, job.stops[0] = first, job.stops[1] = second;
    return false;
}

// Fails unless these threads all stopped at the same call.
static bool agree(Job& job, u32 begin, u32 end) {
    Stop first = state.fibers[begin].stop;
    for (u32 thread = begin; thread < end; ++thread) {
        Stop stop = state.fibers[thread].stop;
        if (stop.call == SPIN) return fail(job, stop, stop);
        if (stop.call != first.call || stop.line != first.line) return fail(job, first, stop);
    }
    return true;
}

// Runs a wave as far as it gets alone. Its groups advance in step, from one group call to the next.
static bool run_wave(Job& job, u32 wave) {
    u32 begin = wave * job.lanes, end = begin + job.lanes < job.kernel.threads ? begin + job.lanes : job.kernel.threads;
    for (u32 active = (1u << (end - begin) / 32) - 1; active;) {
        Fiber* first = &state.scheduler;
        for (u32 step = 0; step < end - begin; ++step) {
            u32 thread = job.reverse ? begin + step : end - 1 - step;
            if (active >> (thread - begin) / 32 & 1) state.fibers[thread].next = first, first = &state.fibers[thread];
        }
        switch_to(&state.scheduler, first);
        u64 votes = 0;
        for (u32 group = begin; group < end; group += 32) {
            if (!agree(job, group, group + 32)) return false;
            if (state.fibers[group].stop.call <= BLOCK_SYNC) active &= ~(1u << (group - begin) / 32);
            for (u32 thread = group; thread < group + 32; ++thread) {
                state.exchanged[thread] = state.fibers[thread].offered;
                votes |= (state.fibers[thread].offered & 1) << (thread - begin);
            }
        }
        state.votes[wave] = votes;
    }
    return true;
}

static bool run_block(Job& job) {
    u32 threads = job.kernel.threads, waves = (threads + job.lanes - 1) / job.lanes;
    poison_shared_memory();
    for (u32 thread = 0; thread < threads; ++thread) start_thread(job, thread);
    do {
        for (u32 step = 0; step < waves; ++step)
            if (!run_wave(job, job.reverse ? waves - 1 - step : step)) return false;
        if (!agree(job, 0, threads)) return false;
    } while (state.fibers[0].stop.call != EXIT);
    for (u32 thread = 0; thread < threads; ++thread)
        if (canary(job, thread) != POISON) return fail(job, {thread, STACK_OVERFLOW, 0}, {thread, STACK_OVERFLOW, 0});
    return true;
}

EMULATOR_EXPORT bool emulator_run(Job* job) {
    state.job = job, state.blocks = job->blocks;
    for (u32 step = 0; step < job->blocks; ++step) {
        state.block = job->reverse ? job->blocks - 1 - step : step;
        if (run_block(*job)) continue;
#ifdef EMULATOR_SANITIZED
        __asan_unpoison_memory_region(job->stacks, job->kernel.threads * job->stack_bytes);
#endif
        return false;
    }
    return true;
}

}  // namespace emulator
