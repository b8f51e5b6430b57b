# Implements backends/python/normalization.py. RMS norm is layer norm without the centring.
#
# The idea: a row stays in the first-level cache, so the backward pass works out its mean and
# variance again in place of storing them. Each band of rows sums its own share of the
# parameters' gradients, and the shares are added in order.

cdef enum:
    NORM_BAND = 32

cdef struct Norm:
    bint centres
    double eps
    Matrix x, grad, out
    const real* weight
    const real* bias
    Matrix weight_shares, bias_shares

cdef struct Moments:
    vec rough_mean, correction, inverse_deviation


cdef inline Moments moments(const Norm* job, const real* x, Py_ssize_t n) noexcept nogil:
    """The mean comes in two parts, so that a large offset costs the differences no digits."""
    cdef vec total = splat(0), squares = splat(0), share = splat(1.0 / n), difference
    cdef Moments m = Moments(total, total, total)
    cdef Py_ssize_t j, first
    cdef vec part
    if job.centres:
        for j from 0 <= j < n by LANES:
            total += load(x + j, n - j)
        m.rough_mean, total = lane_sum(total) * share, splat(0)
    for first from 0 <= first < n by SHORT_SUM:
        part = splat(0)
        for j from first <= j < min(n, first + SHORT_SUM) by LANES:
            difference = load_or(x + j, n - j, m.rough_mean) - m.rough_mean
            total += difference
            part = fma(difference, difference, part)
        squares += part
    if job.centres:
        m.correction = lane_sum(total) / splat(n)
    cdef vec variance = larger(splat(0), lane_sum(squares) * share - m.correction * m.correction)
    m.inverse_deviation = 1 / sqrt(variance + splat(job.eps))
    return m


cdef inline vec standardised(Moments m, const real* x, Py_ssize_t n) noexcept nogil:
    return (load(x, n) - m.rough_mean - m.correction) * m.inverse_deviation


cdef inline vec weighted(const Norm* job, vec v, Py_ssize_t j, Py_ssize_t n) noexcept nogil:
    return v if job.weight == NULL else v * load(job.weight + j, n - j)


cdef void norm_task(
    const void* data, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef Norm job = (<const Norm*>data)[0]
    cdef Py_ssize_t i, j, n = job.x.columns
    cdef Moments m
    cdef vec y
    for i in range(start, stop):
        m = moments(&job, row(job.x, i), n)
        for j from 0 <= j < n by LANES:
            y = weighted(&job, standardised(m, row(job.x, i) + j, n - j), j, n)
            if job.bias != NULL:
                y += load(job.bias + j, n - j)
            store(row(job.out, i) + j, y, n - j)


cdef inline void norm_backward_row(const Norm* job, Py_ssize_t i, Py_ssize_t band) noexcept nogil:
    cdef Py_ssize_t j, n = job.x.columns
    cdef real* weight_share = row(job.weight_shares, band)
    cdef real* bias_share = row(job.bias_shares, band)
    cdef Moments m = moments(job, row(job.x, i), n)
    cdef vec x_hat, grad, mean_grad = splat(0), mean_product = splat(0)
    for j from 0 <= j < n by LANES:
        x_hat = only_first(standardised(m, row(job.x, i) + j, n - j), n - j)
        grad = load(row(job.grad, i) + j, n - j)
        store(weight_share + j, fma(grad, x_hat, load(weight_share + j, LANES)), LANES)
        store(bias_share + j, grad + load(bias_share + j, LANES), LANES)
        grad = weighted(job, grad, j, n)
        mean_grad += grad
        mean_product = fma(grad, x_hat, mean_product)
    mean_grad = lane_sum(mean_grad) * splat(1.0 / n) if job.centres else splat(0)
    mean_product = lane_sum(mean_product) * splat(1.0 / n)
    for j from 0 <= j < n by LANES:
        x_hat = standardised(m, row(job.x, i) + j, n - j)
        grad = weighted(job, load(row(job.grad, i) + j, n - j), j, n) - mean_grad
        store(row(job.out, i) + j, fma(-x_hat, mean_product, grad) * m.inverse_deviation, n - j)


cdef void norm_backward_task(
    const void* data, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef Norm job = (<const Norm*>data)[0]
    cdef Py_ssize_t band, i
    for band in range(start, stop):
        fill(row(job.weight_shares, band), 0, job.weight_shares.row_step)
        for i in range(band * NORM_BAND, min((band + 1) * NORM_BAND, job.x.rows)):
            norm_backward_row(&job, i, band)


cdef int normalize(
    Team* team, bint centres, const Arg* args, const real* bias, const Arg* eps, const Arg* out
) except -1 nogil:
    cdef Norm job
    job.centres, job.eps, job.x, job.out = centres, eps.number, matrix(&args[0]), matrix(out)
    job.weight, job.bias = reals(&args[1]), bias
    return share(team, norm_task, &job, job.x.rows, job.x.rows * 60.0 + out.size * 6.0 / LANES)


cdef int normalize_backward(
    Team* team, bint centres, const Arg* args, real* grad_bias
) except -1 nogil:
    cdef Norm job
    job.centres, job.x, job.weight = centres, matrix(&args[0]), reals(&args[1])
    job.eps, job.grad, job.out = args[2].number, matrix(&args[3]), matrix(&args[4])
    cdef Py_ssize_t bands = ceil_div(job.x.rows, NORM_BAND), n = job.x.columns
    cdef Py_ssize_t padded = round_up(n, LANES)
    cdef real* shares = reserve(&team.shared, 2 * bands * padded)
    job.weight_shares = Matrix(shares, bands, n, 2 * padded, 1)
    job.bias_shares = Matrix(shares + padded, bands, n, 2 * padded, 1)
    share(team, norm_backward_task, &job, bands, job.x.rows * 100.0 + args[0].size * 12.0 / LANES)
    if args[5].data != NULL:
        sum_rows(team, job.weight_shares, reals(&args[5]))
    if grad_bias != NULL:
        sum_rows(team, job.bias_shares, grad_bias)
    return 0


cdef int layer_norm(const Arg* args, Team* team) except -1 nogil:
    return normalize(team, True, args, reals(&args[2]), &args[3], &args[4])


cdef int layer_norm_backward(const Arg* args, Team* team) except -1 nogil:
    return normalize_backward(team, True, args, reals(&args[6]))


cdef int rms_norm(const Arg* args, Team* team) except -1 nogil:
    return normalize(team, False, args, NULL, &args[2], &args[3])


cdef int rms_norm_backward(const Arg* args, Team* team) except -1 nogil:
    return normalize_backward(team, False, args, NULL)
