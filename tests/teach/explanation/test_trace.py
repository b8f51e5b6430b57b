"""What a trace records, how it prints, and what it costs."""

import gc
import threading
import tracemalloc
import weakref

import numpy as np
import pytest

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import nn
from pyneuro.backends.observer import current_observer
from pyneuro.models import GPT


@pytest.fixture
def softmax_trace(backend):
    z = pn.tensor([2.0, 1.0, -1.0], requires_grad=True)
    with pn.explain() as trace:
        p = F.softmax(z, dim=-1)
        loss = -p[0].log()
        loss.backward()
    return trace


def train_step(model, optimizer, x, y):
    optimizer.zero_grad()
    loss = F.mse_loss(model(x), y)
    loss.backward()
    optimizer.step()
    return loss


def mlp(width=2):
    pn.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, width), nn.ReLU(), nn.Linear(width, 1))
    return model, pn.optim.SGD(model.parameters(), lr=0.1), pn.randn(4, 3), pn.randn(4, 1)


def test_it_prints_like_a_hand_calculation(softmax_trace):
    text = str(softmax_trace)
    for line in [
        "p = F.softmax(z, dim=-1)",
        "p_k = exp(z_k) / Σ_j exp(z_j)",
        "peak    = max(z[0], z[1], z[2]) = max(2, 1, −1) = 2",
        "exps[1] = exp(z[1] − peak) = exp(1 − 2) = 0.368",
        "= 1 + 0.368 + 0.0498 = 1.418",
        "p[1]    = exps[1] / total = 0.368 / 1.418 = 0.259",
        "∂L/∂p[0] = ∂L/∂step1 / p[0] = −1 / 0.705 = −1.418",
        "z.grad = [−0.295, 0.259, 0.0351]",
    ]:
        assert line in text


def test_copies_are_recorded_but_are_not_steps(softmax_trace):
    kernels = ["softmax", "unary", "unary", "unary", "binary", "softmax_backward"]
    assert [step.kernel for step in softmax_trace] == kernels
    assert [step.number for step in softmax_trace] == list(range(6))
    assert {call.kernel for call in softmax_trace.calls} == {*kernels, "copy"}
    assert "copy" not in str(softmax_trace).lower()


def test_a_backward_step_knows_its_forward_step_and_line(softmax_trace):
    forward, backward = softmax_trace[0], softmax_trace[-1]
    assert (forward.phase, backward.phase) == ("forward", "backward")
    assert backward.forward is forward
    assert backward.origin == forward.origin
    assert (backward.operation, backward.origin.file) == ("softmax", __file__)
    assert "def softmax_backward(" in backward.source
    assert backward.inputs["probs"].producers == (forward,)
    assert backward.inputs["grad"].producers == (softmax_trace[4],)  # through two copies
    assert [value.name for value in backward.inputs.values()] == ["p", "∂L/∂p"]


def test_steps_have_their_layer_and_phase(backend):
    model, optimizer, x, y = mlp()
    with pn.explain() as trace:
        train_step(model, optimizer, x, y)
    layers = [(step.layer, step.layer_type) for step in trace[:3]]
    assert layers == [("0", "Linear"), ("1", "ReLU"), ("2", "Linear")]
    assert [step.kernel for step in trace.filter(layer="0")] == ["linear", "linear_backward"]
    assert trace.filter(layer="model.0").steps == trace.filter(layer="0").steps
    assert {step.operation for step in trace[3:6]} == {"mse_loss"}
    (update,) = trace.filter(phase="optimizer")
    assert (update.kernel, update.operation) == ("sgd_step", "SGD.step")
    weight = trace[0].inputs["weight"]
    assert (weight.name, weight.is_parameter) == ("model.0.weight", True)
    assert trace[2:4].whole.steps == trace.steps
    assert len(trace.filter(lambda step: step.number > 1, kernel="linear")) == 1


def test_a_layer_is_found_inside_its_model_and_two_models_are_told_apart(backend):
    encoder, decoder = nn.Sequential(nn.Linear(2, 2)), nn.Sequential(nn.Linear(2, 2))
    with pn.explain() as trace:
        decoder[0](encoder(pn.ones(2)))
        nn.Tanh()(pn.ones(2))
    assert [(step.model, step.layer) for step in trace] == [
        ("encoder", "0"),
        ("decoder", "0"),
        ("Tanh", ""),
    ]


