"""A replay never uses a stale value, and what it cannot repeat is refused."""

import gc
import inspect
import random
import threading
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import pyneuro as pn
from pyneuro import nn
from pyneuro.autograd.capture.captured import MAX_CONSECUTIVE_MISSES, MAX_RECORDING_COUNT

pytestmark = pytest.mark.usefixtures("backend")

SCALE = 2.0


def scaled(x):
    return x * SCALE


def twice(function, *args):
    """The result, which must be the same when recorded and when replayed."""
    first, second = function(*args).tolist(), function(*args).tolist()
    assert first == second
    return second


def test_a_result_is_not_overwritten(runs):
    double = pn.capture(lambda x: {"twice": x * 2, "same": x, "note": "text"})
    results = [double(pn.tensor([float(i)])) for i in range(4)]
    assert [r["twice"].item() for r in results] == [0, 2, 4, 6]
    assert [(r["same"].item(), r["note"]) for r in results] == [(i, "text") for i in range(4)]
    assert len(runs) == 1


def test_arguments_that_are_not_tensors(runs):
    power = pn.capture(lambda x, n=1: x**n)
    x = pn.tensor([3.0])
    assert [power(x, n=n).item() for n in (2, 3, 2, 3)] == [9, 27, 9, 27]
    assert len(runs) == 2
    with pytest.raises(TypeError, match="not NumPy arrays"):
        power(np.ones(1))


def test_a_rebound_variable(monkeypatch):
    offset = pn.tensor(1.0)
    step = pn.capture(lambda x: scaled(x) + offset)
    x = pn.tensor(1.0)
    assert twice(step, x) == 3
    offset = pn.tensor(10.0)
    assert twice(step, x) == 12
    monkeypatch.setitem(globals(), "SCALE", 5.0)  # which only a function that it calls reads
    assert twice(step, x) == 15


def test_changed_attributes_and_entries(runs):
    settings = SimpleNamespace(scale=2, unrelated=0, table={"shift": 0}, row=np.zeros(1, "f4"))
    step = pn.capture(
        lambda x: x * settings.scale + settings.table["shift"] + pn.tensor(settings.row)[0]
    )
    x = pn.tensor(1.0)
    assert twice(step, x) == 2
    settings.unrelated = 1
    assert twice(step, x) == 2
    assert len(runs) == 1
    settings.scale = 3
    assert twice(step, x) == 3
    settings.table["shift"] = 10
    assert twice(step, x) == 13
    settings.row += 100
    assert twice(step, x) == 113


def test_changes_to_a_model():
    model = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Dropout(1.0))
    nn.init.ones_(model[0].weight)
    step, x = pn.capture(model), pn.ones(1)
    assert twice(step, x) == [0]
    model[1].p = 0.0
    assert twice(step, x) == [1]
    model[0].weight = nn.Parameter(pn.full((1, 1), 2.0))
    assert twice(step, x) == [2]
    model[0].weight.data = pn.full((1, 1), 3.0)
    assert twice(step, x) == [3]
    model.load_state_dict({"0.weight": pn.full((1, 1), 4.0)})
    assert twice(step, x) == [4]
    model.register_forward_hook(lambda module, args, output: -output)
    assert twice(step, x) == [-4]
    model.append(nn.Flatten(0)).append(nn.Softmax(0))
    assert twice(step, x) == [-1]


def test_a_function_that_changes_its_own_variables_runs_every_time():
    state, history = pn.zeros(()), []

    @pn.capture
    def step(x):
        nonlocal state
        state = state + x
        history.append(state)
        return state

    with pytest.warns(UserWarning, match="the step changes `state`"):
        assert [step(pn.ones(())).item() for _ in range(4)] == [1, 2, 3, 4]
    assert [x.item() for x in history] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "make_draw",
    [
        lambda: random.random,
        lambda: random.Random(0).random,
        lambda: lambda: np.random.rand(),
        lambda: np.random.default_rng(0).random,
        lambda: partial(next, iter(range(9))),
        lambda: iter(range(9)).__next__,
    ],
)
def test_a_value_from_a_stream_is_never_frozen(make_draw):
    draw = make_draw()
    step = pn.capture(lambda x: x + draw())
    with pytest.warns(UserWarning, match="cannot be guarded"):
        assert len({step(pn.zeros((), dtype=pn.float64)).item() for _ in range(4)}) == 4


def test_recording_on_every_call_is_pointed_out_and_bounded():
    step = pn.capture(lambda x, n: x + n)
    for n in range(MAX_CONSECUTIVE_MISSES - 1):
        step(pn.zeros(1), n)
    with pytest.warns(UserWarning, match="times in a row") as caught:
        step(pn.zeros(1), -1)
    assert caught[0].filename == __file__
    assert len(inspect.getclosurevars(step).nonlocals["cache"].recordings) == MAX_RECORDING_COUNT


