"""Learning-rate schedules against PyTorch."""

import math

import numpy as np
import pytest

import pyneuro as pn
from pyneuro.backends import observing
from pyneuro.optim import lr_scheduler
from tests.nn.oracle import Log

pytestmark = pytest.mark.usefixtures("backend")

# Each takes an engine's lr_scheduler module and an optimiser.
SCHEDULES = {
    "lambda": lambda s, o, **kw: s.LambdaLR(o, lambda t: 1 / (t + 2), **kw),
    "lambdas": lambda s, o, **kw: s.LambdaLR(o, [lambda t: t, lambda t: 0.9**t], **kw),
    "step": lambda s, o, **kw: s.StepLR(o, 3, **kw),
    "multi-step": lambda s, o, **kw: s.MultiStepLR(o, [0, 6, 2, 6], 0.5, **kw),
    "exponential": lambda s, o, **kw: s.ExponentialLR(o, 0.8, **kw),
    "constant": lambda s, o, **kw: s.ConstantLR(o, total_iters=6, **kw),
    "warm-up": lambda s, o, **kw: s.LinearLR(o, **kw),
    "decay to zero": lambda s, o, **kw: s.LinearLR(o, 1.0, 0.0, 8, **kw),
    "cosine": lambda s, o, **kw: s.CosineAnnealingLR(o, 7, 0.01, **kw),
    "sequence": lambda s, o, **kw: s.SequentialLR(
        o, [s.LinearLR(o, 0.1, 1, 3), s.CosineAnnealingLR(o, 6), s.ConstantLR(o)], [3, 8], **kw
    ),
}
MEASURES = [5, 4, 4, 3.9999, 4.1, 4, 3, 3.2, math.nan, 3.1, 3.3, 6, 2.9, 7, 7, 7, 7, 7, 7, 7]
every_schedule = pytest.mark.parametrize("name", SCHEDULES)


def two_groups(lib):
    groups = [{"params": [lib.nn.Parameter(lib.ones(1))], "lr": lr} for lr in (1.0, 0.3)]
    return lib.optim.SGD(groups)


def rates(optimizer, schedules, steps):
    history = []
    for _ in range(steps):
        history.append([group["lr"] for group in optimizer.param_groups])
        assert schedules[-1].get_last_lr() == history[-1]
        optimizer.step()
        for schedule in schedules:
            schedule.step()
    return history


def assert_same_rates(ours, expected):
    np.testing.assert_allclose(ours, expected, rtol=1e-10, atol=1e-15, equal_nan=False)


@pytest.mark.parametrize(
    "names", [*([name] for name in SCHEDULES), ["exponential", "step"], ["warm-up", "cosine"]]
)
def test_matches_pytorch(torch, names):
    histories = []
    for lib in (pn, torch):
        optimizer = two_groups(lib)
        schedules = [SCHEDULES[name](lib.optim.lr_scheduler, optimizer) for name in names]
        histories.append(rates(optimizer, schedules, 25))
    assert_same_rates(*histories)


@every_schedule
@pytest.mark.parametrize("stop", [2, 3, 6])
def test_a_saved_schedule_resumes_exactly(name, stop, tmp_path):
    old, new = two_groups(pn), two_groups(pn)
    stopped, resumed = SCHEDULES[name](lr_scheduler, old), SCHEDULES[name](lr_scheduler, new)
    rates(old, [stopped], stop)
    pn.save([old.state_dict(), stopped.state_dict()], tmp_path / "run")
    for part, state in zip([new, resumed], pn.load(tmp_path / "run"), strict=True):
        part.load_state_dict(state)
    assert rates(new, [resumed], 10) == rates(old, [stopped], 10)


@every_schedule
def test_pytorchs_saved_schedule_resumes(torch, name):
    old, new = two_groups(torch), two_groups(pn)
    stopped = SCHEDULES[name](torch.optim.lr_scheduler, old)
    resumed = SCHEDULES[name](lr_scheduler, new)
    rates(old, [stopped], 4)
    new.load_state_dict(old.state_dict())
    resumed.load_state_dict(stopped.state_dict())
    assert_same_rates(rates(new, [resumed], 10), rates(old, [stopped], 10))


@every_schedule
def test_last_epoch_resumes_without_repeating_a_change(name):
    old, new = two_groups(pn), two_groups(pn)
    stopped = SCHEDULES[name](lr_scheduler, old)
    rates(old, [stopped], 6)
    new.load_state_dict(old.state_dict())
    resumed = SCHEDULES[name](lr_scheduler, new, last_epoch=5)
    assert_same_rates(rates(new, [resumed], 10), rates(old, [stopped], 10))


