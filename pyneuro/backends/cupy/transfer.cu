// Many small moves in one launch: what a replay needs before and after its graph.
//
// A number from the host travels among the launch's arguments, which are copied as the launch is
// made. So the host need not wait, and cannot overwrite a number that the GPU has yet to read.

#include "arrays.cuh"

constexpr int MOST_MOVES = 24;

struct Move {
    char* target;
    const char* source;  // or null, if `amount` is itself the 8 bytes to store
    i64 amount;          // in bytes
};

struct Moves {
    i64 count;
    Move list[MOST_MOVES];
};

template <class Unit> DEVICE void copy_units(Move move, i64 thread, i64 threads) {
    for (i64 i = thread; i < move.amount / i64(sizeof(Unit)); i += threads)
        reinterpret_cast<Unit*>(move.target)[i] = reinterpret_cast<const Unit*>(move.source)[i];
}

// The moves take turns at the blocks.
DEVICE void transfer(const Moves& moves) {
    Move move = moves.list[blockIdx.x % moves.count];
    i64 thread = blockIdx.x / moves.count * THREADS + threadIdx.x;
    i64 threads = gridDim.x / moves.count * THREADS;
    u64 low_bits =
        reinterpret_cast<u64>(move.target) | reinterpret_cast<u64>(move.source) | move.amount;
    if (!move.source) {
        if (thread == 0) *reinterpret_cast<i64*>(move.target) = move.amount;
    } else if (low_bits % sizeof(Quad) == 0) {
        copy_units<Quad>(move, thread, threads);
    } else if (low_bits % sizeof(int) == 0) {
        copy_units<int>(move, thread, threads);
    } else {
        copy_units<char>(move, thread, threads);
    }
}

EXPORT(transfer, THREADS)
