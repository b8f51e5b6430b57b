"""What a replay actually runs."""

import pytest

import pyneuro as pn
from pyneuro import nn
from pyneuro.autograd.capture import replay
from pyneuro.backends.cython.backend import CythonBackend
from pyneuro.backends.observer import kernel_name

pytestmark = pytest.mark.usefixtures("fast_backend")


def replayed_kernels(monkeypatch, function, *args):
    names, program = [], CythonBackend.program

    def spy(backend, script):
        names.extend(kernel_name(kernel) for kernel, _ in script.calls)
        return program(backend, script)

    monkeypatch.setattr(CythonBackend, "program", spy)
    step = pn.capture(function)
    step(*args)
    step(*args)
    return names


def test_activations_and_residuals_join_the_products(monkeypatch):
    block = nn.Sequential(nn.Linear(4, 8), nn.GELU(), nn.Linear(8, 4))

    def step(x, grad):
        block.zero_grad()
        out = x + block(x)
        out.backward(grad)
        return out

    names = replayed_kernels(monkeypatch, step, pn.randn(2, 3, 4), pn.randn(2, 3, 4))
    assert names[:2] == ["linear", "linear"]
    assert [name for name in names[2:] if name != "copy"] == ["linear_backward"] * 2


def test_temporaries_share_memory(monkeypatch):
    sizes, plan = [], replay.plan_arena
    monkeypatch.setattr(replay, "plan_arena", lambda *a: sizes.append(plan(*a)[1]) or plan(*a))

    def chain(x):
        for _ in range(50):
            x = (x * 2).softmax(0)
        return x

    assert len(replayed_kernels(monkeypatch, chain, pn.randn(1024))) == 100
    assert sizes == [2 * 4096]
