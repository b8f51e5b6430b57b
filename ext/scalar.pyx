# Implements backends/python/scalar.py, a whole vector at a time.
#
# The idea: bring the argument into a small range, where a short polynomial is right to the last
# digit or two. There are no branches, so every lane takes the same path.

cdef enum:
    SINGLE = REAL_BYTES == 4

# erfc(x) = exp(−x²) · t · P(t − ½), with t = 1 / (1 + x/3). P is the Chebyshev interpolant over
# the x for which erfc does not underflow; highest power first.
cdef real[9] ERFC_SINGLE = [
    0.016607525729584866, -0.13966030241758584, -0.03396017244504475, 0.28818887816333244,
    0.637822988341199, 0.8278230456538046, 0.7869659381460363, 0.5889305783201797,
    0.35800231856118125,
]
cdef real[22] ERFC_DOUBLE = [
    0.00205461632633042, -0.00043274905561958875, -0.006474998616499104, 0.003688277167707637,
    0.009432993455762428, -0.008752590988728982, -0.010761104065279635, 0.01506802066552045,
    0.012950136083390256, -0.02384882480853399, -0.02075034427651482, 0.036713995133438676,
    0.04723667735968817, -0.04678907893469162, -0.12945330969020544, -0.025864888428584764,
    0.28615716928597656, 0.6374813935371891, 0.8279126984018611, 0.7869711428054441,
    0.5889296354465882, 0.3580023023627799,
]


cdef inline vec nearest_multiple(vec x, double inverse) noexcept nogil:
    """round(x · inverse), if that is small. Adding a huge number pushes the fraction out."""
    cdef vec huge = splat(<int64_t>3 << (FRACTION_BITS - 1))
    return fma(x, splat(inverse), huge) - huge


cdef inline vec rounded(vec x) noexcept nogil:
    cdef vec huge = splat(<int64_t>1 << FRACTION_BITS), size = absolute(x)
    return choose(less(size, huge), with_sign_of(x, size + huge - huge), x)


cdef inline vec floor(vec x) noexcept nogil:
    return rounded(x) - choose(less(x, rounded(x)), splat(1), splat(0))


cdef inline double factorial(int n) noexcept nogil:
    """Exact up to 22!. Given a constant, the C compiler works it out."""
    cdef double product = 1
    cdef int k
    for k in range(2, n + 1):
        product *= k
    return product


