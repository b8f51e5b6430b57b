"""Running one piece of code on pyneuro and on PyTorch, and comparing what comes out.

Code under test takes the engine as ``lib``, which is either ``pyneuro`` or ``torch``.
"""

import numpy as np

import pyneuro as pn
from pyneuro.backends import Observer
from pyneuro.backends.observer import kernel_name

TOLERANCES = {"float32": 2e-5, "float64": 1e-10}


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def assert_close(ours, expected, tolerance=None):
    """Equal shapes and close values. A NaN on either side fails."""
    ours = ours.detach().numpy()
    if hasattr(expected, "detach"):
        expected = expected.detach().numpy()
        assert ours.dtype == expected.dtype
    tolerance = TOLERANCES.get(ours.dtype.name, 0) if tolerance is None else tolerance
    assert ours.shape == np.shape(expected)
    np.testing.assert_allclose(ours, expected, rtol=tolerance, atol=tolerance, equal_nan=False)


def _leaves(result):
    if isinstance(result, tuple | list):
        return [leaf for item in result for leaf in _leaves(item)]
    return [] if result is None else [result]


def _results(lib, call, arrays, dtype, parameters=()):
    """The outputs, then the gradients of a random weighting of them."""
    inputs = [
        lib.tensor(a.astype(dtype), requires_grad=True) if a.dtype.kind == "f" else lib.tensor(a)
        for a in map(np.asarray, arrays)
    ]
    outputs = _leaves(call(*inputs))
    weighted = [
        (output * lib.tensor(normal(*output.shape, seed=i + 99).astype(dtype))).sum()
        for i, output in enumerate(outputs)
        if output.is_floating_point()
    ]
    sum(weighted).backward()
    return outputs + [tensor.grad for tensor in (*inputs, *parameters)]


def _assert_all_close(ours, theirs):
    assert [x is None for x in ours] == [x is None for x in theirs]
    for mine, expected in zip(ours, theirs, strict=True):
        if mine is not None:
            assert_close(mine, expected)


def check_function(torch, function, *arrays, dtype="float64"):
    """``function(lib, *tensors)`` gives PyTorch's values and gradients."""
    _assert_all_close(
        _results(pn, lambda *tensors: function(pn, *tensors), arrays, dtype),
        _results(torch, lambda *tensors: function(torch, *tensors), arrays, dtype),
    )


def twins(torch, build, dtype="float64"):
    """``build(lib)`` on both engines, with the same keys and the same weights."""
    torch.manual_seed(0)
    ours, theirs = build(pn).to(getattr(pn, dtype)), build(torch).to(getattr(torch, dtype))
    assert list(ours.state_dict()) == list(theirs.state_dict())
    with torch.no_grad():
        for parameter in theirs.parameters():  # a bias of 0 or a gain of 1 would hide a mistake
            parameter += 0.1 * torch.randn_like(parameter)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def check_layer(torch, build, *arrays, call=lambda layer, *inputs: layer(*inputs), dtype="float64"):
    """``build(lib)`` gives PyTorch's values, and gradients of inputs and parameters."""
    ours, theirs = twins(torch, build, dtype)
    _assert_all_close(
        _results(pn, lambda *xs: call(ours, *xs), arrays, dtype, list(ours.parameters())),
        _results(torch, lambda *xs: call(theirs, *xs), arrays, dtype, list(theirs.parameters())),
    )


class Log(Observer):
    """Notes what the engine asks of its backend."""

    def __init__(self):
        self.calls, self.live, self.host = [], [], []

    @property
    def kernels(self):
        return [kernel_name(kernel) for kernel, _ in self.calls]

    def on_kernel(self, kernel, args):
        self.calls.append((kernel, args))
        kernel(*args)

    def on_live(self, array, values):
        self.live.append((array, values))

    def on_host(self, what):
        self.host.append(what)
