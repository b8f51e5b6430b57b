# Implements backends/python/matmul.py.
#
# The idea: cut the product into blocks that stay in the caches. A block of b is packed once and
# stays in the second-level cache while strips of a, six rows each, sweep across it. A tile
# takes a's entries one at a time, so as a rule a is read where it lies, whatever its strides.

cdef enum:
    BLOCK_DEPTH = 1536 // REAL_BYTES
    BLOCK_ENTRIES = TILE_COLUMNS * (6144 - 1024 * TILE_VECTORS)  # 512 KB of b; 256 KB on AVX2
    SMALL_ENTRIES = 32768 // REAL_BYTES  # what the first-level cache holds
    WIDE = 256  # columns
    COPY_STEP = BLOCK_DEPTH + LANES
    MATMUL_SCRATCH = BLOCK_ENTRIES + 8 * COPY_STEP
    CELL_CYCLES = 8 * ROUND_CYCLES  # smaller cells would spend a part of their time on packing

# Work on a finished part of c, whose corner is at (i, j), while it is still in the cache.
ctypedef void (*Epilogue)(const void* job, Matrix part, Py_ssize_t i, Py_ssize_t j) noexcept nogil

cdef struct Product:
    Matrix a, b, c
    Epilogue epilogue
    const void* epilogue_job
    Py_ssize_t row_parts, column_parts  # the grid that cuts c up between threads

cdef struct Batch:
    const Arg* args
    Product first