def test_later_changes_do_not_falsify_earlier_steps(backend):
    model, optimizer, x, y = mlp()
    weight, inputs = model[0].weight.tolist(), x.tolist()
    with pn.explain() as trace:
        train_step(model, optimizer, x, y)
        stepped = model[0].weight.tolist()
        train_step(model, optimizer, x, y)
    x.zero_()
    train_step(model, optimizer, x, y)
    first, second = trace.filter(layer="0", phase="forward")
    assert first.inputs["weight"].array.tolist() == weight != stepped
    assert second.inputs["weight"].array.tolist() == stepped
    assert first.inputs["x"].array.tolist() == inputs
    assert first.why().agrees
    assert not first.inputs["x"].array.flags.writeable


def test_recording_changes_no_result(backend):
    def losses():
        model, optimizer, x, y = mlp()
        model.insert(1, nn.Dropout(0.5))
        return [train_step(model, optimizer, x, y).item() for _ in range(3)]

    with pn.explain():
        watched = losses()
    assert watched == losses()


def test_a_captured_step_runs_plainly_and_replays_afterwards(backend):
    model, optimizer, x, y = mlp()
    step = pn.capture(lambda x, y: train_step(model, optimizer, x, y))
    losses = [step(x, y).item(), step(x, y).item()]
    with pn.explain() as trace:
        loss = step(x, y)
    losses += [loss.item(), step(x, y).item()]
    assert {step.phase for step in trace} == {"forward", "backward", "optimizer"}
    assert trace.why(loss).step.operation == "mse_loss"
    model, optimizer, x, y = mlp()
    assert losses == pytest.approx([train_step(model, optimizer, x, y).item() for _ in range(4)])


def test_it_refuses_to_be_captured(backend):
    @pn.capture
    def step(x):
        with pn.explain():
            return x + 1

    with pytest.raises(RuntimeError, match=r"pn\.explain\(\) cannot be part of a captured"):
        step(pn.ones(2))
    assert current_observer.get() is None


def test_traces_nest_and_end_with_their_block(backend):
    x = pn.ones(2, requires_grad=True)
    with pn.explain() as outer:
        y = x.exp()
        with pn.explain() as inner:
            y.sum().backward()
        assert "y = [2.718, 2.718]" in str(outer)
    x.sin()
    assert [step.operation for step in outer] == ["exp", "sum", "exp"]
    assert [step.operation for step in inner] == ["sum", "exp"]
    assert inner[1].origin.code == "y = x.exp()"


def test_an_error_leaves_the_steps_before_it(backend):
    with pytest.raises(IndexError), pn.explain() as trace:
        F.embedding(pn.tensor([1]) + 6, pn.ones(3, 2))
    assert [step.operation for step in trace] == ["add"]
    assert current_observer.get() is None


def test_another_thread_is_not_recorded(backend):
    x = pn.ones(2)
    with pn.explain() as trace:
        thread = threading.Thread(target=x.exp)
        thread.start()
        thread.join()
    assert len(trace) == 0
    assert str(trace).startswith("No steps")


def test_html_escapes_the_users_text(backend):
    model = nn.Sequential()
    model.add_module("<script>", nn.Tanh())
    with pn.explain() as trace:
        y = model(pn.ones(2))  # <img src=x>
    for shown in (trace, trace[0], trace.why(y, 0)):
        html = shown._repr_html_()
        assert "tanh(1) = 0.762" in html
        assert "&lt;script&gt;" in html
        assert "&lt;img src=x&gt;" in html
        assert "<script" not in html
        assert "<img" not in html


def test_large_tensors_and_long_traces_are_summarised(fast_backend):
    model, ids = GPT(65, layers=1), pn.randint(0, 65, (2, 64))
    with pn.explain() as trace:
        for _ in range(8):
            model(ids).sum().backward()
    assert len(trace) > 250
    assert len(str(trace).splitlines()) < 160
    assert "more steps" in str(trace)
    assert "2×64×128, 384×128 → 2×64×384" in str(trace)
    for step in trace[:35]:
        lines = str(step).splitlines()
        assert len(lines) < 50
        assert max(map(len, lines)) < 160
    assert "2×64×128 numbers from" in str(trace[4])


