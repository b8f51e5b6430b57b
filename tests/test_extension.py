"""Loading the compiled kernels, and their shortcuts. tests/native/ has their surroundings."""

import sys

import numpy as np
import pytest

import pyneuro as pn
from pyneuro.backends import BackendUnavailableError, cython
from pyneuro.backends.cython.backend import CythonBackend

pytestmark = pytest.mark.usefixtures("fast_backend")


def test_a_stale_build_says_how_to_rebuild(monkeypatch):
    monkeypatch.setattr(cython.backend, "source_stamp", lambda: -1)
    with pytest.raises(RuntimeError, match=r"other sources.*pip install") as caught:
        CythonBackend()
    assert not isinstance(caught.value, BackendUnavailableError)  # so nothing stands in for it


def test_a_missing_build_says_how_to_get_one(monkeypatch):
    monkeypatch.setitem(sys.modules, "_pyneuro_native", None)
    with pytest.raises(BackendUnavailableError, match=r"not built.*gcc or clang"):
        CythonBackend()


def test_the_instruction_set_can_be_chosen(monkeypatch):
    monkeypatch.setenv("PYNEURO_SIMD", "baseline")
    assert CythonBackend().details()["instruction set"] == "baseline"
    monkeypatch.setenv("PYNEURO_SIMD", "mmx")
    with pytest.raises(ValueError, match=r"PYNEURO_SIMD is 'mmx'.*baseline"):
        CythonBackend()


def test_the_compiled_modules_take_no_name_outside_their_package():
    assert pn.ones(2).sum().item() == 2
    for name, module in list(sys.modules.items()):
        if getattr(module, "__name__", "").startswith("_pyneuro_native"):
            assert name.startswith("_pyneuro_native")


def test_replays_keep_their_bits_while_trying_one_thread():
    x = pn.randn(200, 200)
    step, expected = pn.capture(lambda x: (x @ x).sum(0)), (x @ x).sum(0)
    assert all(pn.equal(step(x), expected) for _ in range(20))


def test_rows_of_any_layout_are_combined_rightly():
    """Wide rows take a shortcut that must tell how each operand's axes line up with the others'."""
    random = np.random.default_rng(0)

    def view_of_shape(shape, may_repeat):
        sizes = [1 if may_repeat and random.random() < 0.25 else size for size in shape]
        order = [*random.permutation(len(shape) - 1), len(shape) - 1]
        order = order if random.random() < 0.3 else sorted(order)
        roomy = pn.randn([sizes[axis] + int(random.random() < 0.3) for axis in order])
        return roomy.permute(np.argsort(order).tolist())[tuple(map(slice, sizes))]

    for _ in range(500):
        shape = [*random.integers(1, 5, random.integers(1, 4)), random.choice([8, 16, 21])]
        total, term = view_of_shape(shape, False), view_of_shape(shape, True)
        expected = total.numpy() + term.numpy()
        assert np.array_equal((total + term).numpy(), expected)
        assert np.array_equal(total.add_(term).numpy(), expected)


def test_a_numpy_float_is_never_cut_to_an_integer():
    out = np.zeros(2, np.float32)
    CythonBackend().kernels.copy(np.float32(0.5), out)
    assert out.tolist() == [0.5, 0.5]
