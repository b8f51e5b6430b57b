// Runs a grid on one CPU thread, with a fiber for each CUDA thread.
//
// A warp runs as far as its block's next barrier before another starts, and a block as far as it
// can get. That is the most lopsided order a GPU could choose, so a missing barrier shows.

#include <sys/mman.h>
#include <xmmintrin.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#include "fibers.h"

using Word = unsigned long long;

Index threadIdx, blockIdx, blockDim, gridDim;
void* block_memory;

// Save the registers that a call must keep, and carry on from another stack.
extern "C" void switch_stack(void** save, void* resume);
asm(R"(
.text
.hidden switch_stack
.globl switch_stack
switch_stack:
    push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx
    pop %rax
    jmp *%rax
)");

namespace {

constexpr int WARP = 32;
constexpr size_t STACK = 32 * 1024 + 320;      // the odd size spreads the stacks over the cache
constexpr unsigned FLUSH_SUBNORMALS = 0x8040;  // as CuPy's -ftz=true does
#ifdef __SANITIZE_ADDRESS__
constexpr size_t GUARD = 0;
#else
constexpr size_t GUARD = 1024;
#endif

enum State { READY, AT_WARP, AT_BLOCK, AT_GRID, DONE };
enum Order { FORWARDS, BACKWARDS, SHUFFLED };

struct Fiber {
    void* stack_top;
    State state;
    Word word;
};

struct Block {
    unsigned number;
    std::vector<Fiber> fibers;
    unsigned char* memory;
    Word *arrivals = nullptr, expected = 0;
    bool done = false;
};

const EntryPoint* entry;
const void* arguments;
void* scheduler;
Block* block;
Fiber* fiber;
Word exchanged[WARP];
std::vector<char*> stacks;

void yield(State state) {
    fiber->state = state;
    switch_stack(&fiber->stack_top, scheduler);
}

void fiber_main() {
    entry->run(arguments);
    yield(DONE);
}

void* new_stack(size_t number) {
    while (stacks.size() <= number) {
        char* many = static_cast<char*>(
            mmap(nullptr, 256 * STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        for (int i = 0; i < 256; i++) stacks.push_back(many + i * STACK);
    }
    void** top = reinterpret_cast<void**>(stacks[number] + STACK) - 8;
    top[6] = reinterpret_cast<void*>(fiber_main);  // above the six registers
    top[7] = nullptr;
    return top;
}

std::vector<unsigned> in_order(unsigned count, long long turn) {
    std::vector<unsigned> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    if (turn % 3 == BACKWARDS) std::reverse(numbers.begin(), numbers.end());
    if (turn % 3 == SHUFFLED) std::shuffle(numbers.begin(), numbers.end(), std::minstd_rand(turn));
    return numbers;
}

struct Grid {
    size_t shared;
    bool cooperative;
    std::vector<unsigned> warps, lanes;

    Block start(unsigned number, size_t first_stack) const {
        Block started = {number, std::vector<Fiber>(blockDim.x)};
        for (size_t i = 0; i < blockDim.x; i++)
            started.fibers[i] = {new_stack(first_stack + i), READY, 0};
        started.memory = static_cast<unsigned char*>(malloc(shared + GUARD));
        memset(started.memory, 0xFF, shared + GUARD);  // NaN, or −1
        return started;
    }

    void run_warp(unsigned warp) const {
        Fiber* first = &block->fibers[warp * WARP];
        for (;;) {
            for (unsigned lane : lanes) {
                fiber = first + lane;
                threadIdx.x = warp * WARP + lane;
                if (fiber->state == READY) switch_stack(&scheduler, fiber->stack_top);
            }
            int waiting =
                std::count_if(first, first + WARP, [](Fiber& f) { return f.state == AT_WARP; });
            if (waiting == 0) return;
            if (waiting < WARP) throw "only part of a warp reached a shuffle";
            for (int lane = 0; lane < WARP; lane++) {
                exchanged[lane] = first[lane].word;
                first[lane].state = READY;
            }
        }
    }

    // Run a block until it ends or must wait for others. Say whether it got anywhere.
    bool advance(Block& chosen) const {
        if (chosen.done || (chosen.arrivals && *chosen.arrivals < chosen.expected)) return false;
        block = &chosen;
        blockIdx.x = chosen.number;
        block_memory = chosen.memory;
        State state = AT_BLOCK;
        while (state == AT_BLOCK) {
            for (Fiber& each : chosen.fibers) each.state = READY;
            for (unsigned warp : warps) run_warp(warp);
            state = chosen.fibers[0].state;
            for (Fiber& each : chosen.fibers)
                if (each.state != state) throw "only part of a block reached a barrier";
        }
        if (state == AT_GRID) {
            if (!cooperative) throw "blocks wait for each other without a cooperative launch";
            ++*chosen.arrivals;
        } else {
            bool intact =
                std::count(chosen.memory + shared, chosen.memory + shared + GUARD, 0xFF) == GUARD;
            free(chosen.memory);
            if (!intact) throw "a block wrote beyond its shared memory";
            chosen.done = true;
        }
        return true;
    }

    void run(long long turn) const {
        std::vector<Block> resident;
        for (unsigned number : in_order(gridDim.x, turn)) {
            Block started = start(number, resident.size() * blockDim.x);
            if (cooperative) resident.push_back(std::move(started));
            else advance(started);
        }
        for (bool moved = true; moved;) {
            moved = false;
            for (Block& each : resident)
                while (advance(each)) moved = true;
        }
        for (Block& each : resident)
            if (!each.done) throw "blocks wait for each other for ever";
    }
};

}  // namespace

void wait_for_block() { yield(AT_BLOCK); }

void wait_for_blocks(Word* arrivals, Word expected) {
    block->arrivals = arrivals;
    block->expected = expected;
    yield(AT_GRID);
}

const Word* exchange_in_warp(Word word) {
    fiber->word = word;
    yield(AT_WARP);
    return exchanged;
}

// `turn` chooses the order of blocks, warps and lanes. The result is a complaint, or null.
extern "C" const char* launch(const EntryPoint* kernel, const void* given, long long blocks,
                              long long threads, long long shared, long long cooperative,
                              long long turn) {
    entry = kernel;
    arguments = given;
    gridDim.x = blocks;
    blockDim.x = threads;
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | FLUSH_SUBNORMALS);
    const char* complaint = nullptr;
    try {
        Grid{size_t(shared), cooperative != 0, in_order(threads / WARP, turn), in_order(WARP, turn)}
            .run(turn);
    } catch (const char* message) {
        complaint = message;
    }
    _mm_setcsr(mode);
    return complaint;
}
