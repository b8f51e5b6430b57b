// Reductions along the middle axis of (outer, n, inner), as in backends/python/reductions.py.
//
// A line is cut into bands by its length alone, each band is shared among some of a block's
// threads, and their results meet in a fixed order. Sums of float32 are kept in float64.

#include "dtypes.cuh"

enum Reduction { SUM, PROD, MAX, MIN };

struct Result {
    wide value;
    i64 position;  // of an extreme
};

template <Reduction OP> DEVICE Result nothing() {
    if (OP == SUM || OP == PROD) return {OP == PROD, 0};
    if constexpr (IS_FLOAT<wide>) return {wide(OP == MAX ? -infinity() : infinity()), LARGEST};
    else return {wide(OP == MAX ? SMALLEST : LARGEST), LARGEST};
}

// Among extremes NaN wins, and then the earlier position.
template <Reduction OP> DEVICE Result combine(Result a, Result b) {
    if (OP == SUM) return {add(a.value, b.value), 0};
    if (OP == PROD) return {multiply(a.value, b.value), 0};
    bool tied = a.value == b.value || (is_nan(a.value) && is_nan(b.value));
    bool beats = is_nan(a.value) || (OP == MAX ? a.value > b.value : a.value < b.value);
    return (tied ? a.position < b.position : beats) ? a : b;
}

template <class T> struct Lines {
    T* data;
    i64 outer_step, step, inner_step;

    DEVICE Vector<T> line(i64 outer, i64 inner) const {
        return {data + outer * outer_step + inner * inner_step, step};
    }
};

struct Job {
    i64 lines, inner, n, bands, band_length;
    i64 sharers;   // the threads that share a band: a power of 2
    i64 distance;  // between them in the block, so that neighbours read neighbouring entries
    Lines<const real> x;
    Lines<const i64> positions_in;  // if x holds the extremes that an earlier launch found
    Lines<char> values;             // (outer, bands, inner), with steps in bytes; or absent
    i64 values_type;
    Lines<i64> positions;  // likewise, with steps in entries
};

template <Reduction OP> DEVICE void reduce_band(const Job& job) {
    int sharers = job.sharers, distance = job.distance;
    int part = threadIdx.x / distance % sharers;
    int line_in_block = distance == 1 ? threadIdx.x / sharers : threadIdx.x % distance;
    i64 line = blockIdx.x / job.bands * (THREADS / sharers) + line_in_block;
    i64 outer = line / job.inner, inner = line % job.inner, band = blockIdx.x % job.bands;

    Result result = nothing<OP>();
    Vector<const real> x = job.x.line(outer, inner);
    i64 stop = line < job.lines ? minimum(job.n, (band + 1) * job.band_length) : 0;
#pragma unroll 8
    for (i64 i = band * job.band_length + part; i < stop; i += sharers)
        result = combine<OP>(result, {x[i], i});

    Result* results = shared_memory<Result>();
    for (int half = sharers / 2; half; half /= 2) {
        if (part >= half && part < 2 * half) results[threadIdx.x] = result;
        sync_block();
        if (part < half) result = combine<OP>(result, results[threadIdx.x + half * distance]);
    }
    if (part != 0 || line >= job.lines) return;
    if (job.positions_in.data)
        result.position = job.positions_in.line(outer, inner)[result.position];
    if (job.values.data) store(job.values_type, &job.values.line(outer, inner)[band], result.value);
    if (job.positions.data) job.positions.line(outer, inner)[band] = result.position;
}

DEVICE void reduce(i64 op, const Job& job) {
    if (op == SUM) reduce_band<SUM>(job);
    if (op == PROD) reduce_band<PROD>(job);
    if (op == MAX) reduce_band<MAX>(job);
    if (op == MIN) reduce_band<MIN>(job);
}

EXPORT(reduce, THREADS)