@pytest.mark.parametrize(
    "options",
    [
        {"patience": 1},
        {"patience": 0, "cooldown": 2, "factor": 0.5, "min_lr": [0.2, 0]},
        {"patience": 1, "mode": "max", "threshold": 0.3, "eps": 0.01},
        {"patience": 1, "threshold_mode": "abs", "threshold": 1.0, "min_lr": 0.001},
    ],
)
def test_plateau_matches_pytorch_across_a_save(torch, options, tmp_path):
    ours, theirs = two_groups(pn), two_groups(torch)
    oracle = torch.optim.lr_scheduler.ReduceLROnPlateau(theirs, **options)
    pn.save(lr_scheduler.ReduceLROnPlateau(ours, **options).state_dict(), tmp_path / "state")
    for measure in MEASURES:
        schedule = lr_scheduler.ReduceLROnPlateau(ours)
        schedule.load_state_dict(pn.load(tmp_path / "state"))
        schedule.step(pn.tensor(measure, dtype=pn.float64))
        pn.save(schedule.state_dict(), tmp_path / "state")
        oracle.step(measure)
        assert schedule.get_last_lr() == oracle.get_last_lr()
    assert ours.param_groups[0]["lr"] < 1


def test_a_callable_objects_attributes_are_saved():
    class Flat:
        def __init__(self, factor):
            self.factor = factor

        def __call__(self, t):
            return self.factor

    resumed = lr_scheduler.LambdaLR(two_groups(pn), Flat(1))
    resumed.load_state_dict(lr_scheduler.LambdaLR(two_groups(pn), Flat(0.5)).state_dict())
    resumed.step()
    assert resumed.get_last_lr() == [0.5, 0.15]


