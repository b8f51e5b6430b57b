# Describing NumPy arrays in the structs of call.pxd, and refusing those that no kernel can read.


cdef int describe_array(cnp.ndarray array, Arg* arg, int needs) except -1:
    cdef int axis, number = cnp.PyArray_TYPE(array)
    cdef Py_ssize_t width = cnp.PyArray_ITEMSIZE(array)
    if number == cnp.NPY_FLOAT32:
        arg.dtype = FLOAT32
    elif number == cnp.NPY_FLOAT64:
        arg.dtype = FLOAT64
    elif number == cnp.NPY_BOOL:
        arg.dtype = BOOL
    elif cnp.PyTypeNum_ISSIGNED(number) and width == 8:
        arg.dtype = INT64
    else:
        raise TypeError(f"kernels take float32, float64, int64 or bool, not {array.dtype}")
    if not cnp.PyArray_ISBEHAVED_RO(array):
        raise ValueError("kernels take aligned arrays in this machine's byte order")
    arg.data, arg.ndim, arg.size = <char*>cnp.PyArray_DATA(array), cnp.PyArray_NDIM(array), 1
    if arg.ndim > MAX_DIMS:
        raise ValueError(f"kernels take arrays of up to {MAX_DIMS} axes, not {arg.ndim}")
    for axis in range(arg.ndim):
        arg.shape[axis] = cnp.PyArray_DIM(array, axis)
        arg.size *= arg.shape[axis]
        # An axis of one entry can have any stride. Settle it, so that no strategy depends on it.
        arg.steps[axis] = cnp.PyArray_STRIDE(array, axis) // width if arg.shape[axis] > 1 else 1
    if needs & CONTIGUOUS and not cnp.PyArray_IS_C_CONTIGUOUS(array):
        raise ValueError("this kernel takes contiguous arrays")
    if needs & DENSE_ROWS and arg.size and arg.ndim and arg.steps[arg.ndim - 1] != 1:
        raise ValueError("this kernel takes arrays whose last axis has no gaps")
    return 0


cdef Py_ssize_t count_args(tuple values) noexcept:
    cdef Py_ssize_t count = len(values)
    for value in values:
        if isinstance(value, (list, tuple)):
            count += len(value)
    return count
