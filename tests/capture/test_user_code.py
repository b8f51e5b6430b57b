"""Capture sees through the ways in which people arrange their code, or else refuses."""

import sys
from collections import OrderedDict, namedtuple
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace

import pytest

import pyneuro as pn
from pyneuro import nn

pytestmark = pytest.mark.usefixtures("backend")

SCALE = 2.0


def results(step):
    """What a recording and a replay give for an input of 1."""
    return [step(pn.ones(())).item() for _ in range(2)]


class Base(nn.Module):
    def forward(self, x):
        return x * SCALE


class Derived(Base):
    def forward(self, x):
        return super().forward(x).clone()


class Scaled:
    def __init__(self, x):
        self.value = x * SCALE


class Lazy:
    def __mul__(self, x):
        return x * SCALE


class Settings:
    def __getattr__(self, name):
        if name != "scale":
            raise AttributeError(name)
        return SCALE


class Pair(namedtuple("Pair", "a b")):
    @property
    def scale(self):
        return SCALE


@pytest.mark.parametrize(
    "function",
    [
        Derived(),
        lambda x: Scaled(x).value,
        lambda x, lazy=Lazy(): lazy * x,  # noqa: B008
        lambda x, settings=Settings(): x * settings.scale,  # noqa: B008
        lambda x, pair=Pair(0, 0): x * pair.scale,  # noqa: B008
    ],
    ids=["super", "constructor", "operator", "getattr", "named tuple"],
)
def test_code_that_is_called_without_its_name(function, monkeypatch, runs):
    step = pn.capture(function)
    assert results(step) == [2, 2]
    monkeypatch.setitem(globals(), "SCALE", 5.0)
    assert results(step) == [5, 5]
    assert len(runs) == 2


def test_a_replaced_method_but_not_an_unused_attribute(runs):
    class Trainer:
        def __init__(self):
            self.epoch = 0

        def loss(self, x):
            return x * 2

        @pn.capture
        def step(self, x):
            return self.loss(x)

    trainer = Trainer()
    assert results(trainer.step) == [2, 2]
    trainer.epoch += 1
    assert results(trainer.step) == [2, 2]
    assert len(runs) == 1
    Trainer.loss = lambda self, x: x * 3
    assert results(trainer.step) == [3, 3]
    trainer.loss = lambda x: x * 4
    assert results(trainer.step) == [4, 4]


def test_settings_in_vars_on_a_parameter_and_in_an_imported_module(monkeypatch):
    limits, weight, module = (
        SimpleNamespace(min=2.0),
        nn.Parameter(pn.ones(())),
        ModuleType("knobs"),
    )
    weight.boost, module.shift = 1.0, 0.0
    monkeypatch.setitem(sys.modules, "knobs", module)

    @pn.capture
    def step(x):
        import knobs

        return x.clamp(**vars(limits)) * weight.boost + knobs.shift

    assert results(step) == [2, 2]
    limits.min = 3.0
    assert results(step) == [3, 3]
    weight.boost = 10.0
    assert results(step) == [30, 30]
    module.shift = 1.0
    assert results(step) == [31, 31]


def test_a_hook_on_a_parameter(monkeypatch):
    w = pn.ones((), requires_grad=True)

    @pn.capture
    def step(x):
        w.grad = None
        (w * x).backward()
        return w.grad

    assert results(step) == [1, 1]
    handle = w.register_hook(lambda grad: grad * SCALE)
    assert results(step) == [2, 2]
    monkeypatch.setitem(globals(), "SCALE", 5.0)
    assert results(step) == [5, 5]
    handle.remove()
    assert results(step) == [1, 1]


def test_kinds_of_dict_keep_their_behaviour():
    class Batch(dict):
        __getattr__ = dict.__getitem__

    step = pn.capture(lambda batch: OrderedDict(y=batch.x * 2))
    batches = [Batch(x=pn.tensor(float(i))) for i in range(3)]
    outputs = [step(batch) for batch in batches * 2]
    assert [out["y"].item() for out in outputs] == [0, 2, 4] * 2
    assert {type(out) for out in outputs} == {OrderedDict}


@dataclass
class Output:
    loss: pn.Tensor


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, state: Output(x * 2), "of type Output"),
        (lambda x, state: [SimpleNamespace(loss=x * 2)], "of type SimpleNamespace"),
        (lambda x, state: state["log"].append(x), "list or dict"),
        (lambda x, state: state.update(h=state["h"] + x), "list or dict"),
        (lambda x, state: setattr(x, "data", x + 1), r"\.data"),
        (lambda x, state: pn.manual_seed(0), "seeding"),
        (lambda x, state: pn.randn(1, generator=pn.Generator()), "making"),
        (lambda x, state: pn.get_rng_state(), "generator's state"),
    ],
)
def test_what_a_replay_would_get_wrong_is_refused(function, message):
    step = pn.capture(function)
    for _ in range(2):
        with pytest.raises(pn.CaptureError, match=message):
            step(pn.ones(1), {"log": [], "h": pn.zeros(1)})


def test_a_gradient_into_a_result_raises_instead_of_being_lost(backend):
    weight = nn.Parameter(pn.ones(2))
    step = pn.capture(lambda x: (x * weight, x * 2))
    for _ in range(3):
        differentiable, constant = step(pn.ones(2))
        assert not constant.requires_grad
        with pytest.raises(pn.CaptureError, match="backward cannot pass through"):
            (differentiable + weight).sum().backward()
        with pytest.raises(pn.CaptureError, match="backward cannot pass through"):
            pn.autograd.grad((differentiable + weight).sum(), weight)
