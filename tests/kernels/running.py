"""Runs a case on a backend or on PyTorch, and compares results."""

import itertools
import re
import sys
from contextlib import contextmanager, nullcontext
from dataclasses import replace

import numpy as np
import pytest

from pyneuro.backends import find_backend
from tests.kernels.cases import TABLE
from tests.kernels.memory import LAYOUTS, Buffer, Strides, holds_poison
from tests.kernels.table import arrays_in, map_arrays, parameters


class Results(dict):
    """What a case's arrays hold afterwards. ``results(array)`` looks one up."""

    def __call__(self, array):
        return self.get(id(array), array)


def run(backend, case, layouts=("contiguous",), start=None):
    """Make a case's calls. Its arrays take the layouts in turn, and their values from ``start``."""
    start = start or Results()
    arrays, allowed = {}, {}
    for call in case.calls:
        for name, argument in call.args.items():
            for array in arrays_in(argument):
                arrays[id(array)] = array
                strides = TABLE[call.kernel].strides_of(name)
                allowed[id(array)] = min(strides, allowed.get(id(array), Strides.ANY))
    written = {id(array) for array in case.written()}
    buffers = {
        key: Buffer(backend, start(array), layout, allowed[key], key in written)
        for (key, array), layout in zip(arrays.items(), itertools.cycle(layouts))
    }

    with _expecting(case.error):
        for call in case.calls:
            args = [map_arrays(lambda a: buffers[id(a)].array, a) for a in call.args.values()]
            assert getattr(backend.kernels, call.kernel)(*args) is None
        results = Results({key: buffer.collect() for key, buffer in buffers.items()})
    assert subnormals_work(), "the kernel left the floating-point mode changed"
    if case.error:
        return Results({key: buffer.collect() for key, buffer in buffers.items()})
    for array in case.compared():
        assert not holds_poison(results(array)), f"{name_of(case, array)} has unwritten entries"
    return results


def _expecting(error):
    if error is None:
        return nullcontext()
    kind, message = error
    return pytest.raises(kind, match=message and f"(?m)^{re.escape(message)}$")


def subnormals_work():
    """False if subnormal results are being flushed to 0, or subnormal operands read as 0."""
    return sys.float_info.min / 4 * 4 == sys.float_info.min


def mixed_layouts(seed):
    return [LAYOUTS[i] for i in np.random.default_rng(seed).integers(len(LAYOUTS), size=11)]


def name_of(case, array):
    names = (
        name
        for call in reversed(case.calls)
        for name, argument in call.args.items()
        if any(array is other for other in arrays_in(argument))
    )
    return next(names)


@contextmanager
def naming(case, *details):
    """Say which case a failure belongs to."""
    try:
        yield
    except BaseException as failure:
        failure.add_note(" ".join(["in", str(case), *map(str, details)]))
        raise


def assert_near(what, got, expected, allowed):
    """Equal to within ``allowed``, with NaN and ±∞ exactly where they are expected."""
    assert got.shape == expected.shape, f"{what} has shape {got.shape}, not {expected.shape}"
    right = got == expected
    if got.dtype.kind == "f":
        with np.errstate(all="ignore"):
            right |= np.isnan(got) & np.isnan(expected)
            right |= np.isfinite(expected) & (abs(got.astype(float) - expected) <= allowed)
    if not right.all():
        wrong = [tuple(map(int, index)) for index in np.argwhere(~right)[:3]]
        examples = ", ".join(f"{got[i]!s} for {expected[i]!s} at {list(i)}" for i in wrong)
        raise AssertionError(f"{what} is wrong in {(~right).sum()} of {right.size}: {examples}")


def assert_close(what, got, expected, ulps, relative):
    """Equal to within rounding. A result below the smallest normal number may be 0."""
    allowed = 0
    if got.dtype.kind == "f":
        limits = np.finfo(got.dtype)
        size = np.nan_to_num(abs(expected.astype(float)), posinf=0)
        if not relative and size.size:
            size = size + max(1, np.percentile(size, 50, method="lower"))
        with np.errstate(all="ignore"):
            allowed = ulps * float(limits.eps) * size + float(limits.tiny)
            expected = expected.astype(got.dtype)
    assert_near(what, got, expected, allowed)


def assert_results_close(case, got, expected):
    relative = TABLE[case.calls[-1].kernel].relative
    for array in case.compared():
        assert_close(name_of(case, array), got(array), expected(array), case.ulps, relative)


def assert_worked_numbers(case, results):
    for array, values, within in case.worked:
        expected = np.broadcast_to(np.array(values, array.dtype), array.shape)
        assert_near(name_of(case, array), results(array), expected, within)


def gradient_in(results, gradient):
    return gradient(results) if callable(gradient) else results(gradient)


class Oracle:
    """A case's results according to PyTorch, in float64."""

    def __init__(self, torch, case):
        self.torch, self.case = torch, case
        self.tensors = {}
        forward = case.forward() if case.upstream else case
        inputs = [self._tensor(x).requires_grad_() for x, _ in case.gradients]
        for call in forward.calls:
            self._call(call)
        self.outputs = [(a, self._tensor(a).detach().numpy()) for a in forward.compared()]
        self.gradients = self._differentiate(inputs) if inputs else []

    def _tensor(self, array):
        if id(array) not in self.tensors:
            widened = array.astype(float) if array.dtype.kind == "f" else array
            self.tensors[id(array)] = self.torch.tensor(widened)
        return self.tensors[id(array)]

    def _call(self, call):
        marks = parameters(call.kernel)
        args = [
            value if marks[name] == {"written"} else map_arrays(self._tensor, value)
            for name, value in call.args.items()
        ]
        answers = TABLE[call.kernel].reference(self.torch, *args)
        answers = answers if isinstance(answers, tuple) else (answers,)
        for output, answer in zip(call.written(), answers, strict=True):
            tensors = answer if isinstance(answer, list) else [answer]
            for array, tensor in zip(arrays_in(output), tensors, strict=False):
                self.tensors[id(array)] = tensor

    def _differentiate(self, inputs):
        loss = sum((self._tensor(y) * self.torch.tensor(g)).sum() for y, g in self.case.upstream)
        if not loss.requires_grad:  # an empty case
            return [np.zeros(x.shape) for x in inputs]
        return [g.numpy() for g in self.torch.autograd.grad(loss, inputs, materialize_grads=True)]

    def check(self, results):
        case = self.case
        relative = TABLE[case.calls[-1].kernel].relative
        for array, expected in self.outputs:
            assert_close(name_of(case, array), results(array), expected, case.ulps, relative)
        for (x, gradient), expected in zip(case.gradients, self.gradients, strict=True):
            got = gradient_in(results, gradient).astype(x.dtype)
            assert_close(f"the gradient of {name_of(case, x)}", got, expected, case.ulps, relative)


class CythonOracle:
    """A case's results on the cython backend, for a GPU host whose Python has no PyTorch."""

    def __init__(self, case):
        self.case, self.expected = case, run(find_backend("cython"), case)

    def check(self, results):
        # Each of the two backends may be `ulps` from the exact result.
        case = replace(self.case, ulps=2 * self.case.ulps)
        assert_results_close(case, results, self.expected)