cdef inline void finish(const Product* p, Matrix part, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    if p.epilogue != NULL:
        p.epilogue(p.epilogue_job, part, i, j)


cdef inline Py_ssize_t block_depth(const Product* p) noexcept nogil:
    """How much of the inner dimension a block takes. This alone decides the order of the sums."""
    cdef Py_ssize_t inner = max(p.a.columns, 1), most = BLOCK_DEPTH
    if p.b.column_step == 1 and p.c.rows <= 2 * TILE_ROWS and p.c.columns > WIDE:
        most = 16  # a large b that is read only once streams best a few rows at a time
    elif p.a.column_step == 1 and p.c.columns <= 2 * TILE_COLUMNS:
        most = 2 * BLOCK_DEPTH  # with a narrow b it is a that streams, best in long runs
    return ceil_div(inner, ceil_div(inner, most))


cdef inline void multiply_strip(
    Matrix strip, Matrix panel, Py_ssize_t panel_step, Matrix c, bint add, Matrix* upcoming
) noexcept nogil:
    """A row of tiles. Each fetches the next strip of a transposed a, or some of the next block."""
    cdef Py_ssize_t j
    cdef Matrix part
    cdef Ahead ahead = Ahead(strip.data + 2 * LINE * (strip.column_step != 1), strip.column_step)
    for j from 0 <= j < c.columns by TILE_COLUMNS:
        if upcoming.columns > 0 and strip.column_step == 1:
            ahead = Ahead(upcoming.data, upcoming.row_step)
            upcoming[0] = columns_of(upcoming[0], LINE, upcoming.columns)
        part = columns_of(c, j, TILE_COLUMNS)
        multiply_panel(&strip, &panel, &part, add, ahead)
        panel.data += panel_step


cdef void blocked_product(
    const Product* p, Matrix a, Matrix b, Matrix c, Py_ssize_t top, Py_ssize_t left, real* scratch
) noexcept nogil:
    cdef Py_ssize_t i, j, k, panel_step, inner = max(a.columns, 1), depth = block_depth(p)
    cdef bint in_place = b.column_step == 1 and (
        a.rows <= 2 * TILE_ROWS or inner * llabs(b.row_step) <= SMALL_ENTRIES
    )
    cdef Py_ssize_t panels = ceil_div(c.columns, TILE_COLUMNS)
    cdef Py_ssize_t most = BLOCK_ENTRIES // TILE_COLUMNS // max(depth, 32)
    if a.rows <= 128 and (b.column_step != 1 or inner * b.columns <= BLOCK_ENTRIES):
        most = 1  # a is small, so it is what stays cached; use each panel as soon as it is packed
    cdef Py_ssize_t width = ceil_div(panels, ceil_div(panels, most)) * TILE_COLUMNS
    cdef Py_ssize_t height = TILE_ROWS
    if depth * min(width, c.columns) <= 64 * TILE_COLUMNS and panels <= 2:
        height *= 8  # one such strip is too little work to pay for setting it up
    # Entries a whole page apart evict each other from the cache, which narrow tiles cannot hide.
    cdef bint strip_collides = (
        TILE_VECTORS == 2 and a.column_step * REAL_BYTES % 4096 == 0 and panels > 2
    )
    cdef Matrix block, upcoming, strip, copy, part

    for j from 0 <= j < c.columns by width:
        for k from 0 <= k < inner by depth:
            block, panel_step = columns_of(rows_of(b, k, depth), j, width), TILE_COLUMNS
            upcoming = columns_of(rows_of(b, k + depth, depth), j, width)
            if in_place or b.column_step != 1 or upcoming.rows <= 0:
                upcoming.columns = 0
            if not in_place:
                pack(block, scratch)
                block = dense(scratch, block.rows, TILE_COLUMNS)
                panel_step = block.rows * TILE_COLUMNS
            i = 0
            while i < c.rows:  # the last strip may have up to 8 rows, which make two even tiles
                strip = columns_of(rows_of(a, i, height if c.rows - i > 8 else 8), k, depth)
                part = columns_of(rows_of(c, i, strip.rows), j, width)
                if strip_collides:
                    copy = Matrix(scratch + BLOCK_ENTRIES, strip.rows, strip.columns, COPY_STEP, 1)
                    copy_matrix(strip, copy)
                    strip = copy
                multiply_strip(strip, block, panel_step, part, k > 0, &upcoming)
                if k + depth >= inner:
                    finish(p, part, top + i, left + j)
                i += strip.rows


cdef void product_part(const Product* p, Py_ssize_t part, real* scratch) noexcept nogil:
    """One cell of the grid. The strategy depends on the whole shape, never on the cell's."""
    cdef Py_ssize_t height = ceil_div(p.c.rows, p.row_parts)
    cdef Py_ssize_t width = round_up(ceil_div(p.c.columns, p.column_parts), LANES)
    cdef Py_ssize_t top = part // p.column_parts * height, left = part % p.column_parts * width
    if top >= p.c.rows or left >= p.c.columns:
        return
    cdef Matrix a = rows_of(p.a, top, height), b = columns_of(p.b, left, width)
    cdef Matrix c = columns_of(rows_of(p.c, top, height), left, width)
    cdef bint dots = a.column_step == 1 and b.row_step == 1
    if dots and is_few(p.c.rows, a.columns):
        dot_product(a, b, c)
    elif dots and p.c.columns <= 4 and a.columns >= LANES:
        dot_product(transposed(b), transposed(a), transposed(c))
    elif p.c.rows == 1 and b.column_step == 1 and p.c.columns > WIDE:
        row_product(a, b, c)
    else:
        blocked_product(p, a, b, c, top, left, scratch)  # which finishes strip by strip
        return
    finish(p, c, top, left)


cdef inline double product_cycles(double rows, double inner, double columns) noexcept nogil:
    """Two vector multiply-adds a cycle, plus fetching and packing the operands."""
    cdef double entries = rows * inner + 2 * inner * columns + rows * columns
    return (rows * inner * max(columns, <double>LANES) / 2 + 3 * entries) / LANES


cdef Py_ssize_t choose_grid(Product* p, Py_ssize_t parts) noexcept nogil:
    """Cut c into cells so that the slowest is as quick as can be, and give their number.

    That is `parts`, or a multiple if Ctrl-C would otherwise wait too long for a cell to end.
    """
    cdef Py_ssize_t down, width
    cdef double cycles = product_cycles(p.c.rows, p.a.columns, p.c.columns), best = INFINITY
    while cycles / parts > CELL_CYCLES and 2 * parts * LANES <= p.c.rows * p.c.columns:
        parts *= 2
    for down in range(parts, 0, -1):
        if parts % down == 0:
            width = round_up(ceil_div(p.c.columns, parts // down), LANES)
            cycles = product_cycles(ceil_div(p.c.rows, down), p.a.columns, width)
            if cycles < 0.97 * best:  # near a tie, split by rows, as the other kernels do
                best, p.row_parts, p.column_parts = cycles, down, parts // down
    return parts


cdef void product_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef Py_ssize_t part
    for part in range(start, stop):
        product_part(<const Product*>job, part, scratch)


cdef int product(
    Team* team, Matrix a, Matrix b, Matrix c, Epilogue epilogue=NULL, const void* job=NULL
) except -1 nogil:
    """c = a b, on as many threads as pay."""
    if c.columns == 1 and c.row_step == 1 and a.row_step == 1 and epilogue == NULL:
        a, b, c = transposed(b), transposed(a), transposed(c)  # one row fills the vectors
    cdef Product p = Product(a, b, c, epilogue, job, 1, 1)
    cdef double cycles = product_cycles(c.rows, a.columns, c.columns)
    cdef Py_ssize_t parts = choose_grid(&p, threads_for(team, cycles))
    return share(team, product_task, &p, parts, cycles, MATMUL_SCRATCH)


cdef void batch_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Arg* args = (<const Batch*>job).args
    cdef Product p = (<const Batch*>job).first
    cdef Py_ssize_t item, parts = p.row_parts * p.column_parts
    for item in range(start, stop):
        p.a = matrix_in(&args[0], &args[2], item // parts)
        p.b = matrix_in(&args[1], &args[2], item // parts)
        p.c = matrix_in(&args[2], &args[2], item // parts)
        product_part(&p, item % parts, scratch)


cdef int matmul(const Arg* args, Team* team) except -1 nogil:
    cdef Matrix a = matrix(&args[0]), b = matrix(&args[1]), c = matrix(&args[2])
    if args[2].size == c.rows * c.columns:
        return product(team, a, b, c)
    cdef Py_ssize_t count = args[2].size // (c.rows * c.columns)
    cdef double cycles = count * (200 + product_cycles(c.rows, a.columns, c.columns))
    cdef Py_ssize_t threads = threads_for(team, cycles)
    cdef Py_ssize_t parts = 1 if count % threads == 0 or count > 8 * threads else threads
    cdef Batch batch = Batch(args, Product(a, b, c, NULL, NULL, 1, 1))
    parts = choose_grid(&batch.first, parts)
    return share(team, batch_task, &batch, count * parts, cycles, MATMUL_SCRATCH)
