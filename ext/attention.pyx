# Implements backends/python/attention.py.
#
# The idea: never build the T × S weights. A panel of queries meets the keys a block at a time,
# keeping a running peak and total for its softmax; the backward pass makes each block again
# from the two. Blocks are held transposed, one query to a lane, so the softmax never has to
# look across a vector, and lanes that the causal mask hides are skipped. A lone query, as in
# decoding, would leave most lanes idle, so there the lanes hold keys.

cdef enum:
    QUERIES = TILE_COLUMNS
    KEYS = 16 * TILE_ROWS
    DIAGONAL_KEYS = 16  # small blocks follow the causal edge closely

# One head's arrays, and the working memory for one panel of its queries.
cdef struct Head:
    Matrix q, k, v, mask, out, memo
    Py_ssize_t number, diagonal
    double scale, p
    uint64_t key
    Matrix queries  # (D, QUERIES): the panel, transposed and scaled
    Matrix notes  # (2, QUERIES): each query's peak, and 1 / its total
    real* weights  # KEYS × QUERIES
    real* spare  # KEYS × QUERIES
    real* free

# Keys [key, key + keys) against the panel's lanes [lane, lane + lanes).
cdef struct Block:
    Py_ssize_t top, key, keys, lane, lanes


cdef inline Py_ssize_t attention_scratch(const Arg* args) noexcept nogil:
    return QUERIES * (3 * KEYS + 2 * args[0].shape[3] + args[2].shape[3] + 3)


cdef Head open_head(const Arg* args, Py_ssize_t number, real* scratch) noexcept nogil:
    cdef Head h
    h.q, h.k = matrix_in(&args[0], args, number), matrix_in(&args[1], args, number)
    h.v, h.mask = matrix_in(&args[2], args, number), matrix_in(&args[3], args, number)
    h.out, h.memo = matrix_in(&args[8], args, number), matrix_in(&args[9], args, number)
    h.number, h.scale, h.p, h.key = number, args[5].number, args[6].number, key_of(&args[7])
    h.diagonal = h.k.rows if args[4].data == NULL else args[4].integer
    h.weights, h.spare = scratch, scratch + KEYS * QUERIES
    h.queries = dense(h.spare + KEYS * QUERIES, h.q.columns, QUERIES)
    h.notes = dense(row(h.queries, h.queries.rows), 2, QUERIES)
    h.free = row(h.notes, 2)
    return h


cdef inline void scale_lanes(Matrix panel, Py_ssize_t first, vec factor) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(panel.rows):
        store(row(panel, j) + first, load(row(panel, j) + first, LANES) * factor, LANES)


cdef inline Py_ssize_t lanes_used(const Head* h, Py_ssize_t top) noexcept nogil:
    return round_up(min(<Py_ssize_t>QUERIES, h.q.rows - top), LANES)


cdef void load_panel(Matrix rows, Py_ssize_t top, Matrix panel, double scale) noexcept nogil:
    """panel = scale · rows[top : top + QUERIES]ᵀ, padded with zeros to whole vectors."""
    cdef Py_ssize_t i
    rows = rows_of(rows, top, QUERIES)
    panel.columns = round_up(rows.rows, LANES)
    if rows.rows < panel.columns:
        fill_matrix(columns_of(panel, panel.columns - LANES, LANES), 0)
    copy_matrix(transposed(rows), panel)
    if scale != 1:
        for i from 0 <= i < panel.columns by LANES:
            scale_lanes(panel, i, splat(scale))


cdef inline void store_panel(Matrix panel, Matrix rows, Py_ssize_t top) noexcept nogil:
    rows = rows_of(rows, top, QUERIES)
    copy_matrix(transposed(columns_of(panel, 0, rows.rows)), rows)