@every_schedule
def test_a_step_is_announced_before_anything_changes(name):
    class Refusing(Log):
        def on_host(self, what):
            raise RuntimeError(what)

    schedule = SCHEDULES[name](lr_scheduler, two_groups(pn))
    before = schedule.state_dict()
    with observing(Refusing()), pytest.raises(RuntimeError, match="a scheduler's step"):
        schedule.step()
    assert schedule.state_dict() == before


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda s, o: s.StepLR(pn.nn.ReLU(), 1), TypeError, "expected an optimiser"),
        (lambda s, o: s.LambdaLR(pn.nn.ReLU(), abs), TypeError, "expected an optimiser"),
        (lambda s, o: s.StepLR(o, 0), ValueError, "step_size"),
        (lambda s, o: s.StepLR(o, 1, last_epoch=3), KeyError, "initial_lr"),
        (lambda s, o: s.LinearLR(o, 0.0), ValueError, "start_factor"),
        (lambda s, o: s.CosineAnnealingLR(o, 0), ValueError, "T_max"),
        (lambda s, o: s.LambdaLR(o, [abs]), ValueError, "each of 2 groups"),
        (lambda s, o: s.ReduceLROnPlateau(o, factor=1.5), ValueError, "factor"),
        (lambda s, o: s.SequentialLR(o, [s.StepLR(o, 1)], [3]), ValueError, "milestone"),
        (lambda s, o: s.SequentialLR(o, [s.ReduceLROnPlateau(o)], []), ValueError, "no metric"),
        (
            lambda s, o: s.StepLR(o, 1).load_state_dict(s.LinearLR(o).state_dict()),
            ValueError,
            "lacks.*step_size",
        ),
    ],
)
def test_mistakes_are_explained(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(lr_scheduler, two_groups(pn))


@pytest.mark.parametrize("order", ["ocs", "cos", "cso", "cs"])
def test_warm_up_resumes_in_any_order(order):
    """o loads the optimiser, c constructs the schedule, and s loads the schedule."""

    def make_optimizer():
        return pn.optim.SGD([pn.nn.Parameter(pn.ones(1))], lr=0.5)

    old, new = make_optimizer(), make_optimizer()
    stopped = lr_scheduler.LinearLR(old, 0.1, total_iters=8)
    rates(old, [stopped], 6)
    for action in order:
        if action == "o":
            new.load_state_dict(old.state_dict())
        elif action == "c":
            resumed = lr_scheduler.LinearLR(new, 0.1, total_iters=8)
        else:
            resumed.load_state_dict(stopped.state_dict())
    assert_same_rates(rates(new, [resumed], 3), [[0.3875], [0.44375], [0.5]])


@pytest.mark.parametrize("names", [*([name] for name in SCHEDULES), ["warm-up", "constant"]])
@pytest.mark.parametrize("stop", [2, 3, 4])
@pytest.mark.parametrize("is_optimizer_first", [False, True])
def test_loading_keeps_the_optimizers_saved_rate(names, stop, is_optimizer_first):
    old, new = two_groups(pn), two_groups(pn)
    stopped = [SCHEDULES[name](lr_scheduler, old) for name in names]
    rates(old, stopped, stop)
    old.param_groups[0]["lr"] *= 0.7  # a manual change, which no schedule's state records
    if is_optimizer_first:
        new.load_state_dict(old.state_dict())
    resumed = [SCHEDULES[name](lr_scheduler, new) for name in names]
    if not is_optimizer_first:
        new.load_state_dict(old.state_dict())
    for target, source in reversed(list(zip(resumed, stopped, strict=True))):
        target.load_state_dict(source.state_dict())
    for _ in range(8):
        assert [g["lr"] for g in new.param_groups] == [g["lr"] for g in old.param_groups]
        for schedule in (*stopped, *resumed):
            schedule.step()


def test_a_state_without_the_step_count_loads():
    resumed = lr_scheduler.ExponentialLR(two_groups(pn), 0.1)
    state = {"gamma": 0.5, "base_lrs": [1.0, 0.3], "last_epoch": 1, "_last_lr": [0.5, 0.15]}
    resumed.load_state_dict(state)
    resumed.step()
    assert (resumed.get_last_lr(), resumed._step_count) == ([0.25, 0.075], 3)


def define_subclasses(schedulers):
    class OwnStep(schedulers.LRScheduler):
        def step(self):
            self.last_epoch += 1
            for group, base in zip(self.optimizer.param_groups, self.base_lrs, strict=True):
                group["lr"] = base * (self.last_epoch + 1) / 10
            self._last_lr = [group["lr"] for group in self.optimizer.param_groups]

    class StepCount(schedulers._LRScheduler):
        def get_lr(self):
            assert self._get_lr_called_within_step
            return [base * self._step_count**-0.5 for base in self.base_lrs]

    class Recursive(schedulers.LRScheduler):
        def get_lr(self):
            return [
                g["lr"] * (0.5 if self._is_initial else 0.9) for g in self.optimizer.param_groups
            ]

    class ClosedForm(Recursive):
        def _get_closed_form_lr(self):
            return [base * 0.25 for base in self.base_lrs]

    class ExtendedStep(schedulers.ExponentialLR):
        def __init__(self, optimizer):
            super().__init__(optimizer, 0.9)

        def step(self, epoch=None):
            self.gamma *= 0.9
            super().step(epoch)

    classes = OwnStep, StepCount, Recursive, ClosedForm, ExtendedStep
    return {cls.__name__: cls for cls in classes}


@pytest.mark.parametrize(
    ("name", "position"),
    [
        (name, position)
        for name in define_subclasses(lr_scheduler)
        for position in (None, 0, 1)
        if (name, position) != ("OwnStep", 1)  # PyTorch needs get_lr at a milestone
    ],
)
def test_subclass_matches_pytorch(torch, name, position):
    histories = []
    for lib in (pn, torch):
        schedulers, optimizer = lib.optim.lr_scheduler, two_groups(lib)
        schedule = define_subclasses(schedulers)[name](optimizer)
        if position is not None:
            parts = [schedulers.LinearLR(optimizer)]
            parts.insert(position, schedule)
            schedule = schedulers.SequentialLR(optimizer, parts, [3])
        histories.append(rates(optimizer, [schedule], 8))
    assert_same_rates(*histories)


@pytest.mark.filterwarnings("ignore:The epoch parameter")
@pytest.mark.parametrize("name", [name for name in SCHEDULES if name != "sequence"])
def test_step_to_an_epoch_matches_pytorch(torch, name):
    histories = []
    for lib in (pn, torch):
        optimizer = two_groups(lib)
        schedule = SCHEDULES[name](lib.optim.lr_scheduler, optimizer)
        optimizer.step()
        schedule.step(6)
        histories.append(rates(optimizer, [schedule], 4))
    assert_same_rates(*histories)


def test_plateau_subclass_matches_pytorch(torch):
    def run_schedule(lib):
        class Plateau(lib.optim.lr_scheduler.ReduceLROnPlateau):
            def _is_better(self, a, best):
                return a < best - 1

            def _reduce_lr(self, epoch):
                super()._reduce_lr(epoch)
                self._reset()
                epochs.append(epoch)

        epochs, schedule = [], Plateau(two_groups(lib), patience=1, factor=0.5)
        for metric in MEASURES:
            schedule.step(metric)
        return (
            epochs,
            schedule.get_last_lr(),
            isinstance(schedule, lib.optim.lr_scheduler.LRScheduler),
        )

    assert run_schedule(pn) == run_schedule(torch)


def test_subclass_chooses_its_state_and_keeps_its_references():
    class Wrapper(lr_scheduler.StepLR):
        def load_state_dict(self, state_dict):
            super().load_state_dict({k: v for k, v in state_dict.items() if k != "gamma"})

    optimizer = two_groups(pn)
    schedule = Wrapper(optimizer, 1)
    schedule.inner = lr_scheduler.StepLR(optimizer, 2)
    schedule.load_state_dict(schedule.state_dict() | {"gamma": 0.7})
    assert schedule.inner.optimizer is optimizer
    assert schedule.gamma == 0.1
