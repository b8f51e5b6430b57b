"""use_kernel puts a student's function to work, and only where and while it should."""

import math
import threading

import numpy as np
import pytest

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import nn
from pyneuro.backends import Observer, observing
from pyneuro.backends.observer import kernel_name
from pyneuro.backends.python import softmax as definitions
from pyneuro.teach.exercises.catalogue import EXERCISES
from tests.teach.exercises import answers


def uniform(scores):
    return [1 / len(scores)] * len(scores)


def first_probability():
    return pn.tensor([math.log(3), 0.0]).softmax(0)[0].item()


def gpt_losses():
    pn.manual_seed(0)
    model = pn.models.GPT(7, 4, layers=1, heads=2, width=8)
    optimizer = pn.optim.AdamW(model.parameters(), lr=0.02)
    ids = pn.randint(0, 7, (2, 5))

    @pn.capture
    def step(ids):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        return loss

    return [step(ids).item() for _ in range(4)]


def test_a_gpt_trains_with_a_students_softmax(backend):
    with pn.use_kernel("softmax", answers.softmax) as used:
        losses = gpt_losses()
    # Each step has 16 rows of attention, forward and backward, and 8 of cross-entropy's gradient.
    assert used.calls == 4 * (16 + 16 + 8)
    assert losses == pytest.approx(gpt_losses(), abs=1e-4)
    assert losses[-1] < losses[0]
    with pn.use_kernel("softmax", uniform):
        assert gpt_losses() != pytest.approx(losses, abs=1e-3)


def a_little_of_everything():
    pn.manual_seed(0)
    layers = nn.ModuleList([nn.RNN(3, 3), nn.LSTM(3, 3), nn.GRU(3, 3)])
    table, last = nn.Embedding(4, 3), nn.Linear(3, 3)
    norms = nn.Sequential(nn.LayerNorm(3), nn.RMSNorm(3), nn.Dropout(0.2))
    parameters = list(nn.ModuleList([layers, table, last, norms]).parameters())
    x = table(pn.tensor([[0, 1], [1, 3]]))
    for layer in layers:
        x = x + layer(x)[0]
    for f in (F.relu, F.sigmoid, F.tanh, F.gelu, F.silu, nn.GELU("tanh")):
        x = x + f(x) / 4
    x = last(norms(F.scaled_dot_product_attention(x, x, x, is_causal=True))).flatten(0, 1)
    x = x.softmax(1).cumsum(1) + x.log_softmax(1) + x[[0, 0, 1, 2]] + x.topk(3).values
    F.cross_entropy(x, pn.tensor([0, 1, 2, 0])).backward()
    nn.utils.clip_grad_norm_(parameters, 0.1)
    pn.optim.SGD(parameters, 0.1).step()
    pn.optim.SGD(parameters, 0.1, momentum=0.9).step()
    pn.optim.Adam(parameters, eps=1e-3).step()
    return np.concatenate([p.detach().numpy().ravel() for p in parameters])


@pytest.mark.parametrize("name", EXERCISES)
def test_every_exercise_can_be_used(name, fast_backend):
    with pn.use_kernel(name, dict(answers.RIGHT).get(name, EXERCISES[name].definition)) as used:
        weights = a_little_of_everything()
    assert used.calls > 0
    np.testing.assert_allclose(weights, a_little_of_everything(), atol=1e-5, equal_nan=False)


@pytest.mark.parametrize("name", ["softmax", "linear", "lstm_cell", "adam"])
def test_results_go_back_to_a_backend_with_memory_of_its_own(name, fast_backend, monkeypatch):
    expected = a_little_of_everything()
    monkeypatch.setattr(pn.ones(1)._backend, "download", lambda array, what: array.copy())
    with pn.use_kernel(name, EXERCISES[name].definition):
        np.testing.assert_allclose(a_little_of_everything(), expected, atol=1e-5)


def test_the_backward_pass_may_come_after_the_block(backend):
    x = pn.tensor([[0.3, 1.0], [-2.0, 0.7], [0.1, 0.2]], requires_grad=True)
    with pn.use_kernel("softmax", answers.softmax):
        out = F.scaled_dot_product_attention(x, x, x)
    (mine,) = pn.autograd.grad(out.sum(), x)
    (builtin,) = pn.autograd.grad(F.scaled_dot_product_attention(x, x, x).sum(), x)
    assert pn.allclose(mine, builtin, atol=1e-5)


