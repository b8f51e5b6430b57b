"""detect_anomaly blames the right operation and line, and nothing that is innocent."""

import math
import threading

import numpy as np
import pytest

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import nn
from pyneuro.autograd import AnomalyError, detect_anomaly, is_anomaly_enabled, set_detect_anomaly
from pyneuro.backends.observer import current_observer
from tests.autograd.table import CASES
from tests.autograd.test_table import values_and_gradients

INF = math.inf


def caught(function):
    with pytest.raises(AnomalyError) as info, detect_anomaly():
        function()
    return info.value


def test_forward(backend):
    def function():
        x = pn.tensor([[1.0, 2.0], [-3.0, 4.0]])
        y = x.log()
        return y.sum()

    error = caught(function)
    assert (error.phase, error.origin.operation, error.from_data) == ("forward", "log", False)
    assert (error.origin.file, error.origin.code) == (__file__, "y = x.log()")
    assert error.inputs == {"x": -3}
    assert "entry [1, 0]" in str(error)
    assert "log(-3) = nan" in str(error)


def test_backward_names_the_forward_line(backend):
    def function():
        root = pn.tensor([4.0, 0.0], requires_grad=True).sqrt()
        (root * pn.tensor([1.0, 0.0])).sum().backward()

    error = caught(function)
    assert (error.phase, error.origin.operation) == ("backward", "sqrt")
    assert error.origin.code.startswith("root = ")
    assert "SqrtBackward0" in str(error)


def test_a_nan_that_a_users_backward_returns(backend):
    class Broken(pn.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2)
        backward = staticmethod(lambda ctx, grad: pn.tensor([math.nan]))

    error = caught(lambda: Broken.apply(pn.ones(1, requires_grad=True)).backward())
    assert "BrokenBackward0" in str(error)


@pytest.mark.parametrize("stepper", ["Adam", "clip"])
def test_the_optimiser_and_the_infinity_behind_it(stepper, backend):
    def function():
        weight = pn.tensor([1.0, 0.0], requires_grad=True)
        weight.sqrt().sum().backward()
        if stepper == "clip":
            nn.utils.clip_grad_norm_([weight], 1)
        pn.optim.Adam([weight]).step()

    error = caught(function)
    assert (error.phase, error.from_data) == ("optimiser", False)
    assert error.origin.operation == ("step" if stepper == "Adam" else "clip_grad_norm_")
    assert "came from the backward pass of sqrt" in str(error)
    assert "weight.sqrt()" in str(error)


def test_an_infinity_is_followed_back_through_later_operations(backend):
    def function():
        pn.zeros(2).log()  # another infinity, which leads to nothing
        exps = pn.tensor([[1.0, 100.0]]).exp()
        scaled = (exps * 2).t().contiguous()
        scaled /= scaled.sum()

    error = caught(function)
    assert (error.inputs, error.from_data) == ({"a": INF, "b": INF}, False)
    assert "exp(100) = inf" in str(error)
    assert "exps = " in str(error)


def attend(x):
    return F.scaled_dot_product_attention(x, x, x)


@pytest.mark.parametrize(
    "function",
    [
        nn.Linear(2, 3, backend="python"),
        nn.LSTM(2, 3, backend="python"),
        nn.LayerNorm(2, backend="python"),
        lambda x: x @ x.T,
        lambda x: x.sum(0),
        lambda x: x.softmax(1),
        lambda x: x.cumsum(1),
        lambda x: F.cross_entropy(x, pn.tensor([0, 1])),
        lambda x: x.clamp(0, 1),
        F.dropout,
        F.gelu,
        attend,
    ],
)
def test_nan_in_the_data_is_told_apart(function, backend):
    if isinstance(function, nn.Module):
        function.to(backend)
    error = caught(lambda: function(pn.tensor([[1.0, 2.0], [3.0, math.nan]]).clone()))
    assert error.from_data
    assert "came with your data" in str(error)
    assert any(np.isnan(value).any() for value in error.inputs.values())


