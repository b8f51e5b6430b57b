# Products in which a has very few rows, as in decoding. Part of backends/python/matmul.py.
#
# The idea: packing b would cost more than the product, which is bound by memory. So read b once,
# where it lies, in the order in which it is stored.

cdef enum:
    STREAMED_ENTRIES = (1 << 20) // REAL_BYTES  # a larger b would only flush the second-level cache
    LONGEST_DOT = 16384  # a longer one is summed in parts, which keeps its digits


cdef inline bint is_few(Py_ssize_t rows, Py_ssize_t inner) noexcept nogil:
    """Each dot product ends by adding up its lanes, which only a long one makes up for."""
    return inner >= LANES and (rows <= 4 or (rows <= 16 and inner >= 3 * LANES * rows))


cdef inline void add_products(
    vec* sums, int rows, int columns, Matrix a, Matrix b, Py_ssize_t k, Py_ssize_t lanes
) noexcept nogil:
    cdef vec b_part
    cdef int i, j
    for j in range(columns):
        b_part = load(b.data + j * b.column_step + k, lanes)
        for i in range(rows):
            sums[4 * i + j] = fma(load(row(a, i) + k, lanes), b_part, sums[4 * i + j])


cdef inline void dot_tile(
    int rows, int columns, Matrix a, Matrix b, Matrix c, bint add, bint streams
) noexcept nogil:
    cdef vec sums[16]
    cdef real total
    cdef Py_ssize_t k, whole = a.columns - a.columns % LANES
    cdef int i, j
    for i in range(rows):
        for j in range(columns):
            sums[4 * i + j] = splat(0)
    for k from 0 <= k < whole by LANES:
        if streams:  # the next tile's columns, in the order in which they lie
            for j in range(columns):
                prefetch_once(b.data + columns * (b.column_step + k) + j * LANES)
        add_products(sums, rows, columns, a, b, k, LANES)
    if whole < a.columns:
        add_products(sums, rows, columns, a, b, whole, a.columns - whole)
    for i in range(rows):
        for j in range(columns):
            total = lane(lane_sum(sums[4 * i + j]), 0)
            row(c, i)[j * c.column_step] = row(c, i)[j * c.column_step] + total if add else total


cdef inline void dot_column(
    int columns, Matrix a, Matrix b, Matrix c, bint add, bint streams
) noexcept nogil:
    cdef Py_ssize_t i, left = c.rows % 4, whole = c.rows - left
    for i in range(0, whole, 4):
        dot_tile(4, columns, rows_of(a, i, 4), b, rows_of(c, i, 4), add, streams and i == 0)
    a, c, streams = rows_of(a, whole, left), rows_of(c, whole, left), streams and whole == 0
    if left == 3:
        dot_tile(3, columns, a, b, c, add, streams)
    elif left == 2:
        dot_tile(2, columns, a, b, c, add, streams)
    elif left == 1:
        dot_tile(1, columns, a, b, c, add, streams)


cdef void dot_product(Matrix a, Matrix b, Matrix c) noexcept nogil:
    """For a b with dense columns: each entry of c is a dot product, made four by four."""
    cdef Py_ssize_t j, k, whole = c.columns - c.columns % 4
    cdef Matrix a_part, b_part
    cdef bint streams = b.rows * b.columns > STREAMED_ENTRIES
    for k from 0 <= k < a.columns by LONGEST_DOT:
        a_part, b_part = columns_of(a, k, LONGEST_DOT), rows_of(b, k, LONGEST_DOT)
        for j in range(0, whole, 4):
            dot_column(4, a_part, columns_of(b_part, j, 4), columns_of(c, j, 4), k > 0, streams)
        for j in range(whole, c.columns):
            dot_column(1, a_part, columns_of(b_part, j, 1), columns_of(c, j, 1), k > 0, False)


cdef inline void add_scaled_rows(int count, Matrix a, Matrix b, Matrix c) noexcept nogil:
    cdef vec factors[8]
    cdef vec total
    cdef Py_ssize_t j, n = c.columns
    cdef int k
    for k in range(count):
        factors[k] = splat(a.data[k * a.column_step])
    for j from 0 <= j < n by LANES:
        total = splat(0)
        for k in range(count):
            total = fma(factors[k], load(row(b, k) + j, n - j), total)
        store(c.data + j, load(c.data + j, n - j) + total, n - j)


cdef void row_product(Matrix a, Matrix b, Matrix c) noexcept nogil:
    """One row times a wide b is bound by memory: read b in order, eight rows side by side."""
    cdef Py_ssize_t k, whole = b.rows - b.rows % 8
    fill_matrix(c, 0)
    for k in range(0, whole, 8):
        add_scaled_rows(8, columns_of(a, k, 8), rows_of(b, k, 8), c)
    for k in range(whole, b.rows):
        add_scaled_rows(1, columns_of(a, k, 1), rows_of(b, k, 1), c)
