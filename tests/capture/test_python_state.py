"""A step that uses Python state returns the uncaptured values, by a guard or by a warning."""

import collections
import configparser
import contextlib
import os
import queue
import sys
import threading
import time
import types
import warnings

import numpy as np
import pytest

import pyneuro as pn
from pyneuro import nn
from pyneuro.autograd.capture.captured import MAX_CONSECUTIVE_GUARD_FAILURES

pytestmark = pytest.mark.usefixtures("fast_backend")


class State:
    pass


@contextlib.contextmanager
def expect_fallback(pattern="", is_required=True):
    """Require one warning, which names a line of this file, and points at the call."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    assert len(caught) == 1 or not (caught or is_required)
    for warning in caught:
        assert f"runs uncaptured. {__file__}, line " in str(warning.message)
        assert pattern in str(warning.message)


def call_repeatedly(function, count=3, between=lambda: None):
    step, values = pn.capture(function), []
    for _ in range(count):
        values.append(step(pn.ones((), dtype=pn.float64)).item())
        between()
    return values


def test_a_running_average_that_is_created_on_first_use():
    class Average:
        def __call__(self, x):
            if not hasattr(self, "avg"):
                self.avg = x
            self.avg = 0.9 * self.avg + 0.1 * x
            return self.avg

    step = pn.capture(Average())
    with expect_fallback("`avg`"):
        values = [step(pn.tensor(x)).item() for x in (1.0, 2.0, 3.0)]
    assert values == pytest.approx([1, 1.1, 1.29])


def test_a_counter_and_a_hidden_state_with_a_default():
    state = State()

    def count(x):
        state.t = getattr(state, "t", 0) + 1
        return x * state.t

    def recur(x):
        state.hidden = getattr(state, "hidden", 0) + x
        return state.hidden

    for function in (count, recur):
        with expect_fallback("the step changes"):
            assert call_repeatedly(function) == [1, 2, 3]


def test_a_stored_tensor_that_the_caller_keeps():
    state, kept = State(), []

    @pn.capture
    def step(x):
        state.last = x * 2

    with expect_fallback(f"line {step.__wrapped__.__code__.co_firstlineno + 2}: the step changes"):
        for value in range(4):
            step(pn.tensor(value))
            kept.append(state.last)
    assert [x.item() for x in kept] == [0, 2, 4, 6]


def test_the_last_learning_rate():
    optimizer = pn.optim.SGD([pn.ones(1, requires_grad=True)], lr=1.0)
    scheduler = pn.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    count = MAX_CONSECUTIVE_GUARD_FAILURES + 3
    with expect_fallback("changes between calls"):
        values = call_repeatedly(lambda x: x * scheduler.get_last_lr()[0], count, scheduler.step)
    assert values == [0.5**index for index in range(count)]


def test_a_key_value_cache_grows():
    cache = nn.KeyValueCache()
    step = pn.capture(lambda x: cache.extend(x, x)[0].sum())
    with expect_fallback("the step changes"):
        assert [step(pn.ones(1, 1, 1, 1)).item() for _ in range(5)] == [1, 2, 3, 4, 5]
    assert cache.length == 5


def test_a_queue_a_function_attribute_and_a_new_generator():
    items = queue.Queue()
    for value in (1, 2, 3):
        items.put(value)

    def count(x):
        count.calls += 1
        return x * count.calls

    count.calls = 0
    for function in (lambda x: x * items.get(), count):
        with expect_fallback():
            assert call_repeatedly(function) == [1, 2, 3]
    with expect_fallback():
        assert len(set(call_repeatedly(lambda x: x * np.random.default_rng().normal()))) == 3


def make_local(**values):
    local = threading.local()
    vars(local).update(values)
    return lambda name: getattr(local, name)


@pytest.mark.parametrize(
    "make_getter",
    [
        lambda **values: frozendict(values).__getitem__,
        lambda **values: types.MappingProxyType(values).get,
        lambda **values: collections.UserDict(values).get,
        lambda **values: collections.ChainMap({}, values).get,
        make_local,
    ],
    ids=["frozendict", "MappingProxyType", "UserDict", "ChainMap", "local"],
)
@pytest.mark.filterwarnings("ignore:capture")
def test_a_setting_and_a_module_inside_a_container(make_getter):
    settings, dropout = types.SimpleNamespace(scale=1), nn.Dropout(1.0)
    get = make_getter(settings=settings, dropout=dropout)
    step = pn.capture(lambda x: get("dropout")(x) + get("settings").scale)
    values = []
    for change in (dropout.eval, lambda: setattr(settings, "scale", 5), lambda: None):
        values += [step(pn.ones(())).item() for _ in range(2)]
        change()
    assert values == [1, 1, 2, 2, 6, 6]


def test_a_config_parser():
    parser = configparser.ConfigParser()
    parser["model"] = {"scale": "1"}
    with expect_fallback(is_required=False):
        values = call_repeatedly(
            lambda x: x * parser.getint("model", "scale"),
            between=lambda: parser.set("model", "scale", parser["model"]["scale"] + "0"),
        )
    assert values == [1, 10, 100]


def test_a_new_numpy_array_starts_from_zero():
    step = pn.capture(lambda y: pn.from_numpy(np.zeros((1, 3), "f4")).scatter_(1, y, 1.0))
    with expect_fallback("zeros"):
        assert [step(pn.tensor([[y]])).tolist()[0] for y in range(3)] == np.eye(3).tolist()


def test_from_numpy_of_a_computed_array_starts_from_its_values():
    ones = np.ones(())
    with expect_fallback("from_numpy"):
        assert call_repeatedly(lambda x: pn.from_numpy(ones.copy()).add_(x)) == [2, 2, 2]


def test_data_that_is_too_large_to_compare():
    buffer = np.zeros((16, 784), "f4")
    with expect_fallback("12,544 elements"):
        values = call_repeatedly(lambda x: pn.tensor(buffer).max(), 3, lambda: buffer.__iadd__(1))
    assert values == [0, 1, 2]

    buffer[:, 0] = range(16)
    with expect_fallback("12,544 elements"):
        values = call_repeatedly(
            lambda x: pn.tensor(buffer)[0, 0], 3, lambda: np.copyto(buffer, np.roll(buffer, -1, 0))
        )
    assert values == [0, 1, 2]

    memory = collections.deque(range(20_000), maxlen=20_000)
    with expect_fallback("20,000 items"):
        assert call_repeatedly(lambda x: x * memory[0], 3, lambda: memory.append(0)) == [0, 1, 2]


def test_the_clock_a_file_and_the_environment(tmp_path, monkeypatch):
    with expect_fallback("perf_counter_ns"):
        assert len(set(call_repeatedly(lambda x: x * time.perf_counter_ns()))) == 3

    path = tmp_path / "scale"
    path.write_text("1")
    with expect_fallback():
        values = call_repeatedly(
            lambda x: x * int(path.read_text()), 3, lambda: path.write_text(path.read_text() + "0")
        )
    assert values == [1, 10, 100]

    monkeypatch.setenv("SCALE", "1")
    values = call_repeatedly(
        lambda x: x * int(os.environ["SCALE"]),
        between=lambda: monkeypatch.setenv("SCALE", os.environ["SCALE"] + "0"),
    )
    assert values == [1, 10, 100]


def test_a_computed_attribute_name_and_a_renamed_key(replays):
    state, table = State(), {"a": None}
    state.scale_1 = 1
    step = pn.capture(lambda x, n: x * getattr(state, f"scale_{n}") + len(next(iter(table))))
    assert [step(pn.ones(()), 1).item() for _ in range(2)] == [2, 2]
    state.scale_1 = 10
    assert [step(pn.ones(()), 1).item() for _ in range(2)] == [11, 11]
    table["abc"] = table.pop("a")
    assert [step(pn.ones(()), 1).item() for _ in range(2)] == [13, 13]
    assert len(replays) == 3


@pytest.mark.parametrize(
    "library", ["pandas", pytest.param("torch", marks=pytest.mark.requires("torch"))]
)
def test_another_library_is_not_scanned(library, runs, monkeypatch):
    from pyneuro.autograd.capture.guard_builder import GuardBuilder

    module = pytest.importorskip(library)
    data = module.DataFrame({"a": range(4)}) if library == "pandas" else module.ones(4)
    visited, guard_object = [], GuardBuilder._guard_object
    monkeypatch.setattr(
        GuardBuilder, "_guard_object", lambda *args: visited.append(1) or guard_object(*args)
    )
    with expect_fallback(f"`data` has a value of type {library}"):
        assert call_repeatedly(lambda x: x / len(data)) == [0.25] * 3
    assert len(runs) == 1
    assert len(visited) < 500


def test_loading_one_model_into_another(replays):
    model, target = nn.Linear(1, 1), nn.Linear(1, 1)
    step = pn.capture(lambda: target.load_state_dict(model.state_dict()))
    for value in range(3):
        nn.init.constant_(model.weight, value)
        assert step().missing_keys == []
        assert target.weight.item() == value
    assert len(replays) == 2


def test_print_runs_on_every_call(capsys):
    with expect_fallback("print()"):
        call_repeatedly(lambda x: print("step") or x)
    assert capsys.readouterr().out == "step\n" * 3


def test_state_that_is_initialised_once_does_not_prevent_replay(replays):
    cache = {}

    def step(x):
        if "scale" not in cache:
            cache["scale"] = pn.tensor(3.0)
        return x * cache["scale"]

    assert call_repeatedly(step, 6) == [3] * 6
    assert len(replays) == 3


def test_only_the_branches_that_run_need_guards(replays):
    settings = State()
    settings.verbose, settings.log, settings.step = False, sys.stderr, 0

    def step(x):
        if settings.verbose:
            settings.log.write("step")
        return x * np.sqrt(4.0)

    assert call_repeatedly(step, 4, lambda: setattr(settings, "step", settings.step + 1)) == [2] * 4
    assert len(replays) == 3


def test_a_lazy_import(replays):
    namespace = {"__name__": "script"}
    exec("lazy from math import pi\ndef step(x): return x * pi", namespace)
    assert call_repeatedly(namespace["step"]) == [np.pi] * 3
    assert len(replays) == 2


def test_an_optimiser_that_the_step_creates_or_varies():
    weight = pn.zeros((), requires_grad=True)
    weight.grad = -pn.ones(())

    def create(x):
        pn.optim.SGD([weight], lr=1.0, momentum=0.5).step()
        return weight.detach()

    with expect_fallback():
        assert call_repeatedly(create) == [1, 2, 3]

    optimizer = pn.optim.SGD([weight], lr=1.0)

    def vary(x):
        optimizer.param_groups[0]["lr"] = 10.0
        optimizer.step()
        optimizer.param_groups[0]["lr"] = 1.0
        return weight.detach()

    with expect_fallback(is_required=False):
        assert call_repeatedly(vary, 8) == list(range(13, 93, 10))


def test_zero_grad_follows_the_groups():
    first, second = (pn.ones(1, requires_grad=True) for _ in range(2))
    optimizer = pn.optim.SGD([first], lr=1.0)
    step = pn.capture(lambda: (optimizer.zero_grad(), pn.ones(1))[1])
    step(), step()
    optimizer.param_groups[0]["params"] = [second]
    second.grad = pn.ones(1)
    step()
    assert second.grad is None


def test_an_argument_that_the_step_makes_require_grad():
    step = pn.capture(lambda x: (x.requires_grad_() ** 2).backward())
    with expect_fallback("argument"):
        for value in (1.0, 2.0, 3.0):
            step(x := pn.tensor(value))
            assert x.grad.item() == 2 * value


def test_the_identity_of_arguments(replays):
    constant, other = pn.ones(()), pn.ones(())
    step = pn.capture(lambda a, b: a + 10 * (a is b) + 100 * (a is constant))
    calls = [(other, other), (other, constant), (constant, other), (pn.ones(()), other)] * 2
    assert [step(*call).item() for call in calls] == [11, 1, 101, 1] * 2
    assert len(replays) >= 4


def test_arguments_that_overlap():
    step = pn.capture(lambda a, b: a.add_(b))
    for _ in range(2):
        step(pn.zeros(3), pn.zeros(3))
    x = pn.ones(4)
    assert step(x[1:], x[:3]).tolist() == [2, 2, 2]
    values = np.ones(4, "f4")
    assert step(pn.from_numpy(values[1:]), pn.from_numpy(values[:3])).tolist() == [2, 2, 2]


def test_a_kept_gradient_is_not_overwritten(runs):
    layer = nn.Linear(1, 1)

    @pn.capture
    def step(x):
        layer.zero_grad()
        layer(x).sum().backward()

    kept = []
    for value in range(6):
        step(pn.full((1,), float(value)))
        if value >= 2:
            kept.append(layer.weight.grad.numpy())
    assert [grad.item() for grad in kept] == [2, 3, 4, 5]
    assert len(runs) == 1


def test_a_replay_that_raises_leaves_the_generator_as_the_function_does():
    def run(wrap):
        pn.manual_seed(0)
        step = wrap(lambda ids: pn.rand(3)[ids] + pn.rand(1))
        step(pn.tensor([0])), step(pn.tensor([1]))
        with pytest.raises(IndexError):
            step(pn.tensor([7]))
        return step(pn.tensor([0])).item()

    assert run(pn.capture) == run(lambda step: step)


def test_an_exception_handler_runs_when_a_replay_raises():
    def look_up(ids):
        try:
            return pn.arange(3)[ids]
        except IndexError:
            return -ids

    step = pn.capture(look_up)
    assert [step(pn.tensor([index])).item() for index in (1, 2, 7, 0)] == [1, 2, -7, 0]


def test_a_replay_that_raises_after_a_write_cannot_be_repeated():
    total = pn.zeros(3)
    step = pn.capture(lambda ids: total.add_(1)[ids])
    step(pn.tensor([0]))
    with pytest.raises(pn.CaptureError, match=r"IndexError.*7"):
        step(pn.tensor([7]))


def test_a_step_cannot_suppress_capture_error():
    def step(x):
        try:
            return x * x.item()
        except RuntimeError:
            return x

    with pytest.raises(pn.CaptureError, match="item"):
        call_repeatedly(step)


def test_monitoring_ends_with_the_recording():
    tools = [sys.monitoring.get_tool(tool_id) for tool_id in range(6)]
    with pytest.raises(ZeroDivisionError):
        call_repeatedly(lambda x: 1 / 0)
    assert [sys.monitoring.get_tool(tool_id) for tool_id in range(6)] == tools


def test_an_exception_whose_arguments_change():
    error = ValueError("a")

    def lengthen_message():
        error.args = (error.args[0] + "a",)

    with expect_fallback("an exception"):
        assert call_repeatedly(lambda x: x * len(str(error)), between=lengthen_message) == [1, 2, 3]


def test_a_class_whose_bases_change():
    first, second = (type("Base", (State,), {"scale": scale}) for scale in (1, 2))
    derived = type("Derived", (first,), {})

    def replace_base():
        derived.__bases__ = (second,)

    assert call_repeatedly(lambda x: x * derived.scale, between=replace_base) == [1, 2, 2]
