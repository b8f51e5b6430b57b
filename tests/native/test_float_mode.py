"""Kernels flush subnormal numbers, which are slow, and leave the caller's mode as it was."""

import numpy as np
import pytest

from pyneuro.backends import Binary
from pyneuro.backends.cython.backend import CythonBackend
from tests.kernels.draw import FLOATS
from tests.kernels.running import subnormals_work

pytestmark = [
    pytest.mark.usefixtures("fast_backend"),
    pytest.mark.parametrize("dtype", FLOATS, ids=str),
]


@pytest.mark.parametrize("threads", [1, 3])
def test_products_flush_on_every_thread(dtype, threads):
    matmul, tiny = CythonBackend(threads=threads).kernels.matmul, np.finfo(dtype).tiny
    out = np.ones((100, 100), dtype)
    for a, b in [(tiny, 2**-10), (tiny / 4, 2**10)]:  # a subnormal result, and a subnormal input
        matmul(np.full_like(out, a), np.full_like(out, b), out)
        assert not out.any()
        assert subnormals_work()


def test_copies_and_comparisons_see_subnormal_inputs(dtype):
    kernels = CythonBackend().kernels
    x = np.full(3, np.finfo(dtype).smallest_subnormal)
    copied, positive = np.zeros_like(x), np.zeros(3, bool)
    kernels.copy(x, copied)
    kernels.binary(Binary.GT, x, 0.0, positive)
    assert np.array_equal(copied, x)
    assert positive.all()


def test_an_error_restores_the_mode(dtype):
    table = np.ones((1, 2), dtype)
    with pytest.raises(IndexError):
        CythonBackend().kernels.embedding(table, np.array([5]), np.zeros_like(table))
    assert subnormals_work()
