# Implements backends/python/optimizers.py.
#
# The idea: one call, and one pass over memory, does the whole step. Each thread takes the same
# share of every parameter: the rows whose gradient it has just worked out, and still has cached.

cdef enum:
    CHUNK = 1024
    SHARES = 1024

# Work on entries [first, first + n) of one parameter, which are chunk number `chunk` and on.
ctypedef void (*Update)(
    const Sweep* job, Py_ssize_t param, Py_ssize_t first, Py_ssize_t n, Py_ssize_t chunk
) noexcept nogil

cdef struct Sweep:
    Update update
    const Arg* args  # the first is the list that is swept
    double factor
    double* partials


cdef Py_ssize_t count_chunks(const Arg* arrays) noexcept nogil:
    cdef Py_ssize_t i, chunks = 0
    for i in range(arrays.size):
        chunks += ceil_div(arrays.items[i].size, CHUNK)
    return chunks


cdef void sweep_task(
    const void* data, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Sweep* job = <const Sweep*>data
    cdef Py_ssize_t param, size, chunks, first, last, before = 0
    for param in range(job.args.size):
        size = job.args.items[param].size
        chunks = ceil_div(size, CHUNK)
        first, last = chunks * start // SHARES * CHUNK, min(size, chunks * stop // SHARES * CHUNK)
        if first < last:
            job.update(job, param, first, last - first, before + first // CHUNK)
        before += chunks


cdef int sweep(Team* team, Sweep* job, double vector_cycles) except -1 nogil:
    cdef Py_ssize_t i, entries = 0
    for i in range(job.args.size):
        entries += job.args.items[i].size
    return share(team, sweep_task, job, SHARES, entries * vector_cycles / LANES)


cdef inline int64_t* step_count(const Arg* steps, Py_ssize_t param) noexcept nogil:
    return <int64_t*>steps.items[param].data


cdef int take_step(Team* team, Update update, const Arg* args, const Arg* steps) except -1 nogil:
    cdef Sweep job = Sweep(update, args, 1, NULL)
    cdef Py_ssize_t param
    for param in range(steps.size):
        step_count(steps, param)[0] += 1
    return sweep(team, &job, 16)


cdef void sgd_update(
    const Sweep* job, Py_ssize_t param, Py_ssize_t first, Py_ssize_t n, Py_ssize_t chunk
) noexcept nogil:
    cdef const Arg* args = job.args
    cdef const double* settings = <const double*>args[4].data
    cdef real* weights = reals(&args[0].items[param]) + first
    cdef const real* grads = reals(&args[1].items[param]) + first
    cdef real* velocities = NULL if args[2].data == NULL else reals(&args[2].items[param]) + first
    cdef vec rate = splat(settings[0]), momentum = splat(settings[1])
    cdef vec undamped = splat(1 - settings[2]), decay = splat(settings[3]), weight, grad, velocity
    cdef bint decays = settings[3] != 0, nesterov = args[5].integer
    cdef bint moving = step_count(&args[3], param)[0] > 1
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        weight, grad = load(weights + i, n - i), load(grads + i, n - i)
        if decays:
            grad = fma(decay, weight, grad)
        if velocities != NULL:
            velocity = grad
            if moving:
                velocity = fma(momentum, load(velocities + i, n - i), undamped * grad)
            store(velocities + i, velocity, n - i)
            grad = fma(momentum, velocity, grad) if nesterov else velocity
        store(weights + i, fma(-rate, grad, weight), n - i)


cdef int sgd_step(const Arg* args, Team* team) except -1 nogil:
    return take_step(team, sgd_update, args, &args[3])


cdef void adam_update(
    const Sweep* job, Py_ssize_t param, Py_ssize_t first, Py_ssize_t n, Py_ssize_t chunk
) noexcept nogil:
    cdef const Arg* args = job.args
    cdef const double* settings = <const double*>args[5].data
    cdef double rate = settings[0], beta1 = settings[1], beta2 = settings[2], decay = settings[4]
    cdef double step = step_count(&args[4], param)[0]
    cdef real* weights = reals(&args[0].items[param]) + first
    cdef const real* grads = reals(&args[1].items[param]) + first
    cdef real* means = reals(&args[2].items[param]) + first
    cdef real* squares = reals(&args[3].items[param]) + first
    cdef bint decoupled = args[6].integer
    cdef vec stride = splat(-rate / (1 - math.pow(beta1, step))), eps = splat(settings[3])
    cdef vec correction = splat(1 / math.sqrt(1 - math.pow(beta2, step)))
    cdef vec shrink = splat(1 - rate * decay if decoupled else 1), weight, grad, mean, square
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        weight, grad = load(weights + i, n - i), load(grads + i, n - i)
        if decay != 0 and not decoupled:
            grad = fma(splat(decay), weight, grad)
        mean = fma(splat(beta1), load(means + i, n - i), splat(1 - beta1) * grad)
        square = fma(splat(beta2), load(squares + i, n - i), splat(1 - beta2) * grad * grad)
        store(means + i, mean, n - i)
        store(squares + i, square, n - i)
        weight = fma(stride, mean / fma(sqrt(square), correction, eps), weight * shrink)
        store(weights + i, weight, n - i)


cdef int adam_step(const Arg* args, Team* team) except -1 nogil:
    return take_step(team, adam_update, args, &args[4])


cdef void sum_squares(
    const Sweep* job, Py_ssize_t param, Py_ssize_t first, Py_ssize_t n, Py_ssize_t chunk
) noexcept nogil:
    cdef const real* grads = reals(&job.args.items[param]) + first
    cdef vec grad, total, factor = splat(job.factor)
    cdef Py_ssize_t i, start
    for start from 0 <= start < n by CHUNK:
        total = splat(0)
        for i from start <= i < min(n, start + CHUNK) by LANES:
            grad = load(grads + i, n - i) * factor
            total += grad * grad
        job.partials[chunk + start // CHUNK] = lane(lane_sum(total), 0)


cdef double scaled_norm(Team* team, const Arg* grads, double factor) except? -1 nogil:
    """‖g‖, found as ‖factor · g‖ / factor."""
    cdef Py_ssize_t i, chunks = count_chunks(grads)
    cdef Sweep job = Sweep(sum_squares, grads, factor, <double*>reserve(&team.shared, 2 * chunks))
    cdef double total = 0
    sweep(team, &job, 3)
    for i in range(chunks):
        total += job.partials[i]
    return math.sqrt(total) / factor


cdef void scale_gradient(
    const Sweep* job, Py_ssize_t param, Py_ssize_t first, Py_ssize_t n, Py_ssize_t chunk
) noexcept nogil:
    cdef real* grads = reals(&job.args.items[param]) + first
    cdef double factor = job.factor  # it may be too small for a float32
    cdef Py_ssize_t i
    for i in range(n):
        grads[i] = grads[i] * factor


cdef int clip_norm(const Arg* args, Team* team) except -1 nogil:
    cdef double norm = scaled_norm(team, args, 1), far = math.ldexp(1, 80 if SINGLE else 600)
    if norm == INFINITY:  # the squares overflowed
        norm = scaled_norm(team, args, 1 / far)
    elif norm < (1e-12 if SINGLE else 1e-140):  # or they vanished
        norm = scaled_norm(team, args, far)
    reals(&args[2])[0] = norm
    cdef Sweep job = Sweep(scale_gradient, args, args[1].number / (norm + 1e-6), NULL)
    return 0 if job.factor >= 1 else sweep(team, &job, 4)
