// The two products of tile.cuh on tensor cores, with bfloat16 factors and float32 sums.
//
// A warp's 16 rows of a patch are eight results of `multiply_matrices`, side by side. Those have
// the layout of its first factor too, so the weights of `add_weighted` never leave the registers.

#include "tile.cuh"
#include "tensor_cores.cuh"

// A row of a tile, padded so that eight rows span all the banks of shared memory.
struct alignas(16) TileRow {
    unsigned pairs[TILE / 2 + 4];
};

DEVICE TileRow* own_tile() { return shared_memory<TileRow>(); }
DEVICE TileRow* other_tile() { return own_tile() + OWN; }

DEVICE void load_tile(TileRow* tile, Source source) {
    constexpr int ROW_QUADS = TILE / 4, STEP = TILE_THREADS / ROW_QUADS;
    int first_row = threadIdx.x / ROW_QUADS, column = threadIdx.x % ROW_QUADS * 4;
    if (has_quads(source)) {
        Quad quads[TILE / STEP] = {};  // all loads are issued before the first is needed
#pragma unroll
        for (int i = 0; i < TILE / STEP; i++)
            if (int row = first_row + STEP * i; row < source.height && column < source.width)
                quads[i] = *reinterpret_cast<const Quad*>(source.rows[row] + column);
#pragma unroll
        for (int i = 0; i < TILE / STEP; i++) {
            const float* x = quads[i].at;
            *reinterpret_cast<u64*>(tile[first_row + STEP * i].pairs + column / 2) =
                pack_bfloat16(x[0], x[1]) | u64(pack_bfloat16(x[2], x[3])) << 32;
        }
    } else {
#pragma unroll 1
        for (int i = threadIdx.x; i < TILE * TILE / 2; i += TILE_THREADS) {
            int row = i / (TILE / 2), pair = i % (TILE / 2);
            auto load = [&](int column) {
                return row < source.height && column < source.width ? source.rows[row][column] : 0;
            };
            tile[row].pairs[pair] = pack_bfloat16(load(2 * pair), load(2 * pair + 1));
        }
    }
}

// patch += a Bᵀ, where B is columns [k, k + 16) of the other tile, or of its transpose.
template <bool TRANSPOSED> DEVICE void multiply_slice(Patch& patch, const unsigned (&a)[4], int k) {
    int row = threadIdx.x % 8, depth = k + (threadIdx.x & 8), half = threadIdx.x / 2 & 8;
#pragma unroll
    for (int j = 0; j < COLUMNS; j += 4) {
        int column = 4 * j + half;
        unsigned b[4];
        load_matrices<TRANSPOSED>(b, TRANSPOSED ? other_tile()[depth + row].pairs + column / 2
                                                : other_tile()[column + row].pairs + depth / 2);
        multiply_matrices(a, b, &patch.at[0][j], &patch.at[1][j]);
        multiply_matrices(a, b + 2, &patch.at[0][j + 2], &patch.at[1][j + 2]);
    }
}

DEVICE Patch dot_products(Source own, Source other) {
    Patch products;
    int own_row = threadIdx.x / WARP * 8 + threadIdx.x % 8 + (threadIdx.x & 8 ? BANDS : 0);
#pragma unroll 1
    for (i64 start = 0; start < own.width; start += TILE) {
        sync_block();
        load_tile(own_tile(), own.from(0, start));
        load_tile(other_tile(), other.from(0, start));
        sync_block();
#pragma unroll
        for (int k = 0; k < TILE; k += 16) {
            unsigned a[4];
            load_matrices<false>(a, own_tile()[own_row].pairs + (k + (threadIdx.x / 2 & 8)) / 2);
            multiply_slice<false>(products, a, k);
        }
    }
    return products;
}

DEVICE void add_weighted(Patch& totals, const Patch& weights, Source other) {
    sync_block();
    load_tile(other_tile(), other);
    sync_block();
#pragma unroll
    for (int k = 0; k < TILE; k += 16) {
        unsigned a[4];
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const float* pair = &weights.at[i % 2][k / 4 + i / 2 * 2];
            a[i] = pack_bfloat16(pair[0], pair[1]);
        }
        multiply_slice<true>(totals, a, k);
    }
}
