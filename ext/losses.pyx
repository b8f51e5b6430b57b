# Implements backends/python/losses.py.
#
# The idea: the forward pass stores no probabilities. The backward pass makes each row of them
# in the gradient's own memory.


cdef Py_ssize_t count_targets(const Arg* args) except -1 nogil:
    """How many rows are not ignored."""
    cdef Py_ssize_t i, count = 0, classes = args[0].shape[1]
    cdef int64_t target
    for i in range(args[1].size):
        target = id_at(&args[1], i)
        if target != args[2].integer:
            count += 1
            if not 0 <= target < classes:
                with gil:
                    raise IndexError(
                        f"cross_entropy: target {target} is out of range for {classes} classes"
                    )
    return count


cdef inline double row_loss(
    const real* scores, Py_ssize_t n, int64_t target, double smoothing, vec peak, double log_total
) noexcept nogil:
    cdef double loss = log_total
    cdef vec gaps = splat(0)
    cdef Py_ssize_t j
    if smoothing < 1:
        loss += (1 - smoothing) * (<double>lane(peak, 0) - scores[target])
    if smoothing > 0:
        for j from 0 <= j < n by LANES:
            gaps += peak - load_or(scores + j, n - j, peak)
        loss += smoothing / n * lane(lane_sum(gaps), 0)
    return loss


cdef void cross_entropy_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Arg* args = <const Arg*>job
    cdef Matrix logits = matrix(&args[0])
    cdef real log_totals[BAND]
    cdef Py_ssize_t i
    cdef int64_t target
    cdef double loss
    cdef Band band
    while start < stop:
        measure_band(&band, logits, start, stop, dense(NULL, 0, 0))
        for i in range(band.rows):
            log_totals[i] = lane(band.totals[i], 0)
        for i from 0 <= i < band.rows by LANES:  # one logarithm serves several rows
            store(log_totals + i, log_or_zero(load(log_totals + i, band.rows - i)), band.rows - i)
        for i in range(band.rows):
            target, loss = id_at(&args[1], start + i), 0
            if target != args[2].integer:
                loss = row_loss(
                    row(logits, start + i), logits.columns, target, args[3].number,
                    band.peaks[i], log_totals[i],
                )
            reals(&args[4])[(start + i) * args[4].steps[0]] = loss
        start += band.rows


cdef int cross_entropy(const Arg* args, Team* team) except -1 nogil:
    cdef Py_ssize_t count = count_targets(args)
    reals(&args[5])[0] = max(count, 1)
    return share_rows(team, cross_entropy_task, args, 10)


cdef void cross_entropy_backward_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Arg* args = <const Arg*>job
    cdef Matrix logits = matrix(&args[0]), out = matrix(&args[5])
    cdef Py_ssize_t i, n = logits.columns
    cdef double smoothing = args[3].number
    cdef int64_t target
    cdef real grad
    cdef vec scale
    cdef Band band
    while start < stop:
        measure_band(&band, logits, start, stop, out)
        for i in range(start, start + band.rows):
            target, grad = id_at(&args[1], i), reals(&args[4])[i * args[4].steps[0]]
            if target == args[2].integer:
                fill(row(out, i), 0, n)
                continue
            scale = splat(grad) * inverse_or_zero(band.totals[i - start])
            scale_and_shift(row(out, i), scale, splat(-grad * smoothing / n), row(out, i), n)
            row(out, i)[target] -= grad * (1 - smoothing)
        start += band.rows


cdef int cross_entropy_backward(const Arg* args, Team* team) except -1 nogil:
    count_targets(args)
    return share_rows(team, cross_entropy_backward_task, args, 12)
