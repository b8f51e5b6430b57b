# The time loop behind the recurrent kernels, forward and backward.
#
# The idea: pack the weights once for all the time steps, and apply the gates to each tile of
# W h straight from the cache. Rows of the batch never meet, so a thread can run the whole time
# loop on its own rows. Weights too large for one core's cache are split between the threads
# instead, which then meet after every step.

cdef enum:
    CACHED_WEIGHTS = 600000 // REAL_BYTES
    SCAN_ROWS = 3 * TILE_ROWS

ctypedef void (*Cell)(
    const Scan* s, Py_ssize_t t, Py_ssize_t b, Py_ssize_t unit, Py_ssize_t n, const real* hidden
) noexcept nogil

cdef struct Scan:
    Cell cell  # one step of one batch row's units [unit, unit + n)
    bint backward
    int kind, gate_count
    Py_ssize_t length, batch, width, bands
    Py_ssize_t turn, last_turn  # the time steps under way, in the order in which they are taken
    Matrix weight
    real* packed
    const real* bias
    const Arg* gates
    const Arg* states
    const Arg* memory  # the LSTM's cells, or what the GRU recalled
    const Arg* grad
    const Arg* grad_inputs
    const Arg* grad_hidden
    Matrix grad_state, grad_cell


cdef inline real* at(const Arg* array, Py_ssize_t t, Py_ssize_t b, Py_ssize_t unit) noexcept nogil:
    return reals(array) + t * array.steps[0] + b * array.steps[1] + unit


cdef inline Matrix weight_panel(const Scan* s, Py_ssize_t unit) noexcept nogil:
    """The packed weights that lead to a panel of units: one (H, TILE_COLUMNS) block a gate."""
    return dense(s.packed + unit * s.weight.rows, s.weight.rows, TILE_COLUMNS)


cdef void pack_weights_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Scan* s = <const Scan*>job
    cdef Py_ssize_t unit, gate
    cdef Matrix block
    for unit from start * TILE_COLUMNS <= unit < stop * TILE_COLUMNS by TILE_COLUMNS:
        for gate in range(s.gate_count):
            block = rows_of(s.weight, gate * s.width, s.width)
            copy_matrix(
                columns_of(block if s.backward else transposed(block), unit, TILE_COLUMNS),
                rows_of(weight_panel(s, unit), gate * s.width, s.width),
            )


cdef void scan_tile(
    const Scan* s, Py_ssize_t turn, Py_ssize_t first, Py_ssize_t rows, Py_ssize_t unit,
    real* scratch,
) noexcept nogil:
    """One time step of some batch rows and one panel of units: a product, and then the cell."""
    cdef Py_ssize_t b, gate, n = min(<Py_ssize_t>TILE_COLUMNS, s.width - unit)
    cdef Py_ssize_t t = s.length - 1 - turn if s.backward else turn
    cdef Matrix before, hidden = dense(scratch, rows, s.gate_count * TILE_COLUMNS)
    cdef Matrix weights = weight_panel(s, unit)
    if not s.backward:
        before = rows_of(matrix_in(s.states, s.states, t), first, rows)
        for gate in range(s.gate_count):
            prefetch_matrix(
                Matrix(at(s.gates, t, first, gate * s.width + unit), rows, n, s.gates.steps[1], 1)
            )
            multiply(
                before,
                rows_of(weights, gate * s.width, s.width),
                columns_of(hidden, gate * TILE_COLUMNS, n),
                False,
            )
    elif turn > 0:
        before = rows_of(matrix_in(s.grad_hidden, s.grad_hidden, t + 1), first, rows)
        for gate in range(s.gate_count):
            multiply(
                columns_of(before, gate * s.width, s.width),
                rows_of(weights, gate * s.width, s.width),
                columns_of(rows_of(s.grad_state, first, rows), unit, n),
                True,
            )
    if t >= 0:  # the backward pass ends with a product alone, for the initial state
        for b in range(rows):
            s.cell(s, t, first + b, unit, n, row(hidden, b))


cdef void own_rows_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Scan* s = <const Scan*>job
    cdef Py_ssize_t turn, unit, first
    for turn in range(s.turn, s.last_turn + 1):
        for unit from 0 <= unit < s.width by TILE_COLUMNS:
            for first from start <= first < stop by SCAN_ROWS:
                scan_tile(s, turn, first, min(<Py_ssize_t>SCAN_ROWS, stop - first), unit, scratch)


cdef void own_units_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Scan* s = <const Scan*>job
    cdef Py_ssize_t item, first, last
    for item in range(start, stop):
        first, last = item % s.bands * s.batch // s.bands, (item % s.bands + 1) * s.batch // s.bands
        scan_tile(s, s.turn, first, last - first, item // s.bands * TILE_COLUMNS, scratch)


cdef int scan(Team* team, Scan* s, Cell cell, int gate_count, const Arg* weight) except -1 nogil:
    s.cell, s.gate_count, s.weight = cell, gate_count, matrix(weight)
    s.length, s.batch, s.width = s.gates.shape[0], s.gates.shape[1], s.weight.columns
    cdef Py_ssize_t count, turns = s.length + s.backward, panels = ceil_div(s.width, TILE_COLUMNS)
    cdef Py_ssize_t scratch = SCAN_ROWS * gate_count * TILE_COLUMNS
    cdef double step_cycles = max(s.batch, 4) * s.weight.rows * (s.width / 2.0 + 30) / LANES
    s.packed = reserve(&team.shared, panels * TILE_COLUMNS * s.weight.rows)
    share(team, pack_weights_task, s, panels, weight.size * 4.0 / LANES)
    s.turn, s.bands = 0, ceil_div(s.batch, SCAN_ROWS)
    while s.turn < turns:
        if weight.size <= CACHED_WEIGHTS and s.batch >= 2 * team.threads:
            # No more steps than make one round, so that a thread's rows are not split up.
            count = min(turns - s.turn, max(1, <Py_ssize_t>(ROUND_CYCLES / (1 + step_cycles))))
            s.last_turn = s.turn + count - 1
            share(team, own_rows_task, s, s.batch, count * step_cycles, scratch)
        else:
            s.last_turn = s.turn
            share(team, own_units_task, s, panels * s.bands, step_cycles, scratch)
        s.turn = s.last_turn + 1
    return 0
