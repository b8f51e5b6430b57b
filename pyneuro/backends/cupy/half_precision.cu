// Rounds the factors of a float32 product to 16 bits, for cuBLAS to multiply on tensor cores.
//
// bfloat16 has float32's range. float16 does not: gradients would underflow to 0. So a float16
// factor is scaled by a power of 2 that takes its largest element to [2¹⁴, 2¹⁵), and the product
// is scaled back.

#include "walk.cuh"
#include "tensor_cores.cuh"

constexpr int OCTET = 8;  // the elements that a thread converts: 16 bytes of the result

struct Matrices {
    i64 count, rows, columns;
    Sequence<const float> x;

    // Load this thread's elements, padding each row with zeros. False if the thread has none.
    DEVICE bool load_octet(float (&values)[OCTET]) const {
        i64 octets = pieces(columns, OCTET), row = thread_number() / octets;
        i64 column = (thread_number() - row * octets) * OCTET;
        if (row >= count * rows) return false;
        const float* source = (count == 1 ? x[0][row] : x[row / rows][row % rows]) + column;
        if (column + OCTET <= columns && starts_quad(source)) {
            const Quad* quads = reinterpret_cast<const Quad*>(source);
            Quad low = quads[0], high = quads[1];
#pragma unroll
            for (int j = 0; j < 4; j++) values[j] = low.at[j], values[4 + j] = high.at[j];
        } else {
#pragma unroll
            for (int j = 0; j < OCTET; j++) values[j] = column + j < columns ? source[j] : 0;
        }
        return true;
    }
};

struct alignas(16) Octet {
    unsigned pairs[OCTET / 2];
};

#if !BFLOAT16

// Raise `max_exponent` to the largest biased exponent among the finite elements.
DEVICE void find_max_exponent(const Matrices& matrices, u64* max_exponent) {
    float values[OCTET] = {};
    matrices.load_octet(values);
    int exponent = 0;
#pragma unroll
    for (int j = 0; j < OCTET; j++)
        if (int own = same_bits<int>(values[j]) >> 23 & 255; own < 255)
            exponent = maximum(exponent, own);
    for (int distance = WARP / 2; distance; distance /= 2)
        exponent = maximum(exponent, shuffle(exponent, distance));
    if (threadIdx.x % WARP == 0 && exponent > load_fresh(max_exponent))
        store_maximum(max_exponent, exponent);
}

// The factor is multiplied by 2 to this power.
DEVICE int get_shift(const u64* max_exponent) { return 14 - (int(*max_exponent) - 127); }

DEVICE void unscale(const Walk<2>& walk, const u64* a_exponent, const u64* b_exponent) {
    int shift = get_shift(a_exponent) + get_shift(b_exponent);
    map<1>(walk, [=](float* x) { x[1] = ldexp(x[0], -shift); });
}

EXPORT(find_max_exponent, THREADS)
EXPORT(unscale, THREADS)

#endif

DEVICE void round_to_half(const Matrices& matrices, const u64* max_exponent, Octet* out) {
    float values[OCTET];
    if (!matrices.load_octet(values)) return;
    Octet rounded;
#pragma unroll
    for (int j = 0; j < OCTET; j += 2) {
#if !BFLOAT16
        int shift = get_shift(max_exponent);
        rounded.pairs[j / 2] = pack_float16(ldexp(values[j], shift), ldexp(values[j + 1], shift));
#else
        rounded.pairs[j / 2] = pack_bfloat16(values[j], values[j + 1]);
#endif
    }
    out[thread_number()] = rounded;
}

EXPORT(round_to_half, THREADS)
