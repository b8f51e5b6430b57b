# machine.h as Cython sees it, and a clock.

from libc.stdint cimport uint64_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec


cdef extern from "machine.h" nogil:
    enum:
        HAS_OPENMP
        FLUSH_RESULTS  # subnormal results become 0
        FLUSH_INPUTS  # subnormal inputs count as 0

    bint has_avx2()
    bint has_avx512()
    uint64_t get_float_mode()
    void set_float_mode(uint64_t mode)


cdef inline double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec
