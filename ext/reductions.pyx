# Implements reduce of backends/python/reductions.py.
#
# The idea: run the vectors along whichever axis is contiguous. Short runs are summed in vectors
# and their totals in float64, so a long float32 sum keeps its digits.

cdef enum:
    PIECE_ENTRIES = 32768  # a long axis is cut into pieces of this much work, for threads to share
    STRIPE = 512  # columns that are reduced together

cdef struct Fold:
    Reduction op
    const Arg* x
    const Arg* out
    Py_ssize_t piece, pieces, stripes
    double* partials  # (outer, pieces, inner), when there are several pieces


cdef inline double identity(Reduction op) noexcept nogil:
    return 0 if op == SUM else 1 if op == PROD else -INFINITY if op == MAX else INFINITY


cdef inline vec combine_vectors(Reduction op, vec a, vec b) noexcept nogil:
    if op == SUM:
        return a + b
    if op == PROD:
        return a * b
    return maximum(a, b) if op == MAX else minimum(a, b)


cdef inline double combine(Reduction op, double a, double b) noexcept nogil:
    if op == SUM:
        return a + b
    if op == PROD:
        return a * b
    return a if a != a or (a > b if op == MAX else a < b) else b


cdef inline real fold_run_with(Reduction op, const real* x, Py_ssize_t n) noexcept nogil:
    cdef vec neutral = splat(identity(op)), total = neutral
    cdef vec totals[4]  # four chains, so that no step waits for the one before
    cdef Py_ssize_t i, whole = n - n % (4 * LANES)
    cdef int j
    if whole:
        for j in range(4):
            totals[j] = load(x + j * LANES, LANES)
        for i from 4 * LANES <= i < whole by 4 * LANES:
            for j in range(4):
                totals[j] = combine_vectors(op, totals[j], load(x + i + j * LANES, LANES))
        total = combine_vectors(
            op, combine_vectors(op, totals[0], totals[1]), combine_vectors(op, totals[2], totals[3])
        )
    for i from whole <= i < n by LANES:
        total = combine_vectors(op, total, load_or(x + i, n - i, neutral))
    for j in range(4):
        if 1 << j < LANES:
            total = combine_vectors(op, zip_low(total, total), zip_high(total, total))
    return lane(total, 0)


cdef inline real fold_run(Reduction op, const real* x, Py_ssize_t n) noexcept nogil:
    if op == SUM:  # naming the operator lets the compiler drop the choice from the loops
        return fold_run_with(SUM, x, n)
    if op == MAX:
        return fold_run_with(MAX, x, n)
    return fold_run_with(op, x, n)


cdef inline void fold_columns(Reduction op, Matrix x, double* totals, real* spare) noexcept nogil:
    """Combine x's rows, eight at a time in registers."""
    cdef Py_ssize_t i, j, first, n = x.columns
    cdef Matrix band
    cdef vec total
    for first in range(0, x.rows, 8):
        band = rows_of(x, first, 8)
        for j from 0 <= j < n by LANES:
            total = load(band.data + j, n - j)
            for i in range(1, band.rows):
                total = combine_vectors(op, total, load(row(band, i) + j, n - j))
            store(spare + j, total, LANES)
        for j in range(n):
            totals[j] = combine(op, totals[j], spare[j])


cdef inline Py_ssize_t result_offset(
    const Arg* out, Py_ssize_t outer, Py_ssize_t inner
) noexcept nogil:
    return outer * out.steps[0] + inner * out.steps[1]


cdef inline bint has_dense_columns(const Arg* x) noexcept nogil:
    return x.steps[2] == 1 and x.shape[2] > 1 and is_real(x)


cdef void fold_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Fold* f = <const Fold*>job
    cdef const Arg* x = f.x
    cdef double totals[STRIPE]
    cdef Py_ssize_t _, j, first, top, rows, left, width, n
    cdef Py_ssize_t stripe = start % f.stripes, piece = start // f.stripes % f.pieces
    cdef Py_ssize_t outer = start // f.stripes // f.pieces
    cdef Arg line
    cdef Matrix part
    for _ in range(stop - start):
        top, left = piece * f.piece, stripe * STRIPE
        rows, width = min(f.piece, x.shape[1] - top), min(<Py_ssize_t>STRIPE, x.shape[2] - left)
        for j in range(width):
            totals[j] = identity(f.op)
        if has_dense_columns(x):
            part = columns_of(rows_of(matrix_in(x, x, outer), top, rows), left, width)
            if f.op == SUM:
                fold_columns(SUM, part, totals, scratch)
            else:
                fold_columns(f.op, part, totals, scratch)
        else:
            for j in range(width):
                line_of(x, outer, left + j, &line)
                for first from top <= first < top + rows by BLOCK:
                    n = min(<Py_ssize_t>BLOCK, top + rows - first)
                    totals[j] = combine(
                        f.op, totals[j], fold_run(f.op, read_block(&line, first, n, scratch), n)
                    )
        if f.pieces > 1:
            memcpy(f.partials + (outer * f.pieces + piece) * x.shape[2] + left, totals, 8 * width)
        else:
            for j in range(width):
                reals(f.out)[result_offset(f.out, outer, left + j)] = totals[j]
        stripe += 1
        if stripe == f.stripes:
            stripe, piece = 0, piece + 1
            if piece == f.pieces:
                piece, outer = 0, outer + 1


