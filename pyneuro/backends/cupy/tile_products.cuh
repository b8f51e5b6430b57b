// The two products of tile.cuh, in float32 or float64.
//
// Both tiles pass through shared memory, and each number that a thread reads from there is used
// for a whole row or column of its patch.

#include "tile.cuh"

DEVICE Quad* own_tile() { return shared_memory<Quad>(); }
DEVICE Quad* other_tile() { return own_tile() + OWN * LANES; }

// Each of eight rows keeps its quads in another order, so that a column spans all memory banks.
// Padding would do that too, but then a T4 could not hold two blocks on a multiprocessor.
DEVICE Quad& quad_at(Quad* tile, int row, int quad) {
    return tile[row * LANES + (quad ^ (row & 7))];
}
DEVICE real& entry(Quad* tile, int row, int column) {
    return quad_at(tile, row, column / 4).at[column % 4];
}

template <int HEIGHT> DEVICE void load_tile(Quad* tile, Source source) {
    if (has_quads(source)) {
        Quad quads[HEIGHT / BANDS];  // all are asked for before the first is needed
#pragma unroll
        for (int i = 0; i < HEIGHT / BANDS; i++) {
            quads[i] = {};
            if (patch_row(i) < source.height && 4 * lane() < source.width)
                quads[i] = reinterpret_cast<const Quad*>(source.rows[patch_row(i)])[lane()];
        }
#pragma unroll
        for (int i = 0; i < HEIGHT / BANDS; i++) quad_at(tile, patch_row(i), lane()) = quads[i];
    } else {
#pragma unroll 4
        for (int i = threadIdx.x; i < HEIGHT * TILE; i += TILE_THREADS) {
            int row = i / TILE, column = i % TILE;
            entry(tile, row, column) =
                row < source.height && column < source.width ? source.rows[row][column] : 0;
        }
    }
}

// The dot products of the own rows with 64 other rows. Entry (i, j) is at patch_row(i),
// patch_column(j).
DEVICE Patch dot_products(Source own, Source other) {
    Patch products;
#pragma unroll 1
    for (i64 start = 0; start < own.width; start += TILE) {
        sync_block();
        load_tile<OWN>(own_tile(), own.from(0, start));
        load_tile<TILE>(other_tile(), other.from(0, start));
        sync_block();
        int quads = pieces(minimum<i64>(TILE, own.width - start), 4);
#pragma unroll 1
        for (int quad = 0; quad < quads; quad++) {
            Quad b[4];
#pragma unroll
            for (int j = 0; j < 4; j++) b[j] = quad_at(other_tile(), patch_column(j), quad);
#pragma unroll
            for (int i = 0; i < ROWS; i++) {
                Quad a = quad_at(own_tile(), patch_row(i), quad);
#pragma unroll
                for (int k = 0; k < 4; k++)
#pragma unroll
                    for (int j = 0; j < 4; j++)
                        products.at[i][j] = fma(a.at[k], b[j].at[k], products.at[i][j]);
            }
        }
    }
    return products;
}

// Add 64 other rows to each own row of `totals`, by weights laid out as dot_products leaves them.
// Entry (i, j) of the totals is at patch_row(i), total_column(j).
DEVICE void add_weighted(Patch& totals, const Patch& weights, Source other) {
    sync_block();
    each_entry(
        [&](int i, int j) { entry(own_tile(), patch_row(i), patch_column(j)) = weights.at[i][j]; });
    load_tile<TILE>(other_tile(), other);
    sync_block();
    int quads = pieces(minimum<i64>(TILE, other.height), 4);
#pragma unroll 1
    for (int quad = 0; quad < quads; quad++) {
        Quad b[4];
#pragma unroll
        for (int k = 0; k < 4; k++) b[k] = quad_at(other_tile(), 4 * quad + k, lane());
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            Quad a = quad_at(own_tile(), patch_row(i), quad);
#pragma unroll
            for (int k = 0; k < 4; k++)
#pragma unroll
                for (int j = 0; j < 4; j++)
                    totals.at[i][j] = fma(a.at[k], b[k].at[j], totals.at[i][j]);
        }
    }
}
