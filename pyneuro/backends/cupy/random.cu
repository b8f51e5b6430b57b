// Random numbers and dropout, as in backends/python/random.py. One thread makes one number.

#include "random.cuh"

template <int DIGITS> DEVICE real fraction(u64 bits) {
    return real(bits >> (64 - DIGITS)) / real(1ull << DIGITS);
}

DEVICE void uniform(i64 n, const u64* key, real* out) {
    i64 i = thread_number();
    if (i < n) out[i] = fraction<sizeof(real) == 4 ? 24 : 53>(random_bits(*key, i));
}

DEVICE void normal(i64 n, const u64* key, real* out) {
    i64 i = thread_number();
    if (i >= n) return;
    u64 bits = random_bits(*key, i);
    real u = fraction<24>(bits), v = fraction<24>(bits << 24);
    out[i] = sqrt(-2 * log(1 - u)) * cospi(2 * v);
}

DEVICE void integers(i64 n, const u64* key, u64 low, u64 span, i64* out) {
    i64 i = thread_number();
    if (i < n) out[i] = low + random_bits(*key, i) % span;
}

DEVICE void dropout(i64 n, const real* x, Dropout settings, real* out) {
    i64 i = thread_number();
    if (i < n) out[i] = x[i] * Factors(settings)[i];
}

EXPORT(uniform, THREADS)
EXPORT(normal, THREADS)
EXPORT(integers, THREADS)
EXPORT(dropout, THREADS)
