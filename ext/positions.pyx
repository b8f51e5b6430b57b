# Implements arg_reduce of backends/python/reductions.py.
#
# The idea: finding the best value takes whole vectors, and finding where it lies does not. So
# search only the one block that holds it, or give each lane a column of its own.

cdef enum:
    SEARCH_BLOCK = 256
    POSITION_STRIPE = 128  # columns that are followed together


cdef inline Py_ssize_t first_position(const real* x, real wanted, Py_ssize_t n) noexcept nogil:
    """Where `wanted` or a NaN first is. Positions are negated, so the first is the largest."""
    cdef vec value, found = splat(-INFINITY)
    cdef ivec matches
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        value = load(x + i, n - i)
        matches = equal(value, splat(wanted)) | is_nan(value)
        found = larger(found, choose(matches, splat(-i) - lane_numbers(), found))
    return <Py_ssize_t>-lane(lane_max(found), 0)


cdef inline Py_ssize_t best_position(Reduction op, const Arg* line, number* buffer) noexcept nogil:
    """Find the first block that holds the best value, and then search that block alone."""
    cdef Py_ssize_t first, i, n, best_first = 0
    cdef number* values = buffer
    cdef number best = 0, found
    for first from 0 <= first < line.shape[0] by SEARCH_BLOCK:
        n = min(<Py_ssize_t>SEARCH_BLOCK, line.shape[0] - first)
        values = read_block(line, first, n, buffer)
        if number is real:
            found = fold_run(op, values, n)
        else:
            found = values[0]
            for i in range(n):
                found = max(found, values[i]) if op == MAX else min(found, values[i])
        if first == 0 or not (found <= best if op == MAX else found >= best):
            best, best_first = found, first
            if math.isnan(<real>best):
                break
    n = min(<Py_ssize_t>SEARCH_BLOCK, line.shape[0] - best_first)
    if line.shape[0] > SEARCH_BLOCK:
        values = read_block(line, best_first, n, buffer)
    if number is real:
        return best_first + first_position(values, best, n)
    else:
        i = 0
        while values[i] != best:
            i += 1
        return best_first + i


cdef void column_positions_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    """Each lane follows one column down the rows."""
    cdef const Arg* args = <const Arg*>job
    cdef Py_ssize_t item, i, j, n, left, stripes = ceil_div(args[1].shape[2], POSITION_STRIPE)
    cdef real* leaders = scratch
    cdef real* positions = scratch + POSITION_STRIPE
    cdef vec value, best, sign = splat(1) if args[0].integer == MAX else splat(-1)
    cdef ivec stays
    cdef Matrix x
    for item in range(start, stop):
        left = item % stripes * POSITION_STRIPE
        x = columns_of(matrix_in(&args[1], &args[1], item // stripes), left, POSITION_STRIPE)
        n = x.columns
        fill(leaders, -INFINITY, POSITION_STRIPE)
        fill(positions, 0, POSITION_STRIPE)
        for i in range(x.rows):
            for j from 0 <= j < n by LANES:
                value, best = sign * load(row(x, i) + j, n - j), load(leaders + j, LANES)
                stays = less_equal(value, best) | is_nan(best)
                store(leaders + j, choose(stays, best, value), LANES)
                store(positions + j, choose(stays, load(positions + j, LANES), splat(i)), LANES)
        for j in range(n):
            i = result_offset(&args[2], item // stripes, left + j)
            (<int64_t*>args[2].data)[i] = <int64_t>positions[j]


cdef void position_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Arg* args = <const Arg*>job
    cdef Reduction op = <Reduction>args[0].integer
    cdef Py_ssize_t item, outer, inner, position
    cdef Arg line
    for item in range(start, stop):
        outer, inner = item // args[1].shape[2], item % args[1].shape[2]
        line_of(&args[1], outer, inner, &line)
        if is_float(&line):
            position = best_position(op, &line, scratch)
        else:
            position = best_position(op, &line, <int64_t*>scratch)
        (<int64_t*>args[2].data)[result_offset(&args[2], outer, inner)] = position


cdef int arg_reduce(const Arg* args, Team* team) except -1 nogil:
    cdef const Arg* x = &args[1]
    cdef double cycles = x.size * 4.0 / LANES
    if has_dense_columns(x) and x.shape[1] < 1 << 24:  # a float32 can count that far
        return share(
            team,
            column_positions_task,
            args,
            x.shape[0] * ceil_div(x.shape[2], POSITION_STRIPE),
            cycles,
            2 * POSITION_STRIPE,
        )
    return share(team, position_task, args, args[2].size, cycles + args[2].size * 80.0, BLOCK)
