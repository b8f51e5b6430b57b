// Everything by which threads meet: barriers, shuffles, shared memory and atomics.
//
// No other source uses these directly. The tests replace this one header to run the kernels on a
// CPU.

#define DEVICE __device__ __forceinline__
#define RARELY_USED __device__ __noinline__

// An entry point that takes one struct, and reads it where the launch left it.
#define ENTRY(name, Struct, ...)                              \
    extern "C" __global__ void __launch_bounds__(__VA_ARGS__) \
        name(const __grid_constant__ Struct given)

constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xFFFFFFFFu;

// The block's shared memory. The launch says how much there is.
template <class T> DEVICE T* shared_memory() {
    extern __shared__ __align__(16) char block_memory[];
    return reinterpret_cast<T*>(block_memory);
}

// Wait for every thread of the block.
DEVICE void sync_block() { __syncthreads(); }

// The value of the thread whose lane differs from this one's by the bits of `distance`.
// All 32 threads of the warp must ask together.
template <class T> DEVICE T shuffle(T value, int distance) {
    return __shfl_xor_sync(WHOLE_WARP, value, distance);
}

// One bit a lane: whose `vote` is true. All 32 threads of the warp must ask together.
DEVICE unsigned ballot(bool vote) { return __ballot_sync(WHOLE_WARP, vote); }

// Count this block as arrived, and wait until the count is `expected`. The blocks must all be
// running, which a cooperative launch guarantees.
DEVICE void sync_blocks(unsigned long long* arrivals, unsigned long long expected) {
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        atomicAdd(arrivals, 1ull);
        while (*static_cast<volatile unsigned long long*>(arrivals) < expected) {
        }
        __threadfence();
    }
    __syncthreads();
}

// Read what another block wrote before sync_blocks, past this multiprocessor's own cache.
template <class T> DEVICE T load_fresh(const T* address) { return __ldcg(address); }

// Atomically replace `*target` by `value`, if that is larger.
DEVICE void store_maximum(unsigned long long* target, unsigned long long value) {
    atomicMax(target, value);
}

// Change a flag from 0 to `value`. It is true for the one thread that does.
DEVICE bool claim(unsigned long long* flag, unsigned long long value) {
    return atomicCAS(flag, 0ull, value) == 0;
}
