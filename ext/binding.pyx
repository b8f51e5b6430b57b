# The bridge from Python: turns a kernel's arguments into C structs, and calls it without the GIL.

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport uint64_t
from libc.stdlib cimport calloc, free, malloc

from allocation cimport *
from call cimport *
from crowding cimport *
from machine cimport *

cnp.import_array()

include "memory.pyx"
include "arguments.pyx"
include "workspace.pyx"

OPENMP = bool(HAS_OPENMP)
MOST_THREADS = MAX_THREADS

cdef enum:
    MAX_ARGS = 16


def can_run(instruction_set):
    """Whether this processor has an instruction set."""
    if instruction_set == "avx512":
        return has_avx512()
    return has_avx2() if instruction_set == "avx2" else True


cdef class Kernel:
    """One kernel of the contract, in its float32 and float64 builds."""

    cdef readonly str __name__
    cdef readonly object backend
    cdef KernelFunction float32, float64
    cdef int needs, threads

    def __init__(self, backend, str name, tuple float32, tuple float64):
        self.backend, self.__name__ = backend, name
        self.needs, self.threads = float32[1], backend.threads
        self.float32 = <KernelFunction>PyCapsule_GetPointer(float32[0], NULL)
        self.float64 = <KernelFunction>PyCapsule_GetPointer(float64[0], NULL)

    def __repr__(self):
        return f"<native kernel {self.__name__}>"

    cdef int prepare(self, tuple values, Arg* args, Call* call) except -1:
        """Describe `values` in `args`, which has room for them and for their lists' items."""
        cdef Arg* arg = args
        cdef Arg* spare = args + len(values)
        cdef Arg* leader = NULL  # the array whose dtype chooses the build
        cdef Arg* array
        for value in values:
            arg.data, arg.ndim, arg.size, arg.integer, array = NULL, 0, 0, 0, NULL
            if cnp.PyArray_Check(value):
                describe_array(<cnp.ndarray>value, arg, self.needs)
                array = arg
            elif isinstance(value, (float, cnp.floating)):
                arg.number, arg.dtype, arg.data = value, FLOAT64, <char*>&arg.number
            elif isinstance(value, (list, tuple)):
                arg.items, arg.size, arg.data = spare, len(value), <char*>spare
                for item in value:
                    describe_array(<cnp.ndarray?>item, spare, self.needs)
                    array, spare = spare, spare + 1
            elif value is not None:
                arg.integer, arg.dtype, arg.data = value, INT64, <char*>&arg.integer
                arg.number = arg.integer
            if array != NULL and array.dtype <= FLOAT64:
                if leader == NULL or (self.needs & MIXED_DTYPES and array.dtype == FLOAT64):
                    leader = array
            arg += 1
        call.function = self.float32 if leader and leader.dtype == FLOAT32 else self.float64
        call.flush = FLUSH_RESULTS | (0 if self.needs & MIXED_DTYPES else FLUSH_INPUTS)
        call.threads, call.args = self.threads, args
        return 0

    def __call__(self, *values):
        cdef Arg few[MAX_ARGS]
        cdef Py_ssize_t count = count_args(values)
        cdef Arg* args = &few[0] if count <= MAX_ARGS else <Arg*>malloc(count * sizeof(Arg))
        cdef Call call
        if args == NULL:
            raise MemoryError()
        try:
            self.prepare(values, args, &call)
            run_calls(&call, 1, False)
        finally:
            if args != few:
                free(args)


include "program.pyx"
