"""The training loop, on a task that has nothing to do with text."""

import itertools
import math
import sys

import pytest

import pyneuro as pn
from pyneuro.backends import Observer, observing
from pyneuro.backends.observer import kernel_name
from pyneuro.training import Recipe, checkpoints, forecast, loop, train


class Line:
    """Learn y = 2x. Validation asks for ``held_out_slope`` instead."""

    def __init__(self, held_out_slope=2.0, nan_at=None):
        self.held_out_slope = held_out_slope
        self.nan_at = nan_at

    def batch(self, step):
        x = pn.tensor([[1.0], [math.nan if step + 1 == self.nan_at else math.sin(step)]])
        return x, 2 * x

    def loss(self, model, x, y):
        return pn.nn.functional.mse_loss(model(x), y)

    def validation_loss(self, model, quick):
        return self.loss(model, pn.ones(1, 1), pn.full((1, 1), self.held_out_slope)).item()


def flat_line(dropout=0.0):
    pn.manual_seed(0)
    layer = pn.nn.Linear(1, 1, bias=False)
    pn.nn.init.zeros_(layer.weight)
    return pn.nn.Sequential(pn.nn.Dropout(dropout), layer)


RECIPE = Recipe(steps=100, lr=0.1, weight_decay=0.0)


def test_it_learns(backend):
    model = flat_line()
    outcome = train(model, Line(), RECIPE)
    assert model[1].weight.item() == pytest.approx(2, abs=0.05)
    assert outcome.steps == len(outcome.losses) == 100
    assert [step for step, _ in outcome.validations] == list(range(10, 101, 10))


def test_the_best_weights_are_the_ones_kept_and_saved():
    model, saved = flat_line(), []
    outcome = train(model, Line(held_out_slope=1.4), RECIPE, save=saved.append)
    best_step, best_loss = min(outcome.validations, key=lambda pair: pair[1])
    assert outcome.best_step == best_step < 100
    assert outcome.val_loss == best_loss < outcome.validations[-1][1]
    assert saved[-1].contents["model"]["1.weight"].item() == model[1].weight.item()


def test_pretrained_weights_win_even_a_near_tie():
    model, task = flat_line(), Line(held_out_slope=-10_000.0)
    outcome = train(model, task, RECIPE, validations=4, pretrained=True)
    assert [step for step, _ in outcome.validations] == [0, 25, 50, 75, 100]
    assert 1 < outcome.validations[-1][1] / outcome.val_loss < 1.001
    assert (outcome.best_step, model[1].weight.item()) == (0, 0)


def test_ctrl_c_during_a_copy_still_saves(monkeypatch):
    snapshot, calls, saved = loop.TrainingState.snapshot, itertools.count(), []

    def cut_short(state):
        if next(calls) == 0:
            raise KeyboardInterrupt
        return snapshot(state)

    monkeypatch.setattr(loop.TrainingState, "snapshot", cut_short)
    with pytest.raises(KeyboardInterrupt, match="checkpoint of step 1 is kept"):
        train(flat_line(), Line(), RECIPE, save=saved.append)
    assert [each.step for each in saved] == [1]


def test_minutes_end_the_run_and_lead_the_schedule(monkeypatch):
    monkeypatch.setattr(loop.time, "perf_counter", itertools.count().__next__)  # a second a step
    timed = train(flat_line(), Line(), Recipe(steps=None, minutes=1, lr=0.1, warmup=5))
    counted = train(flat_line(), Line(), Recipe(steps=60, lr=0.1, warmup=5))
    assert timed.steps == 60
    assert timed.losses == counted.losses


class InterruptAfterUpdate(Observer):
    """Ctrl-C at the worst moment: the weights have changed, and the step is not yet counted."""

    def __init__(self, step):
        self.left = step

    def on_kernel(self, kernel, args):
        kernel(*args)
        self.left -= kernel_name(kernel) == "adam_step"
        if self.left == 0:
            self.left = -1
            raise KeyboardInterrupt


@pytest.mark.parametrize("step", [2, 11, 37])
def test_a_run_interrupted_inside_a_step_resumes_exactly(backend, monkeypatch, step):
    monkeypatch.setattr(checkpoints, "SNAPSHOT_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "COPYING_SHARE", 1)
    unbroken = train(flat_line(0.3), Line(), RECIPE)
    saved = []
    message = f"checkpoint of step {step - 1} is kept"
    with observing(InterruptAfterUpdate(step)), pytest.raises(KeyboardInterrupt, match=message):
        train(flat_line(0.3), Line(), RECIPE, save=saved.append)
    resumed = train(flat_line(0.3), Line(), RECIPE, resume=saved[-1])
    assert resumed.losses == unbroken.losses
    assert resumed.validations == unbroken.validations
    assert resumed.val_loss == unbroken.val_loss


def test_nan_stops_training_and_is_never_saved(backend, monkeypatch):
    monkeypatch.setattr(checkpoints, "SAVE_SECONDS_IF_VALIDATED", 0)
    monkeypatch.setattr(checkpoints, "SLOW_SAVE_SECONDS", math.inf)
    saved = []
    with pytest.raises(FloatingPointError, match=r"step 25 was NaN; the checkpoint of step 20"):
        train(flat_line(), Line(nan_at=25), RECIPE, save=saved.append)
    assert [snapshot.step for snapshot in saved] == [10, 20]


def test_nan_weights_behind_a_finite_loss_are_never_saved(backend):
    class Cusp(Line):
        def loss(self, model, x, y):
            return model(x).abs().sqrt().sum()  # 0 at first, with the gradient ∞ · 0

    saved = []
    with pytest.raises(FloatingPointError, match=r"1\.weight held NaN.*nothing was saved"):
        train(flat_line(), Cusp(), RECIPE, save=saved.append)
    assert not saved


def test_the_step_calls_only_kernels(backend):
    model, heard = flat_line(0.3), []
    train_step = loop.make_train_step(model, Line(), RECIPE.make_optimizer(model), 1.0)
    x, y = Line().batch(0)
    listener = Observer()
    listener.on_host = heard.append
    with observing(listener):
        train_step(x, y).item()
    assert heard == [".item()"]


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_is_a_bar_only_on_a_terminal(capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    train(flat_line(), Line(), RECIPE)
    out, err = capsys.readouterr()
    assert not out
    assert "step 100/100" in err
    assert ("\x1b[" in err) == terminal


def test_only_a_very_long_run_is_warned_of(backend, capsys):
    forecast.warn_if_long(1e3)
    assert not capsys.readouterr().err
    forecast.warn_if_long(1e20)
    assert f"days on the {backend} backend" in capsys.readouterr().err
