// The embedding table, as in backends/python/embedding.py.
//
// In the backward pass each row of a small table looks for its own token among the ids, 32 at a
// glance. That is one launch, with no atomics. A large table goes through the sorted scatter.

#include "faults.cuh"

DEVICE void embedding(i64 n, i64 tokens, i64 width, Rows<const real> table, Vector<const i64> ids,
                      Rows<real> out, Fault* fault) {
    i64 i = thread_number() / WARP;
    if (i >= n) return;
    i64 token = ids[i];
    bool known = fault->in_range(BAD_TOKEN, token, tokens);
#pragma unroll 4
    for (i64 column = threadIdx.x % WARP; column < width; column += WARP)
        out[i][column] = known ? table[token][column] : 0;
}

constexpr int SEARCHERS = 512;

// A block has one token and 32 columns. Its warps share out the ids.
DEVICE void embedding_backward(i64 n, i64 tokens, i64 width, Vector<const i64> ids, i64 padding,
                               Rows<const real> grad, Rows<real> out, Fault* fault) {
    int lane = threadIdx.x % WARP;
    i64 token = blockIdx.x % tokens, column = blockIdx.x / tokens * WARP + lane;
    wide total = 0;
    for (i64 start = threadIdx.x - lane; start < n; start += SEARCHERS) {
        i64 i = start + lane;
        bool is_mine = i < n && fault->in_range(BAD_TOKEN, ids[i], tokens) && ids[i] == token;
        for (unsigned found = ballot(is_mine); found; found &= found - 1)
            if (column < width) total += grad[start + __ffs(found) - 1][column];
    }

    wide* totals = shared_memory<wide>();
    totals[threadIdx.x] = total;
    sync_block();
    if (threadIdx.x >= WARP || column >= width) return;
    for (int other = lane + WARP; other < SEARCHERS; other += WARP) total += totals[other];
    out[token][column] = token == padding ? 0 : total;
}

EXPORT(embedding, THREADS)
EXPORT(embedding_backward, SEARCHERS)
