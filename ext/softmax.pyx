# Implements backends/python/softmax.py.
#
# The idea: finish one row while it is in the cache, with a vector exponential.

cdef enum:
    BAND = 8

# The peak and Σ exp(score − peak) of a few rows.
cdef struct Band:
    Py_ssize_t rows
    vec peaks[BAND]
    vec totals[BAND]


cdef inline vec peak_or_zero(vec peak) noexcept nogil:
    """A masked row's peak is −∞, and subtracting that would make NaN."""
    return choose(equal(peak, splat(-INFINITY)), splat(0), peak)


cdef inline vec inverse_or_zero(vec total) noexcept nogil:
    return choose(equal(total, splat(0)), total, 1 / total)


cdef inline vec row_peak(const real* scores, Py_ssize_t n) noexcept nogil:
    """The largest score. A NaN is passed over here; it will spoil the total."""
    cdef vec lowest = splat(-INFINITY), even = lowest, odd = lowest
    cdef Py_ssize_t i, whole = n - n % (2 * LANES)
    for i from 0 <= i < whole by 2 * LANES:
        even = larger(load(scores + i, LANES), even)
        odd = larger(load(scores + i + LANES, LANES), odd)
    for i from whole <= i < n by LANES:
        even = larger(load_or(scores + i, n - i, lowest), even)
    return peak_or_zero(lane_max(larger(even, odd)))


cdef inline vec sum_exps(const real* scores, vec peak, real* exps, Py_ssize_t n) noexcept nogil:
    """Σ exp(score − peak). The terms are kept in `exps` unless that is NULL."""
    cdef vec term, part, total = splat(0)
    cdef Py_ssize_t i, first, stop
    for first from 0 <= first < n by SHORT_SUM:
        part, stop = splat(0), min(n, first + SHORT_SUM)
        for i from first <= i < stop by LANES:
            prefetch(scores + n + i)  # the next row arrives while this one keeps the units busy
            term = exp_nonpositive(load_or(scores + i, n - i, splat(-INFINITY)) - peak)
            part += term
            if exps != NULL:
                prefetch(exps + n + i)
                store(exps + i, term, n - i)
        total += part
    return lane_sum(total)


cdef inline void measure_band(
    Band* band, Matrix scores, Py_ssize_t first, Py_ssize_t stop, Matrix exps
) noexcept nogil:
    """A short row is a chain of steps that wait for each other. Several rows' steps overlap."""
    cdef Py_ssize_t i, n = scores.columns
    band.rows = min(stop - first, BAND if n <= 256 else 1)
    for i in range(band.rows):
        band.peaks[i] = row_peak(row(scores, first + i), n)
    for i in range(band.rows):
        band.totals[i] = sum_exps(
            row(scores, first + i), band.peaks[i], row(exps, first + i) if exps.data else NULL, n
        )


cdef void softmax_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef Matrix scores = matrix(<const Arg*>job), out = matrix(<const Arg*>job + 1)
    cdef Py_ssize_t i, n = scores.columns
    cdef Band band
    while start < stop:
        measure_band(&band, scores, start, stop, out)
        for i in range(start, start + band.rows):
            scale_and_shift(
                row(out, i), inverse_or_zero(band.totals[i - start]), splat(0), row(out, i), n
            )
        start += band.rows


cdef int softmax(const Arg* args, Team* team) except -1 nogil:
    return share_rows(team, softmax_task, args, 12)


cdef void softmax_backward_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Arg* args = <const Arg*>job
    cdef Matrix probs = matrix(&args[0]), grad = matrix(&args[1]), out = matrix(&args[2])
    cdef Py_ssize_t i, j, n = probs.columns
    cdef vec expected, surprise
    for i in range(start, stop):
        expected = dot(row(probs, i), row(grad, i), n)
        for j from 0 <= j < n by LANES:
            surprise = load(row(grad, i) + j, n - j) - expected
            store(row(out, i) + j, load(row(probs, i) + j, n - j) * surprise, n - j)


cdef int softmax_backward(const Arg* args, Team* team) except -1 nogil:
    return share_rows(team, softmax_backward_task, args, 8)


cdef inline vec log_or_zero(vec total) noexcept nogil:
    return choose(equal(total, splat(0)), total, log(total))


cdef void log_softmax_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef Matrix scores = matrix(<const Arg*>job), out = matrix(<const Arg*>job + 1)
    cdef Py_ssize_t i, j, n = scores.columns
    cdef vec peak, log_total
    cdef Band band
    while start < stop:
        measure_band(&band, scores, start, stop, dense(NULL, 0, 0))
        for i in range(start, start + band.rows):
            peak, log_total = band.peaks[i - start], log_or_zero(band.totals[i - start])
            for j from 0 <= j < n by LANES:
                store(row(out, i) + j, load(row(scores, i) + j, n - j) - peak - log_total, n - j)
        start += band.rows


cdef int log_softmax(const Arg* args, Team* team) except -1 nogil:
    return share_rows(team, log_softmax_task, args, 12)


cdef void log_softmax_backward_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Arg* args = <const Arg*>job
    cdef Matrix log_probs = matrix(&args[0]), grad = matrix(&args[1]), out = matrix(&args[2])
    cdef Py_ssize_t i, j, n = grad.columns
    cdef vec total, probs, mass
    for i in range(start, stop):
        total, mass = splat(fold_run(SUM, row(grad, i), n)), splat(0)
        for j from 0 <= j < n by LANES:
            probs = exp(load_or(row(log_probs, i) + j, n - j, splat(-INFINITY)))
            mass += probs
            store(row(out, i) + j, fma(-probs, total, load(row(grad, i) + j, n - j)), n - j)
        if lane(lane_sum(mass), 0) == 0:  # the row was wholly masked
            fill(row(out, i), 0, n)


cdef int log_softmax_backward(const Arg* args, Team* team) except -1 nogil:
    return share_rows(team, log_softmax_backward_task, args, 12)
