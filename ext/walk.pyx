# Reading and writing an array of any dtype and strides as a flat run of numbers.
#
# The idea: the generic kernels work on short contiguous blocks. An operand that already is one
# is used where it lies; any other is gathered into a buffer that stays in the first-level cache.

cdef enum:
    BLOCK = 1024

ctypedef fused number:
    real
    int64_t
    uint8_t

ctypedef fused stored:
    float
    double
    int64_t
    uint8_t


cdef inline bint is_float(const Arg* array) noexcept nogil:
    return array.data != NULL and array.dtype <= FLOAT64


cdef inline bint is_real(const Arg* array) noexcept nogil:
    return array.dtype == (FLOAT32 if SINGLE else FLOAT64)


cdef void flatten(const Arg* array, const Arg* like, Arg* flat) noexcept nogil:
    """`array` broadcast to the shape of `like`, with as few axes as its strides allow."""
    cdef Py_ssize_t size, step
    cdef int axis, own, last = 0
    flat.data, flat.dtype = array.data, array.dtype
    flat.shape[0], flat.steps[0] = 1, 0
    for axis in range(like.ndim):
        size, own = like.shape[axis], axis - (like.ndim - array.ndim)
        if size == 1:
            continue
        step = array.steps[own] if own >= 0 and array.shape[own] != 1 else 0
        if flat.shape[last] == 1 or flat.steps[last] == step * size:
            flat.shape[last] *= size
        else:
            last += 1
            flat.shape[last] = size
        flat.steps[last] = step
    flat.ndim = last + 1


cdef inline void convert_entry(stored* entry, number* value, bint writing) noexcept nogil:
    if not writing:
        value[0] = <number>entry[0]
    elif stored is uint8_t:
        entry[0] = value[0] != 0
    else:
        entry[0] = <stored>value[0]


cdef inline void convert_run(
    stored* entries, Py_ssize_t step, number* values, Py_ssize_t n, bint writing
) noexcept nogil:
    """The C compiler turns the first three loops into vector instructions."""
    cdef Py_ssize_t i
    cdef stored repeated
    if step == 1:
        for i in range(n):
            convert_entry(entries + i, values + i, writing)
    elif step == 2 and not writing:
        for i in range(n):
            convert_entry(entries + 2 * i, values + i, False)
    elif step == 0 and not writing:
        repeated = entries[0]
        for i in range(n):
            values[i] = <number>repeated
    else:
        for i in range(n):
            convert_entry(entries + i * step, values + i, writing)


cdef inline void convert(
    const Arg* flat, Py_ssize_t offset, number* values, Py_ssize_t n, bint writing
) noexcept nogil:
    cdef Py_ssize_t step = flat.steps[flat.ndim - 1]
    if flat.dtype == FLOAT32:
        convert_run(<float*>flat.data + offset, step, values, n, writing)
    elif flat.dtype == FLOAT64:
        convert_run(<double*>flat.data + offset, step, values, n, writing)
    elif flat.dtype == INT64:
        convert_run(<int64_t*>flat.data + offset, step, values, n, writing)
    else:
        convert_run(<uint8_t*>flat.data + offset, step, values, n, writing)


cdef inline Py_ssize_t locate(const Arg* flat, Py_ssize_t start, Py_ssize_t* index) noexcept nogil:
    """The offset of entry number `start`; `index` gets its position along each axis."""
    cdef Py_ssize_t offset = 0
    cdef int axis
    for axis in range(flat.ndim - 1, 0, -1):
        index[axis], start = start % flat.shape[axis], start // flat.shape[axis]
        offset += index[axis] * flat.steps[axis]
    index[0] = start
    return offset + start * flat.steps[0]


cdef void transfer(
    const Arg* flat, Py_ssize_t start, Py_ssize_t n, number* values, bint writing
) noexcept nogil:
    """Move entries [start, start + n) to or from `values`, one run of the last axis at a time."""
    cdef Py_ssize_t index[MAX_DIMS]
    cdef Py_ssize_t run, offset = locate(flat, start, index)
    cdef int axis, last = flat.ndim - 1
    while n > 0:
        run = min(n, flat.shape[last] - index[last])
        if writing:
            convert(flat, offset, values, run, True)
        else:
            convert(flat, offset, values, run, False)
        values, n = values + run, n - run
        offset -= index[last] * flat.steps[last]
        index[last] = 0
        for axis in range(last - 1, -1, -1):  # count on, as an odometer does
            index[axis] += 1
            offset += flat.steps[axis]
            if index[axis] < flat.shape[axis]:
                break
            offset -= index[axis] * flat.steps[axis]
            index[axis] = 0


cdef inline number* place_of(
    const Arg* flat, Py_ssize_t start, Py_ssize_t n, number* buffer
) noexcept nogil:
    """Where entries [start, start + n) lie, if they are contiguous `number`s; or else `buffer`."""
    cdef Py_ssize_t index[MAX_DIMS]
    cdef int last = flat.ndim - 1
    cdef DType integer = INT64 if number is int64_t else BOOL
    if flat.steps[last] != 1 or not (is_real(flat) if number is real else flat.dtype == integer):
        return buffer
    cdef Py_ssize_t offset = locate(flat, start, index)
    return <number*>flat.data + offset if index[last] + n <= flat.shape[last] else buffer


cdef inline number* read_block(
    const Arg* flat, Py_ssize_t start, Py_ssize_t n, number* buffer
) noexcept nogil:
    cdef number* values = place_of(flat, start, n, buffer)
    if values == buffer:
        transfer(flat, start, n, buffer, False)
    return values


cdef inline void line_of(
    const Arg* x, Py_ssize_t outer, Py_ssize_t inner, Arg* line
) noexcept nogil:
    """x[outer, :, inner], or x[outer, :] of a matrix."""
    cdef Py_ssize_t offset = outer * x.steps[0] + (inner * x.steps[2] if inner else 0)
    line.data = x.data + offset * entry_bytes(x.dtype)
    line.dtype, line.ndim, line.shape[0], line.steps[0] = x.dtype, 1, x.shape[1], x.steps[1]


cdef inline int64_t id_at(const Arg* ids, Py_ssize_t i) noexcept nogil:
    return (<const int64_t*>ids.data)[i * ids.steps[0]]