cdef void short_rows_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    """Rows of one block each need none of the bookkeeping above, which would outweigh them."""
    cdef const Fold* f = <const Fold*>job
    cdef Matrix x = Matrix(reals(f.x), f.x.shape[0], f.x.shape[1], f.x.steps[0], 1)
    cdef Py_ssize_t i
    for i in range(start, stop):
        reals(f.out)[i * f.out.steps[0]] = fold_run(f.op, row(x, i), x.columns)


cdef int fold(Team* team, Reduction op, const Arg* x, const Arg* out) except -1 nogil:
    cdef Py_ssize_t outer, piece, j, n = x.shape[1], inner = x.shape[2]
    cdef double* totals
    cdef Fold f = Fold(op, x, out, max(n, 1), 1, ceil_div(inner, STRIPE), NULL)
    if out.size == 0:
        return 0
    if inner == 1 and x.steps[1] == 1 and n <= BLOCK:
        return share(team, short_rows_task, &f, out.size, x.size * 2.0 / LANES + out.size * 10.0)
    if x.shape[0] * f.stripes < 32 and n * inner > PIECE_ENTRIES:
        f.piece = max(64, PIECE_ENTRIES // inner)
        f.pieces = ceil_div(n, f.piece)
        f.partials = <double*>reserve(&team.partials, 2 * f.pieces * out.size)
    cdef double cycles = x.size * 3.0 / LANES + out.size * (2.0 if has_dense_columns(x) else 30.0)
    share(team, fold_task, &f, x.shape[0] * f.pieces * f.stripes, cycles, BLOCK)
    if f.pieces > 1:
        for outer in range(x.shape[0]):
            totals = f.partials + outer * f.pieces * inner
            for piece in range(1, f.pieces):
                for j in range(inner):
                    totals[j] = combine(op, totals[j], totals[piece * inner + j])
            for j in range(inner):
                reals(out)[result_offset(out, outer, j)] = totals[j]
    return 0


cdef int sum_rows(Team* team, Matrix m, real* out) except -1 nogil:
    """out = the sum of m's rows."""
    cdef Arg x, result
    x.data, x.dtype, x.ndim = <char*>m.data, FLOAT32 if SINGLE else FLOAT64, 3
    x.shape[:3], x.steps[:3] = [1, m.rows, m.columns], [0, m.row_step, m.column_step]
    x.size, result.size, result.data = m.rows * m.columns, m.columns, <char*>out
    result.steps[:2] = [0, 1]
    return fold(team, SUM, &x, &result)


cdef void integer_fold_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Arg* args = <const Arg*>job
    cdef const Arg* x = &args[1]
    cdef int op = args[0].integer
    cdef Py_ssize_t item, first, i, n, offset
    cdef const int64_t* values
    cdef int64_t total
    cdef Arg line
    for item in range(start, stop):
        line_of(x, item // x.shape[2], item % x.shape[2], &line)
        total = 0 if op == SUM else 1 if op == PROD else INT64_MIN if op == MAX else INT64_MAX
        for first from 0 <= first < x.shape[1] by BLOCK:
            n = min(<Py_ssize_t>BLOCK, x.shape[1] - first)
            values = read_block(&line, first, n, <int64_t*>scratch)
            for i in range(n):
                if op == SUM:
                    total += values[i]
                elif op == PROD:
                    total *= values[i]
                else:
                    total = max(total, values[i]) if op == MAX else min(total, values[i])
        offset = result_offset(&args[2], item // x.shape[2], item % x.shape[2])
        if args[2].dtype == BOOL:
            (<uint8_t*>args[2].data)[offset] = total != 0
        else:
            (<int64_t*>args[2].data)[offset] = total


cdef int reduce(const Arg* args, Team* team) except -1 nogil:
    if is_float(&args[1]):
        return fold(team, <Reduction>args[0].integer, &args[1], &args[2])
    return share(team, integer_fold_task, args, args[2].size, args[1].size / 2.0, 2 * BLOCK)