cdef inline bint next_block(const Head* h, Block* b) noexcept nogil:
    """Move on to the next keys that some query of the panel sees, if there are any."""
    cdef Py_ssize_t queries = min(<Py_ssize_t>QUERIES, h.q.rows - b.top)
    cdef Py_ssize_t edge = b.top + h.diagonal  # the last key that the panel's first query sees
    cdef Py_ssize_t stop = min(h.k.rows, edge + queries)
    b.key += b.keys
    b.keys = min(stop - b.key, max(<Py_ssize_t>DIAGONAL_KEYS, min(<Py_ssize_t>KEYS, edge - b.key)))
    b.lane = max(0, b.key - edge) // LANES * LANES
    b.lanes = lanes_used(h, b.top) - b.lane
    return b.keys > 0


cdef inline Matrix block_in(real* memory, Block b) noexcept nogil:
    return Matrix(memory + b.lane, b.keys, b.lanes, QUERIES, 1)


cdef inline Matrix lanes_of(Matrix panel, Block b) noexcept nogil:
    return columns_of(panel, b.lane, b.lanes)


cdef void score_block(const Head* h, Block b) noexcept nogil:
    """weights = the block's masked scores."""
    cdef Matrix scores = block_in(h.weights, b), added = block_in(h.spare, b), mask
    cdef Py_ssize_t i, j, first_query = b.top + b.lane, hidden
    cdef real* entry
    multiply(rows_of(h.k, b.key, b.keys), lanes_of(h.queries, b), scores, False)
    if h.mask.data != NULL:
        mask = transposed(columns_of(rows_of(h.mask, first_query, b.lanes), b.key, b.keys))
        if mask.column_step == 0:  # a padding mask, the same for every query
            for j in range(b.keys):
                fill(row(added, j), row(mask, j)[0], b.lanes)
        else:
            copy_matrix(mask, added)
        for j in range(b.keys):
            add_row(row(added, j), row(scores, j), mask.columns)
    for j in range(max(0, first_query + h.diagonal + 1 - b.key), b.keys):
        hidden = b.key + j - h.diagonal - first_query
        for i from 0 <= i < hidden by LANES:
            entry = row(scores, j) + i
            store(
                entry, choose(first_lanes(hidden - i), splat(-INFINITY), load(entry, LANES)), LANES
            )


cdef void block_dropout(const Head* h, Block b) noexcept nogil:
    """spare = the block's dropout factors."""
    cdef Py_ssize_t j, first = (h.number * h.q.rows + b.top + b.lane) * h.k.rows + b.key
    for j in range(b.keys):
        dropout_factors(h.key, first + j, h.k.rows, h.p, row(block_in(h.spare, b), j), b.lanes)


cdef inline vec column_peak(const real* column, Py_ssize_t keys, vec peak) noexcept nogil:
    cdef vec other = peak
    cdef Py_ssize_t j
    for j in range(0, keys - 1, 2):
        peak = larger(load(column + j * QUERIES, LANES), peak)
        other = larger(load(column + (j + 1) * QUERIES, LANES), other)
    return larger(load(column + (keys - 1) * QUERIES, LANES), larger(peak, other))


cdef Matrix attend_panel(const Head* h, Py_ssize_t top) noexcept nogil:
    """The panel's results, transposed. Its notes are left in h."""
    cdef Matrix mixed = dense(h.free, h.v.columns, QUERIES), weights
    cdef real* peaks = row(h.notes, 0)
    cdef real* totals = row(h.notes, 1)
    cdef real* entry
    cdef Block b = Block(top, 0, 0, 0, 0)
    cdef vec old_peak, peak, fade, term, total
    cdef Py_ssize_t i, j
    load_panel(h.q, top, h.queries, h.scale)
    mixed.columns = lanes_used(h, top)
    fill_matrix(mixed, 0)
    fill(peaks, -INFINITY, QUERIES)
    fill(totals, 0, QUERIES)
    while next_block(h, &b):
        score_block(h, b)
        for i from b.lane <= i < b.lane + b.lanes by LANES:
            old_peak = load(peaks + i, LANES)
            peak = column_peak(h.weights + i, b.keys, old_peak)
            store(peaks + i, peak, LANES)
            peak, total = peak_or_zero(peak), splat(0)
            for j in range(b.keys):
                entry = h.weights + j * QUERIES + i
                term = exp_nonpositive(load(entry, LANES) - peak)
                total += term
                store(entry, term, LANES)
            fade = exp_nonpositive(old_peak - peak)  # earlier terms were against the old peak
            store(totals + i, fma(load(totals + i, LANES), fade, total), LANES)
            if b.key > 0:
                scale_lanes(mixed, i, fade)
        weights = block_in(h.weights, b)
        if h.p > 0:
            block_dropout(h, b)
            for j in range(b.keys):
                multiply_row(
                    row(weights, j), row(block_in(h.spare, b), j), row(weights, j), b.lanes
                )
        multiply(transposed(rows_of(h.v, b.key, b.keys)), weights, lanes_of(mixed, b), True)
    for i from 0 <= i < mixed.columns by LANES:
        store(peaks + i, peak_or_zero(load(peaks + i, LANES)), LANES)
        store(totals + i, inverse_or_zero(load(totals + i, LANES)), LANES)
        scale_lanes(mixed, i, load(totals + i, LANES))
    return mixed


