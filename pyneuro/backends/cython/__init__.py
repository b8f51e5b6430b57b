"""The cython backend: a thin binding of the kernels compiled from ``ext/``."""