def test_gradients_add_up_across_calls(runs):
    w = pn.ones(2, requires_grad=True)
    step = pn.capture(lambda x: (w * x).sum().backward())
    for _ in range(3):
        w.grad = None
        for value in (1.0, 10.0, 100.0):
            step(pn.full((2,), value))
        assert w.grad.tolist() == [111, 111]
    assert len(runs) <= 4


def test_a_glance_at_the_old_gradient_does_not_record_for_ever(runs):
    w = pn.ones(1, requires_grad=True)

    @pn.capture
    def step(x):
        if w.grad is not None:
            w.grad = None
        (w * x).sum().backward()

    for value in range(6):
        step(pn.full((1,), float(value)))
        assert w.grad.item() == value
    assert len(runs) == 2


def test_changes_to_an_optimiser():
    def losses(wrap):
        w, late = (pn.ones(1, requires_grad=True) for _ in range(2))
        optimizer = pn.optim.SGD([w], lr=0.1)

        @wrap
        def step():
            w.grad = late.grad = None
            loss = (w * w + late * late).sum()
            loss.backward()
            optimizer.step()
            return loss

        changes = [
            lambda: optimizer.param_groups[0].update(lr=0.05),
            lambda: optimizer.param_groups[0].update(momentum=0.9),
            lambda: optimizer.param_groups[0].update(nesterov=True),
            optimizer.state.clear,
            lambda: optimizer.add_param_group({"params": [late], "momentum": 0.5}),
            lambda: optimizer.load_state_dict(optimizer.state_dict()),
            lambda: optimizer.state[w]["momentum_buffer"].zero_(),
            lambda: w.requires_grad_(False),
            lambda: None,
        ]
        return [([step().item() for _ in range(3)], change())[0] for change in changes]

    assert losses(pn.capture) == losses(lambda step: step)


def test_writes_reach_the_arguments_and_are_noticed_by_backward():
    step = pn.capture(lambda x: x.mul_(2).sum())
    w = pn.ones(1, requires_grad=True)
    for _ in range(3):
        x = pn.ones(1)
        loss = (w * x).sum()
        step(x)
        assert x.item() == 2
        with pytest.raises(RuntimeError, match="inplace"):
            loss.backward()


def test_an_argument_sliced_from_a_tensor_that_is_also_read():
    data = pn.arange(6.0)
    step = pn.capture(lambda window: window + data[:2])
    assert [step(data[i : i + 2]).tolist() for i in (0, 2, 4)] == [[0, 2], [2, 4], [4, 6]]


def test_a_bad_id_raises_in_a_replay_too(raises):
    step = pn.capture(nn.Embedding(3, 2))
    expected = twice(step, pn.tensor([2]))
    with raises(IndexError, match=r"7.*3"):
        step(pn.tensor([7]))
    assert step(pn.tensor([2])).tolist() == expected


@pytest.mark.parametrize("what", ["item", "bool", "mask", "scheduler"])
def test_python_work_is_refused_with_its_line(what):
    optimizer = pn.optim.SGD([pn.ones(1, requires_grad=True)], lr=1)
    schedule = pn.optim.lr_scheduler.StepLR(optimizer, 1)
    body = {
        "item": lambda x: x.item(),
        "bool": lambda x: x if x > 0 else -x,
        "mask": lambda x: x[x > 0],
        "scheduler": lambda x: schedule.step(),
    }[what]
    with pytest.raises(pn.CaptureError, match=f"again.py, line {body.__code__.co_firstlineno}:"):
        pn.capture(body)(pn.ones(1))


def test_captures_nest(runs):
    inner = pn.capture(lambda x: x + 1)
    outer = pn.capture(lambda x: inner(x) * inner(x + 1))
    assert [outer(pn.tensor(float(i))).item() for i in range(3)] == [2, 6, 12]
    assert len(runs) == 1


def test_threads_share_a_captured_function(backend):
    step, results = pn.capture(lambda x: (x * 2 + 1).sum()), {}

    def work(value):
        with pn.use_backend(backend):
            results[value] = {step(pn.full((500,), float(value))).item() for _ in range(30)}

    threads = [threading.Thread(target=work, args=(value,)) for value in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {value: {500 * (2 * value + 1)} for value in range(4)}


def test_a_recording_keeps_its_constants_alive():
    step = pn.capture(lambda x: x + pn.tensor([5.0, 6.0]))
    step(pn.zeros(2))
    gc.collect()
    litter = [pn.ones(2) for _ in range(100)]
    assert step(litter[0]).tolist() == [6, 7]


def test_an_item_moved_from_one_list_to_the_next():
    for move in (lambda a, b: b.insert(0, a.pop()), lambda a, b: a.append(b.pop(0))):
        for lists in ([[1, 1], [1, 1]], [[1, 1, 1], [1, 1]]):
            step = pn.capture(partial(lambda groups, x: x * sum(groups[0]), lists))
            twice(step, pn.ones(()))
            move(*lists)
            assert twice(step, pn.ones(())) == len(lists[0])
