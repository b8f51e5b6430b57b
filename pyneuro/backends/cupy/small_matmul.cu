// A float32 GEMM for small products, as in backends/python/matmul.py and linear.py.
//
// Such a product is bound by latency. So the tiles are small, to occupy every multiprocessor; a
// block's threads split the inner dimension, in groups whose partial sums meet in shared memory;
// and the linear layer's bias, residual and activation are an epilogue of the same launch.

#include "activations.cuh"

// A block computes SIZE × SIZE results, and a thread 4 × 4 partial sums.
constexpr int SIDE = SIZE / 4, GROUPS = THREADS / (SIDE * SIDE);
constexpr int LOADS = 4, DEPTH = 4 * LOADS * THREADS / SIZE;  // a chunk of the inner dimension
constexpr int TILE_QUADS = LOADS * THREADS + SIZE;            // with padding

// A, or Bᵀ: each row holds the inner dimension.
struct Factor {
    Matrix<const real> x;
    i64 rows;
};

struct Epilogue {
    const real* bias;
    Rows<const real> residual;
    i64 kind;
    Rows<real> activated;    // if present, gets f(out)
    Rows<const real> saved;  // if present, out is carried back through f
};

// A chunk of a factor in shared memory. A quad runs along the axis that is dense in global memory:
// the inner dimension if ROW_MAJOR, and otherwise the rows.
template <bool ROW_MAJOR> struct Chunk {
    static constexpr int LINE = ROW_MAJOR ? DEPTH / 4 : SIDE;  // quads along the dense axis
    static constexpr int STEP = LINE + ROW_MAJOR;  // the padding avoids bank conflicts
    Quad* tile;
    Quad fetched[LOADS];

    // Start this thread's loads from global memory. Elements beyond the edges are 0.
    DEVICE void fetch(const Factor& factor, i64 first_row, i64 first_k, i64 depth) {
        const Matrix<const real>& x = factor.x;
        i64 dense_step = ROW_MAJOR ? x.column_step : x.row_step;
        i64 line_step = ROW_MAJOR ? x.row_step : x.column_step;
        int rows = factor.rows - first_row, ks = depth - first_k;
        int line = threadIdx.x / LINE, offset = threadIdx.x % LINE * 4;
        int lines = ROW_MAJOR ? rows : ks, count = (ROW_MAJOR ? ks : rows) - offset;
        const real* source = &x[first_row][first_k] + line * line_step + offset * dense_step;
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            fetched[i] = {};
            if (line < lines && count >= 4 && dense_step == 1 && starts_quad(source)) {
                fetched[i] = *reinterpret_cast<const Quad*>(source);
            } else if (line < lines) {
#pragma unroll
                for (int j = 0; j < 4; j++)
                    if (j < count) fetched[i].at[j] = source[j * dense_step];
            }
            line += THREADS / LINE;
            source += THREADS / LINE * line_step;
        }
    }

    DEVICE void store() const {
#pragma unroll
        for (int i = 0; i < LOADS; i++)
            tile[(threadIdx.x + i * THREADS) / LINE * STEP + threadIdx.x % LINE] = fetched[i];
    }

    // The i-th of the four rows of the thread at `position` along this side of its group.
    DEVICE static int get_row(int position, int i) {
        return ROW_MAJOR ? position + SIDE * i : 4 * position + i;
    }

    // values[i][k] = the element in row i of the thread, at 4 · quad + k.
    DEVICE void read(int position, int quad, real (&values)[4][4]) const {
#pragma unroll
        for (int u = 0; u < 4; u++) {
            Quad x = tile[ROW_MAJOR ? get_row(position, u) * STEP + quad
                                    : (4 * quad + u) * STEP + position];
#pragma unroll
            for (int v = 0; v < 4; v++) (ROW_MAJOR ? values[u][v] : values[v][u]) = x.at[v];
        }
    }
};

