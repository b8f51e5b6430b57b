// The time loop of a recurrent layer, forwards or backwards, for any cell.
//
// In each round a row's vector is multiplied by the weights, and each unit turns its sums into
// its part of the next round's vector. A Pass says what those are:
//
//     SOURCES, SUMS               the vector has SOURCES · H entries, and a unit needs SUMS sums
//     rounds()
//     weight(k, sum, unit)        what entry k of the vector counts for in that sum
//     vector(round, row)          where the vector is; null for a round that has none
//     fetch(round, row, unit)     read what the unit needs besides its sums
//     finish(…, sums, passed)     do the unit's work, store it, and give its part of the vector

#include "arrays.cuh"

constexpr int SCAN_THREADS = 512;

// A block keeps the weights of a slice of units in shared memory, and serves a group of rows.
// Only the blocks of one group wait for each other.
struct Split {
    i64 slices, units;  // units in each slice
    i64 rows, tile;     // rows in each group, taken 1, 2, 4 or 8 at a time
    i64 parts;          // the threads that share each sum
    u64* arrivals;      // a counter for each group, far enough apart not to share a cache line
};
constexpr int COUNTER_STEP = 16;

// partial[part][row][output] = this thread's part of Σ_k vectors[row][k] · weights[k][output].
template <int TILE>
DEVICE void multiply_tile(const Quad* weights, const Quad* vectors, int quads, int outputs,
                          int parts, real* partial) {
    int output = threadIdx.x % outputs, part = threadIdx.x / outputs;
    if (part >= parts) return;
    real sums[TILE] = {};
#pragma unroll 4
    for (int quad = part; quad < quads; quad += parts) {
        Quad w = weights[quad * outputs + output];
#pragma unroll
        for (int row = 0; row < TILE; row++) {
            Quad x = vectors[row * quads + quad];
#pragma unroll
            for (int k = 0; k < 4; k++) sums[row] = fma(w.at[k], x.at[k], sums[row]);
        }
    }
#pragma unroll
    for (int row = 0; row < TILE; row++)
        partial[(part * TILE + row) * outputs + output] = sums[row];
}

// So many loaders copy a vector, and fill the rest of its room with zeros. Each asks for four
// entries before it stores the first, since a store waits for its entry to arrive.
DEVICE void load_vector(const real* source, int depth, real* target, int room, int loaders) {
    for (int first = threadIdx.x & (loaders - 1); first < room; first += 4 * loaders) {
        real entries[4] = {};
#pragma unroll
        for (int j = 0; j < 4; j++)
            if (int k = first + j * loaders; source && k < depth)
                entries[j] = load_fresh(source + k);
#pragma unroll
        for (int j = 0; j < 4; j++)
            if (int k = first + j * loaders; k < room) target[k] = entries[j];
    }
}

// The whole loop in one launch, with the weights read from the GPU's memory only once.
template <class Pass> DEVICE void scan(const Pass& pass, const Split& split) {
    int width = pass.layer.width, depth = Pass::SOURCES * width, quads = pieces(depth, 4);
    int units = split.units, outputs = Pass::SUMS * units, tile = split.tile, parts = split.parts;
    int first_unit = blockIdx.x % split.slices * units;
    i64 group = blockIdx.x / split.slices;
    i64 first_row = group * split.rows,
        stop_row = minimum(first_row + split.rows, pass.layer.batch);

    Quad *weights = shared_memory<Quad>(), *vectors = weights + quads * outputs;
    real* vector_entries = reinterpret_cast<real*>(vectors);
    real* partial = vector_entries + tile * quads * 4;
#pragma unroll 4
    for (int i = threadIdx.x; i < quads * outputs; i += SCAN_THREADS) {
        int sum = i % outputs / units, unit = first_unit + i % units, first = i / outputs * 4;
        Quad w;
#pragma unroll
        for (int k = 0; k < 4; k++)
            w.at[k] = unit < width && first + k < depth ? pass.weight(first + k, sum, unit) : 0;
        weights[i] = w;
    }

    // A block that has every unit, and one tile of rows, passes its vectors on in shared memory.
    bool alone = split.slices == 1 && split.rows <= tile;
    int own_row = threadIdx.x / units, in_slice = threadIdx.x % units, unit = first_unit + in_slice;
    int loaders = SCAN_THREADS / tile, loaded_row = threadIdx.x / loaders;
    for (i64 round = 0; round < pass.rounds(); round++) {
        bool has_vector = pass.vector(round, first_row) != nullptr;
        int added_parts = has_vector ? parts : 0;  // one plain bound lets the loop's reads overlap
        for (i64 start = first_row; start < stop_row; start += tile) {
            i64 row = start + own_row;
            bool works = own_row < tile && row < stop_row && unit < width;
            typename Pass::Fetched fetched = {};
            if (works) fetched = pass.fetch(round, row, unit);  // it arrives during the product

            if (round == 0 || !alone) {
                bool exists = has_vector && start + loaded_row < stop_row;
                load_vector(exists ? pass.vector(round, start + loaded_row) : nullptr, depth,
                            vector_entries + loaded_row * quads * 4, quads * 4, loaders);
            }
            sync_block();
            if (tile == 1) multiply_tile<1>(weights, vectors, quads, outputs, parts, partial);
            if (tile == 2) multiply_tile<2>(weights, vectors, quads, outputs, parts, partial);
            if (tile == 4) multiply_tile<4>(weights, vectors, quads, outputs, parts, partial);
            if (tile == 8) multiply_tile<8>(weights, vectors, quads, outputs, parts, partial);
            sync_block();
            if (!works) continue;

            real sums[Pass::SUMS] = {}, passed[Pass::SOURCES] = {};
#pragma unroll 4
            for (int part = 0; part < added_parts; part++)
#pragma unroll
                for (int sum = 0; sum < Pass::SUMS; sum++)
                    sums[sum] +=
                        partial[(part * tile + own_row) * outputs + sum * units + in_slice];
            pass.finish(round, row, unit, fetched, sums, passed);
#pragma unroll
            for (int source = 0; source < Pass::SOURCES; source++)
                if (alone)
                    vector_entries[own_row * quads * 4 + source * width + unit] = passed[source];
        }
        if (split.slices > 1)
            sync_blocks(split.arrivals + group * COUNTER_STEP, (round + 1) * split.slices);
        else if (!alone) sync_block();
    }
}

// One round, after cuBLAS has worked out the sums: for weights or batches too large for the above.
template <class Pass>
DEVICE void scan_round(const Pass& pass, i64 round, Rows<const real> products) {
    i64 width = pass.layer.width, row = thread_number() / width, unit = thread_number() % width;
    if (row >= pass.layer.batch) return;
    real sums[Pass::SUMS] = {}, passed[Pass::SOURCES];
#pragma unroll
    for (int sum = 0; sum < Pass::SUMS; sum++)
        if (pass.vector(round, row)) sums[sum] = products[row][sum * width + unit];
    pass.finish(round, row, unit, pass.fetch(round, row, unit), sums, passed);
}
