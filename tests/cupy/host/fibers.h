// What a kernel that is built for the host needs from the scheduler in fibers.cpp.

struct EntryPoint {
    void (*run)(const void* arguments);
    long long argument_size, most_threads;
};

struct Index {
    unsigned x;
};

extern "C" {
extern Index threadIdx, blockIdx, blockDim, gridDim;
extern void* block_memory;

void wait_for_block();
void wait_for_blocks(unsigned long long* arrivals, unsigned long long expected);
const unsigned long long* exchange_in_warp(unsigned long long word);  // gives all 32 lanes' words
}
