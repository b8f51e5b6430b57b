# Implements backends/python/elementwise.py: each operator on a block, for the loop in map.pyx.
#
# The idea: a block is contiguous and of one type, whatever the operands were, so every operator
# is a plain loop over vectors.


cdef inline vec unary_vector(Unary op, vec x) noexcept nogil:
    if op == NEG:
        return -x
    if op == ABS:
        return absolute(x)
    if op == SIGN:
        return truth(less(splat(0), x)) - truth(less(x, splat(0)))
    if op == EXP:
        return exp(x)
    if op == EXPM1:
        return expm1(x)
    if op == LOG:
        return log(x)
    if op == LOG1P:
        return log1p(x)
    if op == SQRT:
        return sqrt(x)
    if op == SIN or op == COS:
        return sine_of_any(x, op == COS)
    if op == ERF:
        return erf(x)
    if op == FLOOR:
        return floor(x)
    if op == CEIL:
        return -floor(-x)
    return rounded(x)


cdef inline vec sine_of_any(vec x, bint cosine) noexcept nogil:
    """A huge angle needs hundreds of digits of π, which the C library has."""
    cdef real lanes[LANES]
    cdef ivec huge = less(splat(4096), absolute(x))
    cdef int i
    if lane(lane_max(truth(huge)), 0) == 0:
        return sine(x, cosine)
    for i in range(LANES):
        lanes[i] = math.cos(lane(x, i)) if cosine else math.sin(lane(x, i))
    return choose(huge, load(lanes, LANES), sine(x, cosine))


cdef inline vec binary_vector(Binary op, vec a, vec b) noexcept nogil:
    if op == ADD:
        return a + b
    if op == SUB:
        return a - b
    if op == MUL:
        return a * b
    if op == DIV:
        return a / b
    if op == MAXIMUM:
        return maximum(a, b)
    if op == MINIMUM:
        return minimum(a, b)
    if op == EQ:
        return truth(equal(a, b))
    if op == NE:
        return truth(~equal(a, b))
    if op == LT:
        return truth(less(a, b))
    if op == LE:
        return truth(less_equal(a, b))
    if op == GT:
        return truth(less(b, a))
    return truth(less_equal(b, a))


