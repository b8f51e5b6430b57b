// The tiles that attention works on.
//
// A block owns OWN rows of one matrix, and meets those of another TILE at a time. Each thread keeps
// a patch of ROWS × COLUMNS results in registers. Two products fill a patch, `dot_products` and
// `add_weighted`: tile_products.cuh has them at full precision, and tile_products_bfloat16.cuh on
// tensor cores, whose instructions dictate the second layout below.

#include "arrays.cuh"

constexpr int TILE_THREADS = 128, TILE = 64;
constexpr int LANES = BFLOAT16 ? 4 : 16;  // the threads that share a row
constexpr int BANDS = TILE_THREADS / LANES, OWN = BANDS * ROWS, COLUMNS = TILE / LANES;

DEVICE int lane() { return threadIdx.x % LANES; }
DEVICE int patch_row(int i) { return threadIdx.x / LANES + BANDS * i; }
DEVICE int patch_column(int j) {
    return BFLOAT16 ? j / 2 * 8 + 2 * lane() + j % 2 : lane() + LANES * j;
}
DEVICE int total_column(int j) { return BFLOAT16 ? patch_column(j) : COLUMNS * lane() + j; }

struct Patch {
    real at[ROWS][COLUMNS] = {};
};

template <class Action> DEVICE void each_entry(Action action) {
#pragma unroll
    for (int i = 0; i < ROWS; i++)
#pragma unroll
        for (int j = 0; j < COLUMNS; j++) action(i, j);
}

// The part of a matrix from some row and column on. Beyond its edges it reads as 0.
template <class T> struct Corner {
    Rows<T> rows;
    i64 height, width;

    DEVICE Corner from(i64 row, i64 column) const {
        return {{rows[row] + column, rows.step}, height - row, width - column};
    }
};
using Source = Corner<const real>;

// Whether every row can be loaded four elements at a time.
DEVICE bool has_quads(Source source) {
    return starts_quad(source.rows[0]) && starts_quad(source.rows[1]) && source.width % 4 == 0;
}

DEVICE void store_totals(Corner<real> out, const Patch& totals) {
    each_entry([&](int i, int j) {
        int row = patch_row(i), column = total_column(j);
        if (row < out.height && column < out.width) out.rows[row][column] = totals.at[i][j];
    });
}

// Combine a value from each of the threads that share a row.
template <class Combine> DEVICE real across_lanes(real value, Combine both) {
#pragma unroll
    for (int distance = LANES / 2; distance; distance /= 2)
        value = both(value, shuffle(value, distance));
    return value;
}
