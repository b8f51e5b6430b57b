# Implements backends/python/linear.py.
#
# The idea: bias, residual and activation are applied to each strip of the product as it is
# finished, so they cost no pass over memory of their own.

cdef void linear_epilogue(
    const void* job, Matrix part, Py_ssize_t top, Py_ssize_t left
) noexcept nogil:
    cdef const Arg* args = <const Arg*>job
    cdef const real* bias = reals(&args[2])
    cdef Matrix residual = matrix(&args[4]), activated = matrix(&args[6])
    cdef Py_ssize_t i
    for i in range(part.rows):
        if bias != NULL:
            add_row(bias + left, row(part, i), part.columns)
        if residual.data != NULL:
            add_row(row(residual, top + i) + left, row(part, i), part.columns)
        if activated.data != NULL:
            activate(args[5].integer, row(part, i), row(activated, top + i) + left, part.columns)


cdef int linear(const Arg* args, Team* team) except -1 nogil:
    cdef Matrix x = matrix(&args[0]), weight = matrix(&args[1]), out = matrix(&args[3])
    return product(team, x, transposed(weight), out, linear_epilogue, args)


cdef void slope_epilogue(
    const void* job, Matrix part, Py_ssize_t top, Py_ssize_t left
) noexcept nogil:
    cdef const Arg* args = <const Arg*>job
    cdef Matrix saved = matrix(&args[7])
    cdef Py_ssize_t i
    for i in range(part.rows):
        activate_backward(
            args[6].integer, row(saved, top + i) + left, row(part, i), row(part, i), part.columns
        )


cdef int linear_backward(const Arg* args, Team* team) except -1 nogil:
    cdef Matrix x = matrix(&args[0]), weight = matrix(&args[1]), grad = matrix(&args[2])
    cdef Matrix grad_x = matrix(&args[3]), grad_weight = matrix(&args[4])
    if args[5].data != NULL:
        sum_rows(team, grad, reals(&args[5]))
    if grad_weight.data != NULL:
        product(team, transposed(grad), x, grad_weight)
    if args[7].data != NULL:
        product(team, grad, weight, grad_x, slope_epilogue, args)
    elif grad_x.data != NULL:
        product(team, grad, weight, grad_x)
    return 0