def test_only_the_affected_kernels_go_through_python(fast_backend):
    native = []

    class Spy(Observer):
        def on_kernel(self, kernel, args):
            name = kernel_name(kernel)
            native.append((name, kernel is getattr(kernel.backend.kernels, name)))
            kernel(*args)

    x = pn.tensor([[-1.0, 2.0]])
    with observing(Spy()), pn.use_kernel("relu", abs):
        assert F.linear(x, x).tanh().shape == (1, 1)
        assert x.relu().tolist() == [[1, 2]]
    assert native == [("linear", True), ("activation", True), ("activation", False)]


def test_blocks_nest_and_are_undone(backend):
    with pn.use_kernel("softmax", uniform):
        with pn.use_kernel("softmax", lambda scores: [1, 0]):
            assert first_probability() == 1
        with pn.use_kernel("dot", lambda a, b: 1) as dot:
            x = pn.tensor([[1.0], [3.0]])
            assert F.scaled_dot_product_attention(x, x, x, is_causal=True).tolist() == [[2], [2]]
        assert dot.calls == 4
        assert first_probability() == 0.5
    with pytest.raises(ZeroDivisionError), pn.use_kernel("softmax", lambda scores: 1 / 0):
        first_probability()
    assert first_probability() == pytest.approx(0.75)


def test_other_threads_and_the_definitions_are_untouched():
    seen = []

    def elsewhere():
        with pn.use_backend("python"):
            seen.append(first_probability())

    def waiting(scores):
        thread = threading.Thread(target=elsewhere)
        thread.start()
        thread.join()
        seen.append(definitions.softmax(scores)[0])
        return uniform(scores)

    with pn.use_kernel("softmax", waiting):
        assert first_probability() == 0.5
    assert seen == pytest.approx([0.75, 0.75])


def test_no_replay_is_stale(backend):
    x, weight = pn.tensor([[-1.0]]), pn.tensor([[2.0]])
    step = pn.capture(lambda x: F.linear(x, weight).relu())
    assert [step(x).item() for _ in range(3)] == [0, 0, 0]
    with pn.use_kernel("relu", abs):
        assert step(x).item() == 2
    assert step(x).item() == 0

    @pn.capture
    def inside(x):
        with pn.use_kernel("relu", abs):
            return F.linear(x, weight).relu()

    with pytest.warns(UserWarning, match="runs uncaptured"):
        assert [inside(x * n).item() for n in (1, 2, 3)] == [2, 4, 6]


@pytest.mark.parametrize("explain_is_outside", [True, False])
def test_an_explanation_shows_the_students_function(explain_is_outside, backend):
    explain, use = pn.explain(), pn.use_kernel("softmax", uniform)
    outer, inner = (explain, use) if explain_is_outside else (use, explain)
    with outer as first, inner as second:
        p = pn.tensor([2.0, 1.0]).softmax(0)
    trace = first if explain_is_outside else second
    assert p.tolist() == [0.5, 0.5]
    assert "uniform" in str(trace)


def test_special_values_stay_with_the_definition(backend):
    scores = pn.tensor([[-math.inf, -math.inf], [0, -math.inf]])
    with pn.use_kernel("softmax", answers.softmax) as used:
        assert scores.softmax(1).tolist() == [[0, 0], [1, 0]]
        assert pn.zeros(2, 0).softmax(1).shape == (2, 0)
    assert used.calls == 1


def test_a_function_may_use_the_engine_itself(backend):
    with pn.use_kernel("softmax", lambda scores: pn.tensor(scores).softmax(0)):
        assert first_probability() == pytest.approx(0.75)


def test_it_says_so_if_the_function_was_never_called():
    with (
        pytest.warns(UserWarning, match="uniform was never called.*attention") as caught,
        pn.use_kernel("softmax", uniform),
    ):
        pn.ones(2).relu()
    assert caught[0].filename == __file__


def test_a_function_that_cannot_work_is_refused(backend):
    with pytest.raises(TypeError, match=r"dot\(a, b\)"), pn.use_kernel("dot", uniform):
        pass
    with pytest.raises(ValueError, match="returned None"), pn.use_kernel("softmax", print):
        first_probability()
    with (
        pytest.raises(ValueError, match="2 rows of 3 numbers, where the model needs 3 rows of 2"),
        pn.use_kernel("linear_backward_weight", lambda x, grad: np.array(x).T @ grad),
    ):
        nn.Linear(2, 3)(pn.ones(1, 2)).sum().backward()
