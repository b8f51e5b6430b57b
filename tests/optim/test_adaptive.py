"""Adagrad, RMSprop and Adadelta against PyTorch."""

import pytest

import pyneuro as pn
from tests.nn.oracle import assert_close, normal

CASES = [
    ("Adagrad", {}),
    ("Adagrad", {"lr_decay": 0.2, "weight_decay": 0.1, "initial_accumulator_value": 0.5}),
    ("RMSprop", {}),
    ("RMSprop", {"alpha": 0.9, "momentum": 0.5, "centered": True, "weight_decay": 0.1}),
    ("Adadelta", {}),
    ("Adadelta", {"lr": 0.5, "rho": 0.7, "eps": 0.01, "weight_decay": 0.1}),
]


class Run:
    def __init__(self, lib, name, options, dtype="float64"):
        starts = normal(2, 3), normal()
        self.params = [lib.tensor(x.astype(dtype), requires_grad=True) for x in starts]
        self.optimizer = getattr(lib.optim, name)(self.params, **options)

    def step(self):
        self.optimizer.zero_grad()
        sum((p * 3).sin().sum() for p in self.params).backward()
        self.optimizer.step()

    def go(self, steps, step=None):
        for _ in range(steps):
            (step or self.step)()
            self.optimizer.param_groups[0]["lr"] *= 0.9
        return self


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_the_steps_are_pytorchs(name, options, dtype, backend, torch):
    ours, theirs = (Run(lib, name, options, dtype).go(6) for lib in (pn, torch))
    for mine, expected in zip(ours.params, theirs.params, strict=True):
        assert_close(mine, expected)
        assert ours.optimizer.state[mine].keys() == theirs.optimizer.state[expected].keys()


@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_pytorchs_state_resumes(name, options, backend, torch):
    ours, theirs = Run(pn, name, options), Run(torch, name, options).go(3)
    for mine, other in zip(ours.params, theirs.params, strict=True):
        mine.data = pn.tensor(other.detach().numpy())
    ours.optimizer.load_state_dict(theirs.optimizer.state_dict())
    assert_close(ours.go(3).params[0], theirs.go(3).params[0])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_a_captured_step_follows_the_rate(name, options, dtype, backend):
    eager, captured = (Run(pn, name, options, dtype) for _ in range(2))
    captured.go(6, pn.capture(captured.step))
    assert pn.equal(captured.params[0], eager.go(6).params[0])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Adagrad", {"initial_accumulator_value": -1}),
        ("RMSprop", {"alpha": -0.1}),
        ("RMSprop", {"lr": float("nan")}),
        ("Adadelta", {"rho": 1.5}),
    ],
)
def test_bad_settings_are_refused(name, options):
    with pytest.raises(ValueError, match=f"{name}: {next(iter(options))} must be"):
        Run(pn, name, options)
