# How the binding calls a kernel. Every kernel has the same C signature, so a recorded step is
# just a list of function pointers and arguments.

from libc.stdint cimport int64_t, uint64_t

from crowding cimport Crowding


cdef enum:
    MAX_DIMS = 12
    MAX_THREADS = 64

cdef enum DType:
    FLOAT32
    FLOAT64
    INT64
    BOOL

# One argument of the contract. A number is a 0-d array; None has data NULL.
cdef struct Arg:
    char* data
    DType dtype
    int ndim
    Py_ssize_t size
    Py_ssize_t shape[MAX_DIMS]
    Py_ssize_t steps[MAX_DIMS]  # strides, in entries
    double number
    int64_t integer
    Arg* items  # a list of `size` arrays

cdef struct Scratch:
    void* memory
    Py_ssize_t size

# The threads that a call may use, and working memory that lasts from call to call.
cdef struct Team:
    int threads
    Crowding crowding
    uint64_t callers_mode  # of floating point
    double unheeded_cycles  # the work done since Python could last act on a signal
    Scratch shared  # for the kernel that was called
    Scratch partials  # for a reduction, which other kernels call too
    Scratch private[MAX_THREADS]

ctypedef int (*KernelFunction)(const Arg* args, Team* team) except -1 nogil

# What a kernel asks of the binding.
cdef enum Needs:
    MIXED_DTYPES = 1  # work in the widest float among the arrays, and keep subnormal inputs
    DENSE_ROWS = 2  # refuse arrays whose last axis has gaps
    CONTIGUOUS = 4  # refuse arrays with any gaps


cdef inline Py_ssize_t entry_bytes(DType dtype) noexcept nogil:
    return 1 if dtype == BOOL else 4 if dtype == FLOAT32 else 8