def test_a_long_sum_prints_quickly_and_is_explained_in_parts(fast_backend):
    x = pn.ones(100_001)
    with pn.explain() as trace:
        total = x.sum()
    assert "It is long" in str(trace)
    why = trace.why(total)
    assert [term.value for term in why.terms] == [20_000] * 5 + [1]
    assert why.agrees
    assert why.why(5).terms[0].name == "x[100000]"


@pytest.mark.parametrize("budget", [{"max_steps": 40}, {"max_bytes": 200_000}])
def test_memory_is_bounded_around_a_long_loop(fast_backend, budget):
    model, optimizer, x, y = mlp(width=512)
    pn.explain()  # so that no import is counted

    def held_after(steps):
        gc.collect()
        tracemalloc.start()
        with pn.explain(**budget) as trace:
            for _ in range(steps):
                loss = train_step(model, optimizer, x / 10, y)
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return trace, loss, held

    optimizer.param_groups[0]["lr"] = 1e-3
    *_, early = held_after(10)
    trace, loss, late = held_after(40)
    assert late < 1.5 * early + 200_000
    assert len(trace.calls) <= budget.get("max_steps", 5000)
    assert 0 < trace.nbytes <= budget.get("max_bytes", 2**30)
    assert trace.dropped + len(trace) == trace[-1].number + 1
    assert f"{trace.dropped:,} of" in str(trace).splitlines()[0]
    assert trace.why(loss).agrees
    assert trace.why(model[0].weight, (0, 0)).step is trace[-1]
    with pytest.raises(IndexError, match="step 0: it was dropped"):
        trace.step(0)


def test_a_trail_says_where_it_meets_a_dropped_step(backend):
    x = pn.ones(3)
    with pn.explain(max_steps=2) as trace:
        y = x * 2
        y[0] = 5
        z = y + 1
        y[1] = 6
    assert "dropped" in trace.why(z, 2).why().source
    assert "dropped" in trace.why(y, 2).source


def test_a_step_larger_than_the_budget_is_not_copied(backend):
    x = pn.ones(1000)
    with pn.explain(max_bytes=1000) as trace:
        y = x * 2
        z = y[0] + 1
    assert (len(trace), trace.dropped) == (1, 1)
    assert "dropped" in trace.why(z).why().source


def test_a_trace_keeps_no_tensor_alive_and_is_freed_without_the_collector(backend):
    model, optimizer, x, y = mlp()
    gc.disable()
    try:
        with pn.explain() as trace:
            loss = train_step(model, optimizer, x, y)
        copy, tensor = weakref.ref(trace[0].outputs["out"].array), weakref.ref(loss._array)
        del loss
        assert tensor() is None
        del trace
        assert copy() is None
    finally:
        gc.enable()


def test_unchanged_values_are_copied_once(backend):
    x = pn.ones(1000)
    with pn.explain() as trace:
        x.exp().sum() + x.sum()
    assert np.shares_memory(trace[0].inputs["x"].array, trace[2].inputs["x"].array)
    assert trace.nbytes == 2 * 4000 + 3 * 4


def test_bad_arguments(softmax_trace):
    with pytest.raises(ValueError, match="max_steps must be a whole number above 0"):
        pn.explain(max_steps=0)
    with pytest.raises(ValueError, match="phase must be one of forward, backward, optimizer"):
        softmax_trace.filter(phase="back")
    with pytest.raises(IndexError, match="the trace has 6 steps"):
        softmax_trace[6]
    with pytest.raises(KeyError, match="softmax has no output 'p'; it has out"):
        softmax_trace[0].why("p", (0, 0))


def test_the_entry_that_is_worked_out_is_not_a_masked_one(backend):
    with pn.explain() as trace:
        pn.tensor([1.0, 2.0, -3.0]) + pn.tensor([-float("inf"), 0.0, 0.0])
    assert trace[0].why().value == -3
