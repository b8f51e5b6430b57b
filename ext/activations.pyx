# Implements backends/python/activations.py, for map.pyx, linear.pyx and the recurrent cells.
#
# The idea: the vector polynomials of scalar.pyx. GELU and its slope share one exponential.


cdef inline vec normal_cdf(vec z, vec bell) noexcept nogil:
    """Φ(z) = ½ erfc(−z/√2), given bell = exp(−z²/2)."""
    cdef vec tail = 0.5 * bell * erfc_ratio(absolute(z) * splat(math.M_SQRT1_2))
    return choose(less(z, splat(0)), tail, 1 - tail)


cdef inline vec cubic(vec z) noexcept nogil:
    """2u, where u = √(2/π)(z + 0.044715 z³). GELU's tanh form is z · ½(1 + tanh u) = z σ(2u)."""
    return z * fma(splat(0.07135481627260025) * z, z, splat(1.5957691216057308))


cdef inline vec cubic_slope(vec z) noexcept nogil:
    cdef vec square = smaller(splat(1e4), z * z)  # further out it only ever multiplies 0
    return fma(splat(3 * 0.07135481627260025), square, splat(1.5957691216057308))


cdef inline vec gated_slope(vec z, vec u, vec slope_of_u) noexcept nogil:
    """The slope of z σ(u). σ′ = σ(u) σ(−u), which keeps the digits that σ(1 − σ) would lose."""
    cdef vec small = exp_nonpositive(-absolute(u))
    cdef vec upper = 1 / (1 + small), lower = small * upper
    return fma(upper * lower * z, slope_of_u, choose(less(u, splat(0)), lower, upper))


cdef inline vec activation_vector(int kind, vec z) noexcept nogil:
    if kind == RELU:
        return larger(splat(0), z)
    if kind == SIGMOID:
        return sigmoid(z)
    if kind == TANH:
        return tanh(z)
    if kind == GELU:
        return z * normal_cdf(z, exp_nonpositive(splat(-0.5) * z * z))
    if kind == GELU_TANH:
        return z * sigmoid(cubic(z))
    return z * sigmoid(z)


cdef inline vec activation_gradient(int kind, vec saved, vec grad) noexcept nogil:
    cdef vec bell, z = saved
    if kind == RELU:
        return choose(less_equal(saved, splat(0)), splat(0), grad)
    if kind == SIGMOID:
        return grad * saved * (1 - saved)
    if kind == TANH:
        return grad * fma(-saved, saved, splat(1))
    if kind == GELU:
        bell = exp_nonpositive(splat(-0.5) * z * z)
        return grad * fma(z * splat(0.3989422804014327), bell, normal_cdf(z, bell))  # 1/√(2π)
    if kind == GELU_TANH:
        return grad * gated_slope(z, cubic(z), cubic_slope(z))
    return grad * gated_slope(z, z, splat(1))


cdef void activate(int kind, const real* z, real* out, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        store(out + i, activation_vector(kind, load(z + i, n - i)), n - i)


cdef void activate_backward(
    int kind, const real* saved, const real* grad, real* out, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        store(
            out + i, activation_gradient(kind, load(saved + i, n - i), load(grad + i, n - i)), n - i
        )


cdef int activation(const Arg* args, Team* team) except -1 nogil:
    cdef int kind = args[0].integer
    return map_over(team, ACTIVATION, kind, args + 1, 1, 4 if kind == RELU else 16)


cdef int activation_backward(const Arg* args, Team* team) except -1 nogil:
    cdef int kind = args[0].integer
    return map_over(team, ACTIVATION_BACKWARD, kind, args + 1, 2, 5 if kind <= TANH else 18)