cdef inline vec taylor(vec x, int first, int last, int stride) noexcept nogil:
    """1/first! + x/(first + stride)! + x²/(first + 2·stride)! + … up to the term of last!."""
    cdef double divisor = factorial(last)
    cdef vec total = splat(1 / divisor)
    cdef int term, n
    for term in range((last - first) // stride):
        n = last - term * stride
        divisor /= n if stride == 1 else n * (n - 1)
        total = fma(total, x, splat(1 / divisor))
    return total


cdef inline vec exp_remainder(vec x, vec* n) noexcept nogil:
    """The r, at most ½ ln 2 in size, for which exp(x) = 2ⁿ exp(r)."""
    n[0] = nearest_multiple(x, math.M_LOG2E)
    # ln 2 comes in two parts; the first is so short that its product with n is exact.
    x = fma(n[0], splat(-0.693145751953125), x)
    return fma(n[0], splat(-1.4286068203094173e-06), x)


cdef inline vec exp_nonpositive(vec x) noexcept nogil:
    """exp(x), which is quicker when x is known not to be huge."""
    cdef vec n = splat(0)
    cdef vec r = exp_remainder(larger(splat(-110 if SINGLE else -760), x), &n)
    return ldexp(taylor(r, 0, 7 if SINGLE else 13, 1), n)


cdef inline vec exp(vec x) noexcept nogil:
    return exp_nonpositive(smaller(splat(100 if SINGLE else 720), x))


cdef inline vec expm1_moderate(vec x) noexcept nogil:
    """exp(x) − 1 for |x| ≤ 80, with all its digits when x is tiny."""
    cdef vec n = splat(0)
    cdef vec r = exp_remainder(x, &n)
    cdef vec power = ldexp(splat(1), n)
    return fma(power * r, taylor(r, 1, 7 if SINGLE else 13, 1), power - 1)


cdef inline vec expm1(vec x) noexcept nogil:
    return choose(less(x, splat(80)), expm1_moderate(larger(splat(-80), x)), exp(x))


cdef inline vec tanh(vec x) noexcept nogil:
    cdef vec grown = expm1_moderate(smaller(splat(40), 2 * absolute(x)))
    return with_sign_of(x, grown / (grown + 2))


cdef inline vec sigmoid(vec x) noexcept nogil:
    return 1 / (1 + exp(-x))


cdef inline vec log_remainder(vec x, vec* n) noexcept nogil:
    """ln m, where x = 2ⁿ m. With s = (m − 1)/(m + 1), it is 2(s + s³/3 + s⁵/5 + …)."""
    cdef ivec tiny = less(x, splat(1e-30))  # might be subnormal, with no exponent to read
    cdef vec scaled = choose(tiny, x * splat(18446744073709551616.0), x)
    cdef ivec exponent = (bits(scaled) - bits(splat(math.M_SQRT1_2))) >> FRACTION_BITS
    cdef vec m = from_bits(bits(scaled) - (exponent << FRACTION_BITS))
    cdef vec s = (m - 1) / (m + 1), series = splat(0)
    cdef int k
    n[0] = to_real(exponent) - choose(tiny, splat(64), splat(0))
    for k in range(4 if SINGLE else 10, 0, -1):
        series = fma(series, s * s, splat(2.0 / (2 * k + 1)))
    return fma(s * s * s, series, 2 * s)


cdef inline vec log(vec x) noexcept nogil:
    cdef vec n = splat(0)
    cdef vec result = log_remainder(x, &n)
    result = fma(n, splat(math.M_LN2), result)
    result = choose(less(x, splat(INFINITY)), result, x)
    result = choose(equal(x, splat(0)), splat(-INFINITY), result)
    return choose(less(x, splat(0)), splat(math.NAN), result)


cdef inline vec power(vec x, vec y) noexcept nogil:
    """xʸ = 2ⁿʸ exp(y ln m), for a finite x > 0 and a small y.

    y is split so that n times its upper part is exact, and the whole part of that is set aside.
    """
    cdef vec n = splat(0), upper = from_bits(bits(y) >> 12 << 12)
    cdef vec log_m = log_remainder(x, &n)
    cdef vec twos = nearest_multiple(n * upper, 1)
    cdef vec fraction = fma(n, y - upper, n * upper - twos)
    cdef vec limit = splat(200 if SINGLE else 1200)
    cdef vec rest = exp_nonpositive(fma(fraction, splat(math.M_LN2), y * log_m))
    return ldexp(rest, smaller(limit, larger(-limit, twos)))


cdef inline vec log1p(vec x) noexcept nogil:
    """ln(1 + x); the quotient makes up for the digits that 1 + x rounds away."""
    cdef vec total = 1 + x
    cdef ivec as_is = equal(total, splat(1)) | equal(total, splat(INFINITY))
    return choose(as_is, x, log(total) * (x / (total - 1)))


cdef inline vec erfc_ratio(vec size) noexcept nogil:
    """erfc(size) / exp(−size²), for size ≥ 0."""
    cdef const real* coefficients = &ERFC_SINGLE[0] if SINGLE else &ERFC_DOUBLE[0]
    cdef vec t = 3 / (3 + size), total = splat(coefficients[0])
    cdef int k
    for k in range(1, 9 if SINGLE else 22):
        total = fma(total, t - 0.5, splat(coefficients[k]))
    return t * total


cdef inline vec erf(vec x) noexcept nogil:
    """Near 0 the Taylor series, Σ (−x²)ᵏ/(k! (2k + 1)) · 2x/√π; further out, 1 − erfc."""
    cdef vec size = absolute(x), series = splat(0)
    cdef int k, last = 8 if SINGLE else 15
    cdef double divisor = factorial(last + 1)
    for k in range(last, -1, -1):
        divisor /= k + 1
        series = fma(series, -x * x, splat(math.M_2_SQRTPI / divisor / (2 * k + 1)))
    cdef vec far = with_sign_of(x, 1 - exp_nonpositive(-x * x) * erfc_ratio(size))
    return choose(less(size, splat(0.75)), x * series, far)


cdef inline vec sine(vec x, int quarter_turns) noexcept nogil:
    """sin(x + quarter_turns · π/2), for |x| up to a few thousand."""
    cdef vec n = nearest_multiple(x, math.M_2_PI)
    # π/2 comes in parts so short that their products with n are exact.
    cdef vec r = fma(n, splat(-1.57080078125), x)
    r = fma(n, splat(4.453584551811218e-06), r)
    r = fma(n, splat(8.706138032721356e-10), r)
    r = fma(n, splat(-6.222800053024002e-14), r)
    r = fma(n, splat(-5.7208605257555445e-18), r)
    r = fma(n, splat(-3.2820035428735005e-22), r)
    cdef vec odd = r * taylor(-r * r, 1, 9 if SINGLE else 17, 2)
    cdef vec even = taylor(-r * r, 0, 10 if SINGLE else 16, 2)
    cdef vec quadrant = n + splat(quarter_turns)
    quadrant -= 4 * nearest_multiple(quadrant - 1.5, 0.25)
    cdef vec result = choose(equal(quadrant, splat(1)) | equal(quadrant, splat(3)), even, odd)
    return choose(less(quadrant, splat(2)), result, -result)