cdef inline void binary_run(
    Binary op, const real* a, const real* b, real* out, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        store(out + i, binary_vector(op, load(a + i, n - i), load(b + i, n - i)), n - i)


cdef inline vec power_of_any(vec a, vec b) noexcept nogil:
    """The C library takes the lanes with a special value, a negative base or a large exponent."""
    cdef real lanes[LANES]
    cdef ivec usual = less(splat(0), a) & less(a, splat(INFINITY)) & less(absolute(b), splat(4))
    cdef vec unusual = truth(~usual)
    cdef int i
    if lane(lane_max(unusual), 0) == 0:
        return power(a, b)
    store(lanes, power(a, b), LANES)
    for i in range(LANES):
        if lane(unusual, i):
            lanes[i] = math.pow(lane(a, i), lane(b, i))
    return load(lanes, LANES)


cdef double divide_whole(Binary op, double a, double b) noexcept nogil:
    """Python's // and %, whose special cases do not suit vectors."""
    cdef double remainder = math.fmod(a, b)
    if remainder != 0 and (remainder < 0) != (b < 0):
        remainder += b
        if op == FLOOR_DIVIDE and math.isinf(b) and math.isfinite(a):
            return -1
    if op == REMAINDER:
        return remainder
    return a / b if b == 0 else math.round((a - remainder) / b)


cdef void real_block(Map* job, real** inputs, real* out, Py_ssize_t n) noexcept nogil:
    cdef const real* a = inputs[0]
    cdef const real* b = inputs[1]
    cdef const real* c = inputs[2]
    cdef Py_ssize_t i
    cdef ivec fails
    cdef vec raised
    cdef int op = job.op
    if job.family == ACTIVATION:
        activate(op, a, out, n)
    elif job.family == ACTIVATION_BACKWARD:
        activate_backward(op, a, b, out, n)
    elif job.family == WHERE:
        for i from 0 <= i < n by LANES:
            fails = equal(load(a + i, n - i), splat(0))
            store(out + i, choose(fails, load(c + i, n - i), load(b + i, n - i)), n - i)
    elif job.family == CLAMP:
        for i from 0 <= i < n by LANES:
            raised = maximum(load(a + i, n - i), load(b + i, n - i))
            store(out + i, minimum(raised, load(c + i, n - i)), n - i)
    elif job.family == UNARY:
        for i from 0 <= i < n by LANES:
            store(out + i, unary_vector(<Unary>op, load(a + i, n - i)), n - i)
    elif op == POW:
        for i from 0 <= i < n by LANES:
            store(out + i, power_of_any(load_or(a + i, n - i, splat(1)), load(b + i, n - i)), n - i)
    elif op == FLOOR_DIVIDE or op == REMAINDER:
        for i in range(n):
            out[i] = divide_whole(<Binary>op, a[i], b[i])
    elif op == ADD:  # naming the commonest lets the compiler drop the choice from their loops
        binary_run(ADD, a, b, out, n)
    elif op == MUL:
        binary_run(MUL, a, b, out, n)
    else:
        binary_run(<Binary>op, a, b, out, n)


cdef inline int64_t unary_integer(Unary op, int64_t x) noexcept nogil:
    if op == NEG:
        return -x
    if op == ABS:
        return -x if x < 0 else x
    if op == SIGN:
        return (x > 0) - (x < 0)
    return ~x if op == NOT else x


cdef int64_t integer_power(int64_t base, int64_t exponent) noexcept nogil:
    cdef int64_t result = 1
    if exponent < 0:
        return (base if exponent & 1 else 1) if base == 1 or base == -1 else 0
    while exponent:
        if exponent & 1:
            result *= base
        base, exponent = base * base, exponent >> 1
    return result


cdef inline int64_t binary_integer(Map* job, Binary op, int64_t a, int64_t b) noexcept nogil:
    cdef bint rounded_up
    if op == ADD:
        return a + b
    if op == SUB:
        return a - b
    if op == MUL:
        return a * b
    if op == POW:
        return integer_power(a, b)
    if op == FLOOR_DIVIDE or op == REMAINDER:
        if b == 0:
            job.divided_by_zero = True
        if b == 0 or b == -1:  # the processor traps on these, the second if a is −2⁶³
            return -a if op == FLOOR_DIVIDE else 0
        rounded_up = a % b != 0 and (a < 0) != (b < 0)  # C rounds towards zero
        return a // b - rounded_up if op == FLOOR_DIVIDE else a % b + rounded_up * b
    if op == MAXIMUM:
        return max(a, b)
    if op == MINIMUM:
        return min(a, b)
    if op == AND:
        return a & b
    if op == OR:
        return a | b
    if op == XOR:
        return a ^ b
    if op == EQ or op == NE:
        return (a == b) == (op == EQ)
    if op == LT or op == GE:
        return (a < b) == (op == LT)
    return (a > b) == (op == GT)


cdef inline void integer_run(
    Map* job, Binary op, const whole* a, const whole* b, whole* out, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = <whole>binary_integer(job, op, a[i], b[i])


cdef void integer_block(Map* job, whole** inputs, whole* out, Py_ssize_t n) noexcept nogil:
    cdef const whole* a = inputs[0]
    cdef const whole* b = inputs[1]
    cdef const whole* c = inputs[2]
    cdef Py_ssize_t i
    cdef int known, op = job.op
    if job.family == WHERE:
        for i in range(n):
            out[i] = b[i] if a[i] else c[i]
    elif job.family == CLAMP:
        for i in range(n):
            out[i] = min(max(a[i], b[i]), c[i])
    elif job.family == UNARY:
        for i in range(n):
            out[i] = <whole>unary_integer(<Unary>op, a[i])
    else:
        # This loop unrolls, so each operator gets a loop of its own, with vector instructions.
        for known in range(<int>GE + 1):
            if op == known:
                integer_run(job, <Binary>known, a, b, out, n)


cdef void transposing_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Arg* args = <const Arg*>job
    cdef Py_ssize_t item, top, left, bands = ceil_div(matrix(&args[1]).rows, 64)
    cdef Matrix source, target
    for item in range(start, stop):
        top = item % bands * 64
        source = rows_of(matrix_in(&args[0], &args[1], item // bands), top, 64)
        target = rows_of(matrix_in(&args[1], &args[1], item // bands), top, 64)
        for left in range(0, target.columns, 64):
            copy_matrix(columns_of(source, left, 64), columns_of(target, left, 64))


cdef int copy(const Arg* args, Team* team) except -1 nogil:
    cdef Matrix source, target
    if is_real(&args[0]) and is_real(&args[1]) and args[0].ndim >= 2 and args[1].size:
        source, target = matrix(&args[0]), matrix(&args[1])
        if source.row_step == target.column_step == 1 and min(source.rows, source.columns) >= 4:
            return share(
                team,
                transposing_task,
                args,
                args[1].size // (target.rows * target.columns) * ceil_div(target.rows, 64),
                args[1].size * 6.0 / LANES,
            )
    return map_over(team, COPY, 0, args, 1, 4)


cdef int unary(const Arg* args, Team* team) except -1 nogil:
    return map_over(team, UNARY, args[0].integer, args + 1, 1, 4 if args[0].integer < EXP else 14)


cdef int binary(const Arg* args, Team* team) except -1 nogil:
    cdef bint rare = POW <= args[0].integer <= REMAINDER
    return map_over(team, BINARY, args[0].integer, args + 1, 2, 20 * LANES if rare else 5)


cdef int where(const Arg* args, Team* team) except -1 nogil:
    return map_over(team, WHERE, 0, args, 3, 8)


cdef int clamp(const Arg* args, Team* team) except -1 nogil:
    return map_over(team, CLAMP, 0, args, 3, 6)
