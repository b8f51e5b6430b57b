/* The vector type and the few operations on it that Cython cannot spell.
 *
 * The build sets REAL_BYTES (4 or 8) and the instruction set. Everything else in ext/ is written
 * for a `vec` of any width, on which + - * / are ordinary arithmetic.
 */
#include <stdint.h>
#include <string.h>

#if REAL_BYTES == 4
typedef float real;
typedef int32_t lane_int;
#define FRACTION_BITS 23
#define X86(name) name##_ps
#define NEON(name) name##_f32
#else
typedef double real;
typedef int64_t lane_int;
#define FRACTION_BITS 52
#define X86(name) name##_pd
#define NEON(name) name##_f64
#endif

/* A matmul tile is 6 rows by TILE_VECTORS vectors: as many sums as the registers can hold. */
#if defined(__AVX512F__)
#include <immintrin.h>
#define VECTOR_BYTES 64
#define TILE_VECTORS 4
#define v_fma X86(_mm512_fmadd)
#define v_sqrt X86(_mm512_sqrt)
#define v_max X86(_mm512_max)
#define v_min X86(_mm512_min)
#elif defined(__AVX2__)
#include <immintrin.h>
#define VECTOR_BYTES 32
#define TILE_VECTORS 2
#define v_fma X86(_mm256_fmadd)
#define v_sqrt X86(_mm256_sqrt)
#define v_max X86(_mm256_max)
#define v_min X86(_mm256_min)
#elif defined(__SSE2__)
#include <emmintrin.h>
#define VECTOR_BYTES 16
#define TILE_VECTORS 2
#define v_fma(a, b, c) ((a) * (b) + (c))
#define v_sqrt X86(_mm_sqrt)
#define v_max X86(_mm_max)
#define v_min X86(_mm_min)
#elif defined(__aarch64__)
#include <arm_neon.h>
#define VECTOR_BYTES 16
#define TILE_VECTORS 4
#define v_fma(a, b, c) NEON(vfmaq)(c, a, b)
#define v_sqrt NEON(vsqrtq)
#define v_max(a, b) v_choose(v_less(b, a), a, b)
#define v_min(a, b) v_choose(v_less(a, b), a, b)
#else
#error "pyneuro's kernels need an x86-64 or 64-bit Arm processor"
#endif

#define LANES (VECTOR_BYTES / REAL_BYTES)
typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef lane_int ivec __attribute__((vector_size(VECTOR_BYTES)));
#define VECTOR_FUNCTION static inline __attribute__((always_inline))

/* EACH_LANE(f, x) is f(0, x), f(1, x), ..., one for each lane. */
#define LANES_2(f, i, x) f(i, x), f(i + 1, x)
#define LANES_4(f, i, x) LANES_2(f, i, x), LANES_2(f, i + 2, x)
#define LANES_8(f, i, x) LANES_4(f, i, x), LANES_4(f, i + 4, x)
#if LANES == 2
#define EACH_LANE(f, x) LANES_2(f, 0, x)
#elif LANES == 4
#define EACH_LANE(f, x) LANES_4(f, 0, x)
#elif LANES == 8
#define EACH_LANE(f, x) LANES_8(f, 0, x)
#else
#define EACH_LANE(f, x) LANES_8(f, 0, x), LANES_8(f, 8, x)
#endif
#define SAME(i, x) (x)
#define COUNTING(i, x) (i)
#define ZIPPED(i, first) ((first) + (i) / 2 + (i) % 2 * LANES)

#ifdef __clang__
#define v_zip(a, b, first) __builtin_shufflevector(a, b, EACH_LANE(ZIPPED, first))
#else
#define v_zip(a, b, first) __builtin_shuffle(a, b, (ivec){EACH_LANE(ZIPPED, first)})
#endif
#define v_zip_low(a, b) v_zip(a, b, 0)
#define v_zip_high(a, b) v_zip(a, b, LANES / 2)

#define v_lane_numbers() ((vec){EACH_LANE(COUNTING, 0)})
#define v_lane(v, i) ((v)[i])
#define v_bits(v) ((ivec)(v))
#define v_from_bits(v) ((vec)(v))
#define v_to_real(v) __builtin_convertvector(v, vec)
#define v_less(a, b) ((ivec)((a) < (b)))
#define v_less_equal(a, b) ((ivec)((a) <= (b)))
#define v_equal(a, b) ((ivec)((a) == (b)))

#define v_prefetch(address) __builtin_prefetch(address, 0, 2) /* into the second-level cache */
#define v_prefetch_once(address) __builtin_prefetch(address, 0, 0) /* displacing little */

VECTOR_FUNCTION vec v_splat(real x) { return (vec){EACH_LANE(SAME, x)}; }

VECTOR_FUNCTION vec v_choose(ivec mask, vec a, vec b) {
    return (vec)((mask & (ivec)a) | (~mask & (ivec)b));
}

VECTOR_FUNCTION ivec v_first_lanes(intptr_t n) {
    return (ivec)((ivec){EACH_LANE(COUNTING, 0)} < (lane_int)n);
}

/* Loads and stores touch only the first n lanes' memory, so one loop serves a row's ragged end.
 * The address sanitizer cannot see masked instructions, so its build goes lane by lane. */
VECTOR_FUNCTION vec v_load(const real *from, intptr_t n) {
    vec v = {0};
    if (__builtin_expect(n >= LANES, 1)) {
        memcpy(&v, from, sizeof v);
        return v;
    }
#if defined(__AVX512F__) && !SANITIZED
    return X86(_mm512_maskz_loadu)((1u << n) - 1, from);
#elif defined(__AVX2__) && !SANITIZED
    return X86(_mm256_maskload)(from, (__m256i)v_first_lanes(n));
#else
    for (int i = 0; i < LANES - 1; i++)
        if (i < n) v[i] = from[i];
    return v;
#endif
}

VECTOR_FUNCTION void v_store(real *to, vec v, intptr_t n) {
    if (__builtin_expect(n >= LANES, 1)) {
        typedef vec __attribute__((aligned(REAL_BYTES))) unaligned_vec;
        *(unaligned_vec *)to = v;
        return;
    }
#if defined(__AVX512F__) && !SANITIZED
    X86(_mm512_mask_storeu)(to, (1u << n) - 1, v);
#elif defined(__AVX2__) && !SANITIZED
    X86(_mm256_maskstore)(to, (__m256i)v_first_lanes(n), v);
#else
    for (int i = 0; i < LANES - 1; i++)
        if (i < n) to[i] = v[i];
#endif
}

/* x * 2^n, for a whole number n of at most twice the largest exponent. */
VECTOR_FUNCTION vec v_ldexp(vec x, vec n) {
#if defined(__AVX512F__)
    return X86(_mm512_scalef)(x, n);
#else
    vec shifter = v_splat((real)(3LL << (FRACTION_BITS - 1)));
    ivec whole = (ivec)(n + shifter) - (ivec)shifter, half = whole >> 1, one = (ivec)v_splat(1);
    return x * (vec)(one + (half << FRACTION_BITS)) * (vec)(one + ((whole - half) << FRACTION_BITS));
#endif
}