cdef inline bint is_lone(const Head* h) noexcept nogil:
    return h.q.rows == 1 and h.p == 0 and h.q.columns >= LANES and h.k.rows <= KEYS * QUERIES


cdef void attend_lone_query(const Head* h) noexcept nogil:
    """The definition as it stands: one row of scores, its softmax, and the sum that it weights."""
    cdef Py_ssize_t keys = max(0, min(h.k.rows, h.diagonal + 1))
    cdef Matrix weights = dense(h.weights, 1, keys)
    cdef vec total
    dot_product(h.q, transposed(rows_of(h.k, 0, keys)), weights)
    scale_and_shift(h.weights, splat(h.scale), splat(0), h.weights, keys)
    if h.mask.data != NULL:
        add_row(h.mask.data, h.weights, keys)
    total = sum_exps(h.weights, row_peak(h.weights, keys), h.weights, keys)
    scale_and_shift(h.weights, inverse_or_zero(total), splat(0), h.weights, keys)
    multiply(weights, rows_of(h.v, 0, keys), h.out, False)
    fill(h.memo.data, 0, 2)  # the backward pass rounds otherwise, and makes its own notes


cdef inline void prefetch_head(const Arg* args, Py_ssize_t number, int count) noexcept nogil:
    """A short head is too little work to hide the wait for its rows, so ask for them early."""
    cdef int i
    if number < args[0].shape[0] * args[0].shape[1] and args[1].shape[2] <= 2 * LANES:
        for i in range(count):
            if args[i].data != NULL and args[i].ndim == 4 and i != 3:
                prefetch_matrix(rows_of(matrix_in(&args[i], args, number), 0, 2 * LANES))


