# The most that the processor can do: multiply-adds that wait for nothing, and a plain read.

from cython.parallel cimport prange

from simd cimport *

cdef enum:
    CHAINS = 12  # more than the multiply-add units times their latency


cdef real spin(Py_ssize_t rounds, real seed) noexcept nogil:
    cdef vec sums[CHAINS]
    cdef vec factor = splat(seed), total = splat(0)
    cdef Py_ssize_t _
    cdef int i
    for i in range(CHAINS):
        sums[i] = splat(seed + i)
    for _ in range(rounds):
        for i in range(CHAINS):
            sums[i] = fma(sums[i], factor, factor)
    for i in range(CHAINS):
        total += sums[i]
    return lane(total, 0)


def multiply_add(Py_ssize_t rounds, int threads, real seed):
    """Gives the operations done, and a result that keeps the compiler from skipping them."""
    cdef real total = 0
    cdef int _
    for _ in prange(threads, num_threads=threads, nogil=True):
        total += spin(rounds, seed)
    return 2 * LANES * CHAINS * rounds * threads, total


cdef real add_up(const real* values, Py_ssize_t n) noexcept nogil:
    """Four streams at once, which the prefetchers serve faster than one."""
    cdef vec total = splat(0)
    cdef Py_ssize_t i, quarter = n // 4
    for i from 0 <= i < quarter by LANES:
        total += (load(values + i, LANES) + load(values + quarter + i, LANES)) + (
            load(values + 2 * quarter + i, LANES) + load(values + 3 * quarter + i, LANES)
        )
    return lane(total, 0)


def read(size_t address, Py_ssize_t size, int threads):
    """Gives the bytes read, and a result likewise."""
    cdef Py_ssize_t share = size // REAL_BYTES // threads // 256 * 256
    cdef real total = 0
    cdef int thread
    for thread in prange(threads, num_threads=threads, nogil=True):
        total += add_up(<const real*>address + thread * share, share)
    return share * threads * REAL_BYTES, total
