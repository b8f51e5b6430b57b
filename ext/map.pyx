# The one loop behind the element-wise kernels and the activations.
#
# The idea: fetch a block of each operand, and only then look at the operator, so that the choice
# is made once for a thousand entries. elementwise.pyx says what is done to a block.

cdef enum Family:
    COPY, UNARY, BINARY, WHERE, CLAMP, ACTIVATION, ACTIVATION_BACKWARD

cdef enum:
    WIDEST_ROW = 4096

ctypedef fused whole:
    int64_t
    uint8_t

cdef struct Map:
    Family family
    int op
    int count
    Arg operands[3]
    Arg out
    Matrix rows[4]  # the same, the output last, if they are all sheets of plain rows
    Py_ssize_t sheet_steps[4]
    DType arithmetic
    Py_ssize_t size
    bint divided_by_zero


cdef inline void map_blocks(
    Map* job, Py_ssize_t start, Py_ssize_t stop, number* buffers
) noexcept nogil:
    cdef number* inputs[3]
    cdef number* spare = buffers + 3 * BLOCK
    cdef number* out
    cdef Py_ssize_t first, n
    cdef int i
    for i in range(3):
        inputs[i] = NULL
    for first from start * BLOCK <= first < stop * BLOCK by BLOCK:
        n = min(<Py_ssize_t>BLOCK, job.size - first)
        out = place_of(&job.out, first, n, spare)
        if job.family == COPY and out != spare:
            transfer(&job.operands[0], first, n, out, False)
            continue
        for i in range(job.count):  # a single number fills its buffer once
            if inputs[i] == NULL or job.operands[i].ndim > 1 or job.operands[i].steps[0] != 0:
                inputs[i] = read_block(&job.operands[i], first, n, buffers + i * BLOCK)
        if job.family == COPY:
            transfer(&job.out, first, n, inputs[0], True)
            continue
        if number is real:
            real_block(job, inputs, out, n)
        else:
            integer_block(job, inputs, out, n)
        if out == spare:
            transfer(&job.out, first, n, out, True)


cdef void map_task(
    const void* data, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef Map* job = <Map*>data
    if job.arithmetic == INT64:
        map_blocks(job, start, stop, <int64_t*>scratch)
    elif job.arithmetic == BOOL:
        map_blocks(job, start, stop, <uint8_t*>scratch)
    else:
        map_blocks(job, start, stop, scratch)


cdef inline bint as_rows(Map* job, int i, const Arg* flat, Matrix sheet) noexcept nogil:
    """Whether an operand is sheets of this shape, each row of them contiguous or one number."""
    cdef Py_ssize_t[3] sizes = [sheet.columns, sheet.rows, job.size // sheet.columns // sheet.rows]
    cdef Py_ssize_t steps[3]
    cdef int level, axis = flat.ndim - 1
    cdef Py_ssize_t used = 1  # of this axis, which may span several levels
    for level in range(3):
        if used == flat.shape[axis] and axis > 0:
            axis, used = axis - 1, 1
        steps[level] = flat.steps[axis] * used
        used *= sizes[level]
        if flat.shape[axis] % used:
            return False
    job.rows[i] = Matrix(reals(flat), sheet.rows, sheet.columns, steps[1], steps[0])
    job.sheet_steps[i] = steps[2]
    return is_real(flat) and axis == 0 and used == flat.shape[0] and 0 <= steps[0] <= 1


cdef inline bint has_plain_rows(Map* job) noexcept nogil:
    """The narrowest operand sets the width of a row, and likewise the height of a sheet."""
    cdef Matrix sheet = dense(NULL, job.size, job.size)
    cdef const Arg* flats[4]
    cdef Py_ssize_t run
    cdef int i, axis
    for i in range(job.count + 1):
        flats[i] = &job.operands[i] if i < job.count else &job.out
        sheet.columns = min(sheet.columns, flats[i].shape[flats[i].ndim - 1])
    if not 16 <= sheet.columns < min(job.size, <Py_ssize_t>WIDEST_ROW):
        return False
    for i in range(job.count + 1):
        axis = flats[i].ndim - 1
        run = flats[i].shape[axis] // sheet.columns
        sheet.rows = min(sheet.rows, run if run > 1 else flats[i].shape[max(axis - 1, 0)])
    for i in range(job.count + 1):
        if not as_rows(job, i if i < job.count else 3, flats[i], sheet):
            return False
    return True


cdef void map_rows_task(
    const void* data, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    """For a broadcast row or column, or a slice of columns, the rows themselves are the blocks."""
    cdef Map* job = <Map*>data
    cdef Py_ssize_t _, height = job.rows[3].rows, width = job.rows[3].columns
    cdef Py_ssize_t sheet = start // height, r = start % height
    cdef real* inputs[3]
    cdef real* out
    cdef int i
    for _ in range(start, stop):
        for i in range(job.count):
            inputs[i] = row(job.rows[i], r) + sheet * job.sheet_steps[i]
            if job.rows[i].column_step == 0:
                fill(scratch + i * WIDEST_ROW, inputs[i][0], round_up(width, LANES))
                inputs[i] = scratch + i * WIDEST_ROW
        out = row(job.rows[3], r) + sheet * job.sheet_steps[3]
        if job.family == COPY:
            copy_row(inputs[0], out, width)
        else:
            real_block(job, inputs, out, width)
        r += 1
        if r == height:
            sheet, r = sheet + 1, 0


cdef int map_over(
    Team* team, Family family, int op, const Arg* operands, int count, double vector_cycles
) except -1 nogil:
    """Apply an operator to `count` operands. The output is the argument that follows them."""
    cdef const Arg* out = operands + count
    cdef double cycles = out.size * vector_cycles / LANES
    cdef Map job
    cdef Py_ssize_t rows
    cdef int i
    job.family, job.op, job.count, job.size = family, op, count, out.size
    job.divided_by_zero, job.arithmetic = False, out.dtype
    flatten(out, out, &job.out)
    for i in range(count):
        flatten(&operands[i], out, &job.operands[i])
        job.arithmetic = min(job.arithmetic, operands[i].dtype)  # the floats come first
    if job.arithmetic == BOOL and (family == UNARY or (family == BINARY and op < MAXIMUM)):
        job.arithmetic = INT64  # the result may not be 0 or 1 until it is stored

    if has_plain_rows(&job):
        rows = out.size // job.rows[3].columns
        return share(team, map_rows_task, &job, rows, cycles, 3 * WIDEST_ROW)
    share(team, map_task, &job, ceil_div(out.size, BLOCK), cycles, 8 * BLOCK)
    if job.divided_by_zero:
        with gil:
            raise ZeroDivisionError("integer division or remainder by zero")
    return 0
