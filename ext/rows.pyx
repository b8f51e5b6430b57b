# Loops over n contiguous entries, a vector at a time, which many kernels share.

cdef enum:
    SHORT_SUM = 64 * LANES  # a long row is summed in parts of this size, which keeps its digits


cdef inline void fill(real* target, real value, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        store(target + i, splat(value), n - i)


cdef inline void copy_row(const real* source, real* target, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        store(target + i, load(source + i, n - i), n - i)


cdef inline void add_row(const real* source, real* target, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        store(target + i, load(target + i, n - i) + load(source + i, n - i), n - i)


cdef inline void multiply_row(const real* a, const real* b, real* out, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        store(out + i, load(a + i, n - i) * load(b + i, n - i), n - i)


cdef inline void scale_and_shift(
    const real* x, vec scale, vec shift, real* out, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        store(out + i, fma(load(x + i, n - i), scale, shift), n - i)


cdef inline vec dot(const real* a, const real* b, Py_ssize_t n) noexcept nogil:
    """Σ a·b, in every lane."""
    cdef vec part, total = splat(0)
    cdef Py_ssize_t i, first
    for first from 0 <= first < n by SHORT_SUM:
        part = splat(0)
        for i from first <= i < min(n, first + SHORT_SUM) by LANES:
            part = fma(load(a + i, n - i), load(b + i, n - i), part)
        total += part
    return lane_sum(total)
