"""The answer to the exercise in ``kernels``."""


def my_source() -> str:
    return """
import numpy as np

def matmul(float[:, ::1] a, float[:, ::1] b):
    cdef float[:, ::1] c = np.zeros((a.shape[0], b.shape[1]), dtype=np.float32)
    cdef Py_ssize_t i, j, k
    cdef float a_ik
    for i in range(a.shape[0]):
        for k in range(b.shape[0]):
            a_ik = a[i, k]
            for j in range(b.shape[1]):
                c[i, j] += a_ik * b[k, j]
    return np.asarray(c)
"""
