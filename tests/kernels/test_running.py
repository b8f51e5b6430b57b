"""The harness catches the faults that it is there to catch."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from pyneuro.backends import Backend
from tests.kernels.cases.softmax import softmax
from tests.kernels.draw import FLOAT32, Draw
from tests.kernels.memory import LAYOUTS, Buffer, Strides
from tests.kernels.running import assert_results_close, run


def forgets_an_entry(kernel, scores, out):
    kernel(scores[:, :-1], out[:, :-1])


def writes_past_the_end(kernel, scores, out):
    kernel(scores, out)
    as_strided(out[-1], (out.shape[1] + 1,))[-1] = 0


def changes_its_input(kernel, scores, out):
    kernel(scores, out)
    scores.flags.writeable = True
    scores[0, 0] = 0


def makes_a_nan(kernel, scores, out):
    kernel(scores, out)
    out[0, 0] = np.nan


def is_slightly_off(kernel, scores, out):
    kernel(scores, out)
    out[0, 0] *= 1.00001


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        (forgets_an_entry, "unwritten"),
        (writes_past_the_end, "outside its output"),
        (changes_its_input, "changed an input"),
        (makes_a_nan, "wrong in 1 of"),
        (is_slightly_off, "wrong in 1 of"),
    ],
)
def test_a_faulty_kernel_fails(python, fault, complaint):
    draw = Draw(0, FLOAT32)
    case = softmax(draw.normal(3, 5), draw.blank(3, 5))
    kernels = SimpleNamespace(softmax=lambda *args: fault(python.kernels.softmax, *args))
    with pytest.raises(AssertionError, match=complaint):
        assert_results_close(case, run(Backend("faulty", kernels), case), run(python, case))


def test_layouts_differ_in_memory_and_not_in_value(python):
    values = np.tile(np.arange(12, dtype=FLOAT32).reshape(3, 4), (2, 1, 1))
    for strides, distinct in [(Strides.ANY, 6), (Strides.DENSE_ROWS, 6), (Strides.CONTIGUOUS, 2)]:
        arrays = [Buffer(python, values, layout, strides, False).array for layout in LAYOUTS]
        assert len({(array.strides, array.ctypes.data % 16 == 4) for array in arrays}) == distinct
        assert all(np.array_equal(array, values) for array in arrays)
        assert not any(array.flags.writeable for array in arrays)
        assert all(array.strides[-1] == 4 for array in arrays) == (strides != Strides.ANY)
