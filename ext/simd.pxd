# simd.h as Cython sees it. Cython has no vector types, so it is told that they are scalars; the C
# compiler knows better. Calling `vec` the widest float makes `vec * real` a `vec`.

cdef extern from "simd.h" nogil:
    ctypedef double real
    ctypedef long double vec
    ctypedef long long ivec  # a vec's bits, or a comparison's result: all ones where it holds

    enum:
        LANES
        REAL_BYTES
        FRACTION_BITS
        TILE_VECTORS

    vec splat "v_splat"(real x)
    vec load "v_load"(const real* source, Py_ssize_t n)  # lanes from n on are 0
    void store "v_store"(real* target, vec v, Py_ssize_t n)
    real lane "v_lane"(vec v, int i)
    vec lane_numbers "v_lane_numbers"()
    ivec first_lanes "v_first_lanes"(Py_ssize_t n)

    vec fma "v_fma"(vec a, vec b, vec c)  # a·b + c
    vec sqrt "v_sqrt"(vec x)
    vec ldexp "v_ldexp"(vec x, vec n)
    vec larger "v_max"(vec a, vec b)  # b, if either is NaN
    vec smaller "v_min"(vec a, vec b)  # likewise

    ivec less "v_less"(vec a, vec b)
    ivec less_equal "v_less_equal"(vec a, vec b)
    ivec equal "v_equal"(vec a, vec b)
    vec choose "v_choose"(ivec mask, vec a, vec b)

    ivec bits "v_bits"(vec v)
    vec from_bits "v_from_bits"(ivec v)
    vec to_real "v_to_real"(ivec v)

    vec zip_low "v_zip_low"(vec a, vec b)  # a0 b0 a1 b1 …
    vec zip_high "v_zip_high"(vec a, vec b)  # the same for the upper halves

    void prefetch "v_prefetch"(const void* address)  # never faults, wherever it points
    void prefetch_once "v_prefetch_once"(const void* address)  # for what is read only once
