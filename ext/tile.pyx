# The one micro-kernel behind matmul, linear, attention and the recurrent scans.
#
# The idea: keep a whole tile of the result in registers. Each step along the inner dimension
# loads one row of b and six numbers of a, and does 6 × TILE_VECTORS multiply-adds with them, so
# the arithmetic units never wait for memory.

cdef enum:
    TILE_ROWS = 6
    TILE_COLUMNS = TILE_VECTORS * LANES

# Memory that a later tile will need. This one fetches a cache line of it at each of its steps.
cdef struct Ahead:
    const real* start
    Py_ssize_t step


cdef inline void tile(
    int rows, int vectors, Py_ssize_t last_lanes, Matrix a, Matrix b, Matrix c, bint add,
    Ahead ahead,
) noexcept nogil:
    """c = a b, or c += a b. Inlined with constant sizes, its inner loops unroll into registers."""
    cdef vec sums[TILE_ROWS][TILE_VECTORS]
    cdef vec b_row[TILE_VECTORS]
    cdef vec a_entry
    cdef Py_ssize_t k, lanes
    cdef int i, j
    for i in range(rows):
        for j in range(vectors):
            sums[i][j] = splat(0)
    for k in range(a.columns):
        prefetch(ahead.start + k * ahead.step)
        for j in range(vectors):
            b_row[j] = load(row(b, k) + j * LANES, last_lanes if j == vectors - 1 else LANES)
        for i in range(rows):
            a_entry = splat(row(a, i)[k * a.column_step])
            for j in range(vectors):
                sums[i][j] = fma(a_entry, b_row[j], sums[i][j])
    for i in range(rows):
        for j in range(vectors):
            lanes = last_lanes if j == vectors - 1 else LANES
            if add:
                sums[i][j] += load(row(c, i) + j * LANES, lanes)
            store(row(c, i) + j * LANES, sums[i][j], lanes)


cdef inline void tile_column(
    int vectors, Py_ssize_t last_lanes, Matrix a, Matrix b, Matrix c, bint add, Ahead ahead
) noexcept nogil:
    """Cover all of c's rows with tiles. Four rows twice beat six and then two."""
    while a.rows >= TILE_ROWS and a.rows != 7 and a.rows != 8:
        tile(TILE_ROWS, vectors, last_lanes, a, b, c, add, ahead)
        a, c = rows_of(a, TILE_ROWS, a.rows), rows_of(c, TILE_ROWS, c.rows)
    while a.rows >= 4 and a.rows != 5:
        tile(4, vectors, last_lanes, a, b, c, add, ahead)
        a, c = rows_of(a, 4, a.rows), rows_of(c, 4, c.rows)
    if a.rows == 5:
        tile(5, vectors, last_lanes, a, b, c, add, ahead)
    elif a.rows == 3:
        tile(3, vectors, last_lanes, a, b, c, add, ahead)
    elif a.rows == 2:
        tile(2, vectors, last_lanes, a, b, c, add, ahead)
    elif a.rows == 1:
        tile(1, vectors, last_lanes, a, b, c, add, ahead)


cdef inline void tile_column_of_width(
    int vectors, Matrix a, Matrix b, Matrix c, bint add, Ahead ahead
) noexcept nogil:
    if c.columns == vectors * LANES:
        tile_column(vectors, LANES, a, b, c, add, ahead)
    else:
        tile_column(vectors, c.columns & (LANES - 1), a, b, c, add, ahead)


cdef void multiply_panel(
    const Matrix* a, const Matrix* b, const Matrix* c, bint add, Ahead ahead
) noexcept nogil:
    """c = a b, or c += a b, where b and c have dense rows of 1 to TILE_COLUMNS entries."""
    if c.columns <= LANES:
        tile_column_of_width(1, a[0], b[0], c[0], add, ahead)
    elif c.columns <= 2 * LANES and TILE_VECTORS > 2:
        tile_column_of_width(2, a[0], b[0], c[0], add, ahead)
    elif c.columns <= 3 * LANES and TILE_VECTORS > 2:
        tile_column_of_width(min(3, TILE_VECTORS), a[0], b[0], c[0], add, ahead)
    else:
        tile_column_of_width(TILE_VECTORS, a[0], b[0], c[0], add, ahead)


cdef inline void multiply(Matrix a, Matrix b, Matrix c, bint add) noexcept nogil:
    """The same for any width, with a small b that is read where it lies."""
    cdef Matrix panel, part
    cdef Py_ssize_t j
    for j from 0 <= j < c.columns by TILE_COLUMNS:
        panel, part = columns_of(b, j, TILE_COLUMNS), columns_of(c, j, TILE_COLUMNS)
        multiply_panel(&a, &panel, &part, add, Ahead(a.data, 0))


cdef void pack(Matrix b, real* panels) noexcept nogil:
    """Copy b into contiguous panels of TILE_COLUMNS columns: the order in which tiles read it."""
    cdef Py_ssize_t j, k
    cdef Matrix panel
    if b.column_step != 1:
        for j from 0 <= j < b.columns by TILE_COLUMNS:
            panel = dense(panels + j * b.rows, b.rows, TILE_COLUMNS)
            copy_matrix(columns_of(b, j, TILE_COLUMNS), panel)
        return
    for k in range(b.rows):  # row by row, to read memory in order
        for j from 0 <= j < b.columns by LANES:
            prefetch(row(b, k + 8) + j)
            panel = dense(panels + (j & -TILE_COLUMNS) * b.rows, b.rows, TILE_COLUMNS)
            store(row(panel, k) + j % TILE_COLUMNS, load(row(b, k) + j, b.columns - j), LANES)