cdef void attention_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Arg* args = <const Arg*>job
    cdef Py_ssize_t item, turn, top, panels = ceil_div(args[0].shape[2], QUERIES)
    cdef Head h
    for item in range(start, stop):
        h, turn = open_head(args, item // panels, scratch), item % panels
        prefetch_head(args, item // panels + 1, 9)
        if is_lone(&h):
            attend_lone_query(&h)
            continue
        # Causal panels get dearer down the sequence; taking both ends in turn evens out the work.
        top = (panels - 1 - turn // 2 if turn % 2 else turn // 2) * QUERIES
        store_panel(attend_panel(&h, top), h.out, top)
        store_panel(h.notes, h.memo, top)


cdef inline double attention_cycles(const Arg* args) noexcept nogil:
    cdef double vectors = args[0].shape[0] * args[0].shape[1] * ceil_div(args[0].shape[2], LANES)
    return vectors * (500 + args[1].shape[2] * (10 + (args[0].shape[3] + args[2].shape[3]) / 2.0))


cdef int attention(const Arg* args, Team* team) except -1 nogil:
    cdef Py_ssize_t heads = args[0].shape[0] * args[0].shape[1]
    cdef Py_ssize_t items = heads * ceil_div(args[0].shape[2], QUERIES)
    return share(team, attention_task, args, items, attention_cycles(args), attention_scratch(args))


cdef void attend_panel_backward(
    const Head* h, Py_ssize_t top, Matrix grad, Matrix grad_q, Matrix grad_k, Matrix grad_v
) noexcept nogil:
    cdef Matrix grad_mixed = dense(h.free, h.v.columns, QUERIES)
    cdef Matrix grad_queries = dense(row(grad_mixed, grad_mixed.rows), h.q.columns, QUERIES)
    cdef Matrix notes = h.notes, weights, slopes
    # Σ_j weight_j · ∂L/∂weight_j, which is out · grad
    cdef real* expected = row(grad_queries, grad_queries.rows)
    cdef real* grad_weights = expected + QUERIES
    cdef Block b = Block(top, 0, 0, 0, 0)
    cdef vec peak, inverse_total, mean, weight, grad_weight, kept, scale = splat(h.scale)
    cdef Py_ssize_t i, j, at, queries
    cdef bint drops = h.p > 0
    if is_lone(h):
        attend_panel(h, top)
    else:
        load_panel(h.q, top, h.queries, h.scale)
        load_panel(h.memo, top, notes, 1)
    load_panel(grad, top, grad_mixed, 1)
    grad_queries.columns = lanes_used(h, top)
    fill_matrix(grad_queries, 0)
    fill(expected, 0, QUERIES)
    for i in range(min(<Py_ssize_t>QUERIES, h.q.rows - top)):
        expected[i] = lane(dot(row(h.out, top + i), row(grad, top + i), grad.columns), 0)
    while next_block(h, &b):
        score_block(h, b)
        multiply(
            rows_of(h.v, b.key, b.keys), lanes_of(grad_mixed, b), block_in(grad_weights, b), False
        )
        if drops:
            block_dropout(h, b)
        for i from b.lane <= i < b.lane + b.lanes by LANES:
            peak, inverse_total = load(row(notes, 0) + i, LANES), load(row(notes, 1) + i, LANES)
            mean = load(expected + i, LANES)
            for j in range(b.keys):
                at = j * QUERIES + i
                weight = exp_nonpositive(load(h.weights + at, LANES) - peak) * inverse_total
                kept = load(h.spare + at, LANES) if drops else splat(1)
                grad_weight = load(grad_weights + at, LANES) * kept
                store(h.weights + at, weight * kept, LANES)
                store(grad_weights + at, weight * scale * (grad_weight - mean), LANES)
        queries = min(b.lanes, h.q.rows - top - b.lane)
        weights, slopes = block_in(h.weights, b), block_in(grad_weights, b)
        multiply(transposed(rows_of(h.k, b.key, b.keys)), slopes, lanes_of(grad_queries, b), True)
        weights.columns = slopes.columns = queries  # leave out the padding
        multiply(
            weights, rows_of(grad, top + b.lane, queries), rows_of(grad_v, b.key, b.keys), True
        )
        multiply(slopes, rows_of(h.q, top + b.lane, queries), rows_of(grad_k, b.key, b.keys), True)
    store_panel(grad_queries, grad_q, top)


cdef void attention_backward_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Arg* args = <const Arg*>job
    cdef Matrix grad, grad_q, grad_k, grad_v
    cdef Py_ssize_t number, top
    cdef Head h
    for number in range(start, stop):
        h = open_head(args, number, scratch)
        prefetch_head(args, number + 1, 14)
        grad, grad_q = matrix_in(&args[10], args, number), matrix_in(&args[11], args, number)
        grad_k, grad_v = matrix_in(&args[12], args, number), matrix_in(&args[13], args, number)
        fill_matrix(grad_k, 0)
        fill_matrix(grad_v, 0)
        for top from 0 <= top < h.q.rows by QUERIES:
            attend_panel_backward(&h, top, grad, grad_q, grad_k, grad_v)


cdef int attention_backward(const Arg* args, Team* team) except -1 nogil:
    cdef Py_ssize_t heads = args[0].shape[0] * args[0].shape[1]
    cdef double cycles = 2.5 * attention_cycles(args)
    return share(team, attention_backward_task, args, heads, cycles, attention_scratch(args))
