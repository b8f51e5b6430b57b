# Implements backends/python/random.py.
#
# The idea: entry i depends on nothing but (key, i), so the loops below have no chain from one
# entry to the next, and the C compiler turns them into vector instructions.


cdef inline uint64_t key_of(const Arg* key) noexcept nogil:
    return 0 if key.data == NULL else (<const uint64_t*>key.data)[0]


cdef inline uint64_t counter(uint64_t key, uint64_t index) noexcept nogil:
    return key + (index + 1) * 0x9E3779B97F4A7C15ULL


cdef inline uint64_t scramble(uint64_t state) noexcept nogil:
    state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9ULL
    state = (state ^ (state >> 27)) * 0x94D049BB133111EBULL
    return state ^ (state >> 31)


cdef inline uint64_t random_bits(uint64_t key, uint64_t index) noexcept nogil:
    return scramble(counter(key, index))


cdef inline real fraction24(uint64_t random) noexcept nogil:
    return <real><int>(random & 0xFFFFFF) * <real>(1.0 / (1 << 24))


cdef void dropout_factors(
    uint64_t key, Py_ssize_t first, Py_ssize_t step, double p, real* out, Py_ssize_t n
) noexcept nogil:
    """0 or 1/(1 − p) for the entries first, first + step, …"""
    cdef int threshold = <int>math.ceil(p * (1 << 24))
    cdef real kept = 1 / (1 - p) if p < 1 else 0
    cdef uint64_t state = counter(key, first), stride = counter(key, first + step) - state
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = kept if <int>(scramble(state) >> 40) >= threshold else 0
        state += stride


cdef void uniform_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef uint64_t key = key_of(<const Arg*>job)
    cdef real* out = reals(<const Arg*>job + 1)
    cdef Py_ssize_t i
    for i in range(start, stop):
        if SINGLE:
            out[i] = fraction24(random_bits(key, i) >> 40)
        else:
            out[i] = <int64_t>(random_bits(key, i) >> 11) * (1.0 / (<int64_t>1 << 53))


cdef int uniform(const Arg* args, Team* team) except -1 nogil:
    return share(team, uniform_task, args, args[1].size, args[1].size)


cdef void normal_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef uint64_t key = key_of(<const Arg*>job)
    cdef real* out = reals(<const Arg*>job + 1)
    cdef real* u = scratch
    cdef real* v = scratch + BLOCK
    cdef Py_ssize_t first, i, n
    cdef vec radius, angle
    for first from start <= first < stop by BLOCK:
        n = min(<Py_ssize_t>BLOCK, stop - first)
        for i in range(n):
            u[i] = fraction24(random_bits(key, first + i) >> 40)
            v[i] = fraction24(random_bits(key, first + i) >> 16)
        for i from 0 <= i < n by LANES:
            radius = sqrt(splat(-2) * log(1 - load(u + i, n - i)))
            angle = splat(2 * math.M_PI) * (load(v + i, n - i) - 0.5)  # half a turn short
            store(out + first + i, -radius * sine(angle, 1), n - i)


cdef int normal(const Arg* args, Team* team) except -1 nogil:
    return share(team, normal_task, args, args[1].size, args[1].size * 4.0, 2 * BLOCK)


cdef void integers_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Arg* args = <const Arg*>job
    cdef uint64_t key = key_of(&args[0]), low = args[1].integer
    cdef uint64_t span = <uint64_t>args[2].integer - low
    cdef Py_ssize_t i
    for i in range(start, stop):
        (<uint64_t*>args[3].data)[i] = low + random_bits(key, i) % span


cdef int integers(const Arg* args, Team* team) except -1 nogil:
    return share(team, integers_task, args, args[3].size, args[3].size * 12.0)


cdef void dropout_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Arg* args = <const Arg*>job
    cdef Py_ssize_t first, n
    for first from start * BLOCK <= first < stop * BLOCK by BLOCK:
        n = min(<Py_ssize_t>BLOCK, args[0].size - first)
        dropout_factors(key_of(&args[2]), first, 1, args[1].number, scratch, n)
        multiply_row(reals(&args[0]) + first, scratch, reals(&args[3]) + first, n)


cdef int dropout(const Arg* args, Team* team) except -1 nogil:
    return share(team, dropout_task, args, ceil_div(args[0].size, BLOCK), args[0].size, BLOCK)
