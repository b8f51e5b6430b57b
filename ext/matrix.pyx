# Two-dimensional views of the arguments, and copying between layouts.

cdef enum:
    LINE = 64 // REAL_BYTES  # the entries in a cache line

cdef struct Matrix:
    real* data
    Py_ssize_t rows, columns, row_step, column_step


cdef inline real* reals(const Arg* array) noexcept nogil:
    return <real*>array.data


cdef inline Matrix dense(real* data, Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    return Matrix(data, rows, columns, columns, 1)


cdef inline Matrix matrix(const Arg* array) noexcept nogil:
    """The last two axes of an array. None gives a matrix whose data is NULL."""
    cdef int last = array.ndim - 1
    if array.data == NULL:
        return dense(NULL, 0, 0)
    return Matrix(
        reals(array),
        array.shape[last - 1],
        array.shape[last],
        array.steps[last - 1],
        array.steps[last],
    )


cdef inline Matrix matrix_in(const Arg* array, const Arg* batch, Py_ssize_t index) noexcept nogil:
    """The matrix of `array` that broadcasts to matrix number `index` of `batch`."""
    cdef Matrix found = matrix(array)
    cdef int axis, missing = batch.ndim - array.ndim
    for axis in range(array.ndim - 3, -1, -1):
        if array.shape[axis] > 1:
            found.data += index % array.shape[axis] * array.steps[axis]
        index //= batch.shape[axis + missing]
    return found


cdef inline real* row(Matrix m, Py_ssize_t i) noexcept nogil:
    return m.data + i * m.row_step


cdef inline Matrix transposed(Matrix m) noexcept nogil:
    return Matrix(m.data, m.columns, m.rows, m.column_step, m.row_step)


cdef inline Matrix rows_of(Matrix m, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """m[first : first + count], which stops at the last row as a slice does."""
    return Matrix(row(m, first), min(count, m.rows - first), m.columns, m.row_step, m.column_step)


cdef inline Matrix columns_of(Matrix m, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    return transposed(rows_of(transposed(m), first, count))


cdef void fill_matrix(Matrix m, real value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(m.rows):
        fill(row(m, i), value, m.columns)


cdef inline void prefetch_matrix(Matrix m) noexcept nogil:
    """Start fetching a small matrix with dense rows into the cache."""
    cdef Py_ssize_t i, j
    for i in range(m.rows):
        for j from 0 <= j < m.columns by LINE:
            prefetch(row(m, i) + j)


cdef inline void transpose_square(
    const real* source, Py_ssize_t source_step, real* target, Py_ssize_t target_step,
    Py_ssize_t rows, Py_ssize_t columns,
) noexcept nogil:
    """Transpose up to LANES × LANES entries in registers; the target is rows × columns.

    Zipping vector i with vector i + LANES/2 is a perfect shuffle, and log₂ LANES of those
    exchange the row number's bits with the column number's.
    """
    cdef vec before[LANES]
    cdef vec after[LANES]
    cdef int i, shuffle
    for i in range(LANES):
        prefetch(source + (i + LANES) * source_step)  # the same square of the next band
        before[i] = load(source + i * source_step, rows) if i < columns else splat(0)
    for shuffle in range(4):
        if 1 << shuffle < LANES:
            for i in range(LANES // 2):
                after[2 * i] = zip_low(before[i], before[i + LANES // 2])
                after[2 * i + 1] = zip_high(before[i], before[i + LANES // 2])
            for i in range(LANES):
                before[i] = after[i]
    for i in range(LANES):
        if i < rows:
            store(target + i * target_step, before[i], columns)


cdef void copy_matrix(Matrix source, Matrix target) noexcept nogil:
    """Copy a matrix with any strides into one with dense rows."""
    cdef Py_ssize_t i, j, rows = source.rows, columns = source.columns
    cdef real* corner
    if source.column_step == 1:
        for i in range(rows):
            copy_row(row(source, i), row(target, i), columns)
    elif source.row_step == 1:
        for j from 0 <= j < columns by LANES:
            for i from 0 <= i < rows by LANES:
                corner = source.data + i + j * source.column_step
                if i + LANES <= rows and j + LANES <= columns:  # constant sizes compile tighter
                    transpose_square(
                        corner, source.column_step, row(target, i) + j, target.row_step,
                        LANES, LANES,
                    )
                else:
                    transpose_square(
                        corner, source.column_step, row(target, i) + j, target.row_step,
                        rows - i, columns - j,
                    )
    else:
        for i in range(rows):
            for j in range(columns):
                row(target, i)[j] = row(source, i)[j * source.column_step]
