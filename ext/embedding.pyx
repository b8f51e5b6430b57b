# Implements backends/python/embedding.py.
#
# The idea: in the backward pass each thread owns some rows of the table and takes only their
# ids, so repeated tokens add up in order without locks.


cdef int check_token_ids(const Arg* ids, int64_t rows) except -1 nogil:
    cdef int64_t bad = 0
    if find_out_of_range(ids, 0, rows, &bad):
        with gil:
            raise IndexError(
                f"embedding: token id {bad} is out of range for a table of {rows} rows"
            )
    return 0


cdef void embedding_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Arg* args = <const Arg*>job
    cdef Matrix table = matrix(&args[0]), out = matrix(&args[2])
    cdef Py_ssize_t i
    for i in range(start, stop):
        copy_row(row(table, id_at(&args[1], i)), row(out, i), out.columns)


cdef int embedding(const Arg* args, Team* team) except -1 nogil:
    check_token_ids(&args[1], args[0].shape[0])
    return share(team, embedding_task, args, args[1].size, args[2].size * 4.0 / LANES)


cdef void embedding_backward_task(
    const void* job, Py_ssize_t start, Py_ssize_t stop, real* scratch
) noexcept nogil:
    cdef const Arg* args = <const Arg*>job
    cdef Matrix grad = matrix(&args[2]), out = matrix(&args[3])
    cdef int64_t token, padding = args[1].integer
    cdef Py_ssize_t i
    fill_matrix(rows_of(out, start, stop - start), 0)
    for i in range(grad.rows):
        token = id_at(&args[0], i)
        if start <= token < stop and token != padding:
            add_row(row(grad, i), row(out, token), out.columns)


cdef int embedding_backward(const Arg* args, Team* team) except -1 nogil:
    cdef double cycles = (args[2].size + args[3].size) * 4.0 / LANES
    check_token_ids(&args[0], args[3].shape[0])
    return share(team, embedding_backward_task, args, args[3].shape[0], cycles)