def test_masks_unset_memory_and_cleaning_up_raise_no_alarm(backend, monkeypatch):
    engine = pn.ones(1)._backend
    allocate = engine.empty

    def poisoned(shape, dtype):
        array = allocate(shape, dtype)
        if array.dtype.kind == "f":
            engine.kernels.copy(math.nan, array)
        return array

    monkeypatch.setattr(engine, "empty", poisoned)
    with detect_anomaly():
        x = pn.empty(2, 3, 4).clone().normal_().requires_grad_()
        data = pn.tensor([1.0, math.nan])
        assert pn.where(data.isnan(), 0, data).sum() == 1
        hidden = pn.tensor([[True] * 3, [False, True, True], [False] * 3])
        loss = (x @ x.mT).masked_fill(hidden, -INF).softmax(-1).square().sum()
        loss = loss + F.scaled_dot_product_attention(x, x, x, ~hidden).sum()
        loss = loss + F.cross_entropy(x[0] + pn.tensor([0, 0, -INF, 0]), pn.tensor([0, 1, 3]))
        layers = nn.ModuleList([nn.RNN(4, 2), nn.LSTM(4, 2), nn.GRU(4, 2, bidirectional=True)])
        packed = nn.utils.rnn.pack_padded_sequence(x, [2, 1, 1])
        for layer in layers:
            loss = loss + layer(x)[0].sum() + layer(packed)[0].data.sum()
        loss.backward()
        pn.optim.Adam(layers.parameters()).step()
        pn.generate(pn.models.GPT(5, 4, 1, 1, 4), pn.tensor([[1]]), max_new_tokens=5)
    assert x.grad.isfinite().all()


def test_no_operation_raises_a_false_alarm(fast_backend):
    alarms = []
    for case in CASES:
        results = filter(None, values_and_gradients(pn, case, np.float32, np.array))
        if not any(np.isnan(values).any() for values, _ in results):
            try:
                with detect_anomaly():
                    values_and_gradients(pn, case, np.float32, np.array)
            except AnomalyError:
                alarms.append(case.name)
    assert alarms == []


def test_a_power_of_zero_raises_no_alarm(backend):
    base, exponent = pn.zeros(2, requires_grad=True), pn.tensor([0.0, 2.0], requires_grad=True)
    with detect_anomaly():
        (base**exponent).sum().backward()
    assert base.grad.tolist() == exponent.grad.tolist() == [0, 0]


def test_captured_steps(backend):
    good, bad = pn.ones(1), -pn.ones(1)
    step = pn.capture(lambda x: x.log())
    assert [step(good).item() for _ in range(3)] == [0, 0, 0]
    assert caught(lambda: step(bad)).origin.operation == "log"
    assert step(bad).isnan()

    guarded = pn.capture(detect_anomaly()(lambda x: x.log()))
    with pytest.warns(UserWarning, match="runs uncaptured"):
        assert [guarded(good).item() for _ in range(3)] == [0, 0, 0]
    with pytest.raises(AnomalyError):
        guarded(bad)


def test_the_switch():
    bad, elsewhere = -pn.ones(1), []
    set_detect_anomaly(True)
    try:
        with set_detect_anomaly(False):
            assert bad.log().isnan()
        with detect_anomaly(check_nan=False):
            assert bad.log().isnan()
        thread = threading.Thread(target=lambda: elsewhere.append(bad.log().isnan().item()))
        thread.start()
        thread.join()
        assert is_anomaly_enabled()
        with pytest.raises(AnomalyError):
            bad.log()
    finally:
        set_detect_anomaly(False)
    assert elsewhere == [True]
    assert not is_anomaly_enabled()
    assert current_observer.get() is None  # so that it costs nothing


def test_another_error_in_backward_gets_the_forward_line():
    def function():
        y = pn.ones(1, requires_grad=True).exp()
        y += 1
        y.backward()

    with pytest.raises(RuntimeError, match=r"(?s)inplace.*of exp at .*y = pn"), detect_anomaly():
        function()


def test_it_sees_a_students_kernel(backend):
    with (
        pytest.raises(AnomalyError, match="relu made a NaN"),
        pn.use_kernel("relu", lambda z: math.nan),
        detect_anomaly(),
    ):
        pn.ones(1).relu()