// partial[group][row][column] = that group's part of each sum of the block's tile.
template <bool A_ROW_MAJOR, bool B_ROW_MAJOR>
DEVICE void multiply_tile(const Factor& a, const Factor& b, i64 depth, i64 top, i64 left) {
    Chunk<A_ROW_MAJOR> a_chunk = {shared_memory<Quad>()};
    Chunk<B_ROW_MAJOR> b_chunk = {shared_memory<Quad>() + TILE_QUADS};
    int x = threadIdx.x % SIDE, y = threadIdx.x / SIDE % SIDE, group = threadIdx.x / (SIDE * SIDE);
    real sums[4][4] = {};

    // Each chunk's loads are in flight while the previous chunk is multiplied.
#pragma unroll 1
    for (int start = -DEPTH; start < depth; start += DEPTH) {
        if (start >= 0) {
            a_chunk.store();
            b_chunk.store();
            sync_block();
        }
        if (start + DEPTH < depth) {
            a_chunk.fetch(a, top, start + DEPTH, depth);
            b_chunk.fetch(b, left, start + DEPTH, depth);
        }
        if (start < 0) continue;
        int quads = minimum<int>(DEPTH, depth - start + 3) / 4;
#pragma unroll 2
        for (int quad = group; quad < quads; quad += GROUPS) {
            real u[4][4], v[4][4];
            a_chunk.read(y, quad, u);
            b_chunk.read(x, quad, v);
#pragma unroll
            for (int k = 0; k < 4; k++)
#pragma unroll
                for (int i = 0; i < 16; i++)
                    sums[i / 4][i % 4] = fma(u[i / 4][k], v[i % 4][k], sums[i / 4][i % 4]);
        }
        sync_block();
    }

    real* partial = shared_memory<real>() + group * SIZE * SIZE;
#pragma unroll
    for (int i = 0; i < 16; i++)
        partial[a_chunk.get_row(y, i / 4) * SIZE + b_chunk.get_row(x, i % 4)] = sums[i / 4][i % 4];
    sync_block();
}

DEVICE void small_matmul(const Factor& a, const Factor& b, i64 depth, Rows<real> out,
                         const Epilogue& epilogue) {
    unsigned tiles_across = pieces(b.rows, SIZE);
    i64 top = blockIdx.x / tiles_across * SIZE, left = blockIdx.x % tiles_across * SIZE;

    // The epilogue's operands arrive during the product. −0 leaves every sum's bits alone.
    constexpr int RESULTS = SIZE * SIZE / THREADS, ROW_STEP = THREADS / SIZE;
    i64 first_row = top + threadIdx.x / SIZE, column = left + threadIdx.x % SIZE;
    auto exists = [&](int i) { return first_row + i * ROW_STEP < a.rows && column < b.rows; };
    Rows<const real> operand = epilogue.saved.data ? epilogue.saved : epilogue.residual;
    real bias = epilogue.bias && exists(0) ? epilogue.bias[column] : real(-0.0), operands[RESULTS];
#pragma unroll
    for (int i = 0; i < RESULTS; i++)
        operands[i] =
            operand.data && exists(i) ? operand[first_row + i * ROW_STEP][column] : real(-0.0);

    bool a_row_major = a.x.column_step == 1, b_row_major = b.x.column_step == 1;
    if (a_row_major && b_row_major) multiply_tile<true, true>(a, b, depth, top, left);
    else if (a_row_major) multiply_tile<true, false>(a, b, depth, top, left);
    else if (b_row_major) multiply_tile<false, true>(a, b, depth, top, left);
    else multiply_tile<false, false>(a, b, depth, top, left);

#pragma unroll
    for (int i = 0; i < RESULTS; i++) {
        if (!exists(i)) return;
        i64 row = first_row + i * ROW_STEP;
        real sum = 0;
#pragma unroll
        for (int group = 0; group < GROUPS; group++)
            sum += shared_memory<real>()[group * SIZE * SIZE + i * THREADS + threadIdx.x];
        sum = epilogue.saved.data ? activate_backward(epilogue.kind, operands[i], sum)
                                  : (sum + bias) + operands[i];
        out[row][column] = sum;
        if (epilogue.activated.data) epilogue.activated[row][column] = activate(epilogue.kind, sum);
    }
}

EXPORT(small_matmul, THREADS, 2)
