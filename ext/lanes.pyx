# Small operations on the lanes of one vector: folding them, padding a ragged end, signs and NaN.


cdef inline vec lane_sum(vec v) noexcept nogil:
    """The sum of the lanes, in every lane."""
    cdef int fold
    for fold in range(4):
        if 1 << fold < LANES:
            v = zip_low(v, v) + zip_high(v, v)
    return v


cdef inline vec lane_max(vec v) noexcept nogil:
    """The largest lane, in every lane. There must be no NaN."""
    cdef int fold
    for fold in range(4):
        if 1 << fold < LANES:
            v = larger(zip_low(v, v), zip_high(v, v))
    return v


cdef inline vec load_or(const real* source, Py_ssize_t n, vec padding) noexcept nogil:
    if n >= LANES:
        return load(source, LANES)
    return choose(first_lanes(n), load(source, n), padding)


cdef inline vec only_first(vec v, Py_ssize_t n) noexcept nogil:
    """v with zeros from lane n on."""
    return v if n >= LANES else choose(first_lanes(n), v, splat(0))


cdef inline ivec is_nan(vec x) noexcept nogil:
    return ~equal(x, x)


cdef inline vec absolute(vec x) noexcept nogil:
    return from_bits(bits(x) & ~bits(-splat(0)))


cdef inline vec with_sign_of(vec x, vec magnitude) noexcept nogil:
    return from_bits(bits(magnitude) | (bits(x) & bits(-splat(0))))


cdef inline vec maximum(vec a, vec b) noexcept nogil:
    return choose(is_nan(a), a, larger(a, b))


cdef inline vec minimum(vec a, vec b) noexcept nogil:
    return choose(is_nan(a), a, smaller(a, b))


cdef inline vec truth(ivec holds) noexcept nogil:
    return choose(holds, splat(1), splat(0))
