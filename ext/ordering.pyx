# Implements cumsum of backends/python/ordering.py.
#
# The idea: each total waits for the one before, so all that can be done is to keep it in a
# register, and to share the rows between threads.


cdef inline void running_totals(const Arg* args, Py_ssize_t r, number* buffer) noexcept nogil:
    cdef Py_ssize_t first, i, n
    cdef const number* values
    cdef double float_total = 0
    cdef int64_t integer_total = 0
    cdef Arg lines[2]
    for i in range(2):
        line_of(&args[i], r, 0, &lines[i])
    for first from 0 <= first < args[0].shape[1] by BLOCK:
        n = min(<Py_ssize_t>BLOCK, args[0].shape[1] - first)
        values = read_block(&lines[0], first, n, buffer)
        for i in range(n):
            if number is real:
                float_total += values[i]
                buffer[i] = float_total
            else:
                integer_total += values[i]
                buffer[i] = integer_total
        transfer(&lines[1], first, n, buffer, True)


cdef void cumsum_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Arg* args = <const Arg*>job
    cdef Py_ssize_t r
    for r in range(start, stop):
        if is_float(&args[0]):
            running_totals(args, r, scratch)
        else:
            running_totals(args, r, <int64_t*>scratch)


cdef int cumsum(const Arg* args, Team* team) except -1 nogil:
    return share(team, cumsum_task, args, args[0].shape[0], args[0].size * 3.0, BLOCK)
