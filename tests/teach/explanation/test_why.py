"""Asking how one number came about."""

import math

import numpy as np
import pytest

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import nn
from pyneuro.models import GPT
from pyneuro.teach.explanation.definitions import definition_of


def largest_path(why):
    """The chain of largest terms, down to a number that was given."""
    path = [why]
    while path[-1].terms:
        path.append(path[-1].why())
        assert len(path) < 5000
    return path


def test_a_neuron_is_its_terms_largest_first(backend):
    layer = nn.Linear(3, 1)
    layer.load_state_dict({"weight": pn.tensor([[0.5, -1, 0.5]]), "bias": pn.tensor([-0.75])})
    x = pn.tensor([1.0, 0, 2])
    with pn.explain() as trace:
        y = layer(x)
    why = trace.why(y, 0)
    assert (why.name, why.value, why.is_sum, why.agrees) == ("y", 0.75, True, True)
    assert [(term.name, term.value) for term in why.terms] == [
        ("x[2] × layer.weight[0, 2]", 1),
        ("layer.bias", -0.75),
        ("x[0] × layer.weight[0, 0]", 0.5),
        ("x[1] × layer.weight[0, 1]", 0),
    ]
    assert why.why().arithmetic == "2 × 0.5"
    factors = [(factor.name, factor.source, factor.terms) for factor in why.why().terms]
    assert factors == [("x[2]", "an input", []), ("layer.weight[0, 2]", "a parameter", [])]
    assert "They agree." in str(why)
    assert trace.why(why.terms[1]).name == "layer.bias"
    with pytest.raises(IndexError, match=r"no term 0, because layer\.bias is a parameter"):
        why.why(1).why()


def test_it_sees_through_views_and_copies(backend):
    a, b = pn.tensor([[1.0, 2], [3, 4]]), pn.tensor([[5.0, 6], [7, 8]])
    with pn.explain() as trace:
        product = a * b
        moved = pn.cat([product.T.contiguous().flip(0), b]).double()[:, None].expand(4, 3, 2)
        wide = a.T.expand(3, 2, 2) + 1
    assert [term.name for term in trace.why(moved, (0, 2, 1)).terms] == ["b[1, 1]", "a[1, 1]"]
    assert trace.why(moved, (1, 0, -1)).arithmetic == "3 × 7"
    assert trace.why(moved, (2, 0, 1)).source == "a copy of b[0, 1], an input"
    assert trace.why(product.T, (0, 1)).name == "product[1, 0]"
    assert trace.why(wide, (2, 0, 1)).why().name == "a[1, 0]"


def test_writes_in_place_are_followed_entry_by_entry(backend):
    x = pn.tensor([1.0, 2, 3])
    with pn.explain() as trace:
        y = x * 2
        y[1] = 9
        y[2:] += 1
    assert trace.why(y, 0).arithmetic == "1 × 2"
    assert trace.why(y, 1).source == "a constant"
    assert [why.value for why in largest_path(trace.why(y, 2))] == [7, 6, 3]


def test_a_change_that_no_step_made_is_not_explained_by_one(backend):
    x = pn.tensor([1.0, 2])
    with pn.explain() as trace:
        y = x * 2
        y.data.copy_(y)
        with pn.backends.observing(None):
            y[0] = 10
        z = y + 1
    assert "something other than a recorded step" in trace.why(z, 0).why().source
    assert trace.why(z, 1).why().step is trace[0]
    z.zero_()
    assert trace.why(z, 1).value == 5
    assert "It has been changed since, and is now 0." in str(trace.why(z, 1))


def test_a_gradient_leads_back_to_the_start_of_backward(backend):
    w = pn.tensor([[1.0, 2], [3, 4]], requires_grad=True)
    with pn.explain() as trace:
        ((w.T[0] * 0.5).sum() + w[1, 0] * 0.25).backward()
    why = trace.why(w.grad, (1, 0))
    assert (why.name, why.value) == ("w.grad[1, 0]", 0.75)
    assert [term.value for term in why.terms] == [0.5, 0.25]
    assert largest_path(why)[-1].source == "where backward starts"
    assert trace.why(w.grad.T, (0, 1)).name == "w.grad[1, 0]"
    assert trace.why(w.grad, (0, 1)).value == 0


def test_a_tensor_may_be_its_own_gradient(backend):
    x = pn.tensor([1.0, 2], requires_grad=True)
    with pn.explain() as trace:
        (lambda y: y.backward(y.detach()))(x * 3)
    assert "= 6 × 3 = 18" in str(trace)


@pytest.mark.parametrize("optimizer", [pn.optim.SGD, pn.optim.Adam])
def test_a_parameter_after_the_step(backend, optimizer):
    w = pn.tensor([1.0, 2.0], requires_grad=True)
    stepper = optimizer([w], lr=0.125)
    with pn.explain() as trace:
        (w * 4).sum().backward()
        stepper.step()
    why = trace.why(w, 1)
    old, change = why.terms
    assert (why.value, why.agrees) == (w[1].item(), True)
    assert (old.name, old.value, old.source) == ("old w[1]", 2, "an input")
    assert change.value == pytest.approx(-0.5 if optimizer is pn.optim.SGD else -0.125)


def test_dropout_keeps_its_mask_when_sliced(backend):
    x = pn.ones(5, 7)
    with pn.explain() as trace:
        y = F.dropout(x, 0.5)
    explained = [[trace.why(y, (i, j)).recomputed for j in range(7)] for i in range(5)]
    assert explained == y.tolist()
    assert set(np.ravel(explained)) == {0, 2}


def test_attention_keeps_its_causal_offset_and_dropout_when_sliced(backend):
    q, k, v = (pn.randn(2, 2, 4, 2, dtype=pn.float64, requires_grad=True) for _ in range(3))
    with pn.explain() as trace:
        y = F.scaled_dot_product_attention(q, k, v, dropout_p=0.4, is_causal=True)
        y.backward(pn.randn_like(y))
    for tensor in (y, q.grad, k.grad, v.grad):
        explained = [trace.why(tensor, index).recomputed for index in np.ndindex(2, 2, 4, 2)]
        assert explained == pytest.approx(tensor.flatten().tolist(), abs=1e-12)
    shares = {term.name: term for term in trace.why(k.grad, (1, 1, 2, 0)).terms}
    assert shares["share of query 1"].value == 0  # it cannot see key 2
    assert shares["share of query 3"].recomputed == shares["share of query 3"].value
    expected = (q @ k.mT / math.sqrt(2)).masked_fill(pn.ones(4, 4).triu(1) > 0, -math.inf)
    weights = trace[0].attention_weights(example=1)
    np.testing.assert_allclose(weights, expected.softmax(-1)[1].tolist(), atol=1e-12)


def test_the_weights_of_a_long_attention(fast_backend):
    q, k, v = pn.randn(2, 300, 3, 2, 16).permute(2, 0, 3, 1, 4)
    allowed = (pn.rand(300, 300) < 0.5) | pn.eye(300).bool()
    with pn.explain() as trace:
        F.scaled_dot_product_attention(q, k, v, allowed, dropout_p=0.5, is_causal=True)
    expected = (q @ k.mT / 4).masked_fill(~allowed.tril(), -math.inf).softmax(-1)
    np.testing.assert_allclose(trace[-1].attention_weights(-1), expected[1].numpy(), atol=1e-5)
    with pytest.raises(IndexError, match="no example 2 in a batch of 2"):
        trace[-1].attention_weights(2)
    with pytest.raises(ValueError, match="needs an attention step"):
        trace[0].attention_weights()


@pytest.mark.parametrize("kind", [nn.RNN, nn.LSTM, nn.GRU])
def test_backpropagation_through_time(backend, kind):
    pn.manual_seed(0)
    layer, x = kind(2, 3, dtype=pn.float64), pn.randn(4, 2, 2, dtype=pn.float64)
    start = [pn.randn(1, 2, 3, dtype=pn.float64, requires_grad=True) for _ in range(2)]

    def run(x, state):
        return layer(x, tuple(state) if kind is nn.LSTM else state[0])

    with pn.explain() as trace:
        y, _ = run(x, start)
        y[-1].sum().backward()
    (scan,) = trace.filter(lambda step: step.kernel.endswith("_scan_backward"))
    assert scan.forward.kernel == scan.kernel.removesuffix("_backward")
    assert "_cell_backward(" in scan.source

    # What is carried back into the state after two steps, by cutting the sequence there.
    _, middle = run(x[:2], start)
    middle = [s.detach().requires_grad_() for s in (middle if kind is nn.LSTM else [middle])]
    run(x[2:], middle)[0][-1].sum().backward()
    for (name, carried), state in zip(scan.carried().items(), middle, strict=True):
        np.testing.assert_allclose(carried.array[2], state.grad[0].tolist(), atol=1e-12)
        assert all(scan.why(name, index).agrees for index in np.ndindex(5, 2, 3))

    reached, waiting = set(), [trace.why(start[0].grad, (0, 1, 2))]
    while waiting:
        why = waiting.pop()
        if why.entry is None or why.name not in reached:
            reached.add(why.name)
            waiting += why.terms if why.step is scan else []
    assert {f"grad_state[{t}, 1, 0]" for t in (1, 2, 3)} <= reached
    assert all(why.agrees for why in largest_path(trace.why(y, (3, 1, 2))))


def test_a_reversed_layer_is_followed_in_its_own_order(backend):
    layer, x = nn.LSTM(2, 2, bidirectional=True, batch_first=True), pn.randn(2, 3, 2)
    with pn.explain() as trace:
        y, _ = layer(x)
        y.sum().backward()
    for index in np.ndindex(y.shape):
        assert trace.why(y, index).recomputed == pytest.approx(y[index].item(), abs=1e-6)
    assert all(
        why.agrees for why in largest_path(trace.why(layer.weight_hh_l0_reverse.grad, (1, 1)))
    )


@pytest.fixture(scope="module")
def gpt():
    if pn.backends.why_missing("cython"):
        pytest.skip("the default GPT needs the cython backend")
    with pn.use_backend("cython"):
        pn.manual_seed(0)
        model, ids = GPT(65), pn.randint(0, 65, (12, 65))
        with pn.explain() as trace:
            logits = model(ids[:, :-1])
            F.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten()).backward()
    return trace, model, logits


def test_a_logit_of_the_default_gpt(gpt):
    trace, _, logits = gpt
    why = trace.why(logits, (11, 63, 5))
    assert (why.name, why.step.layer, len(why.terms)) == ("logits[11, 63, 5]", "head", 128)
    assert sum(term.value for term in why.terms) == pytest.approx(why.value, abs=1e-6)
    sizes = [abs(term.value) for term in why.terms]
    assert sizes == sorted(sizes, reverse=True)
    path = largest_path(why)
    assert all(why.agrees for why in path)
    assert path[-1].source in ("a parameter", "an input")
    assert trace.dropped == 0


def test_the_weights_gradients_of_the_default_gpt(gpt):
    trace, model, _ = gpt
    for name, weight in model.named_parameters():
        if not name.startswith(("blocks.1", "blocks.2", "blocks.3")):
            why = trace.why(weight.grad, (3, 5)[: weight.ndim])
            assert why.name.startswith(f"model.{name}.grad[3")
            assert why.agrees
            assert why.recomputed == pytest.approx(why.value, rel=1e-3, abs=1e-8)
    tied = trace.why(model.head.weight.grad, (3, 5))
    assert {term.step.layer for term in tied.terms} == {"head", "token_embedding"}


def test_a_clipped_gradient_and_its_norm(fast_backend):
    model = nn.Linear(200, 3)
    with pn.explain() as trace:
        model(pn.ones(200)).sum().backward()
        norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    factor, old = sorted(trace.why(model.bias.grad, 0).terms, key=lambda term: term.value)
    assert (old.value, factor.value) == (1, pytest.approx(603**-0.5))
    assert trace.why(norm).recomputed == pytest.approx(603**0.5)
    assert trace[-1].phase == "optimizer"
    assert "‖model.weight.grad‖" in str(trace.why(norm))


def test_plain_data(backend):
    with pn.explain() as trace:
        y = pn.tensor([0.0, 2.0]).log().sum()
    data = trace.why(y).as_dict(depth=2, most=1)
    assert (data["value"], data["count"], data["is_sum"]) == ("−∞", 2, True)
    assert data["terms"][0]["arithmetic"] == "ln(0)"
    assert data["terms"][0]["terms"][0]["source"] == "an input"


def test_clear_errors(backend):
    w, unused = pn.ones(2, 3, requires_grad=True), pn.ones(2)
    with pn.explain() as trace:
        y = w * 2
    for stranger in (unused, w * 2):
        with pytest.raises(ValueError, match="never saw that tensor"):
            trace.why(stranger, (0,) * stranger.ndim)
    with pytest.raises(TypeError, match=r"a \.grad is None until backward"):
        trace.why(w.grad, (0, 0))
    with pytest.raises(TypeError, match="needs a tensor and an index"):
        trace.why(y.tolist(), 0)
    with pytest.raises(IndexError, match=r"index 3 is out of range for axis 1 of shape \(2, 3\)"):
        trace.why(y, (0, 3))
    for too_few in (None, 0, (0, 0, 0)):
        with pytest.raises(IndexError, match=r"one whole number for each axis .* such as \(0, 0\)"):
            trace.why(y, too_few)
    for not_whole in ((0, 0.5), (0, slice(None)), "ab"):
        with pytest.raises(TypeError, match="explains one number"):
            trace.why(y, not_whole)
    with pytest.raises(IndexError, match="no entries"):
        trace.why(y[:0], (0, 0))
    assert trace.why(y, (pn.tensor(1), -1)).name == "y[1, 2]"


@pytest.mark.parametrize("weight", [None, [4.0, 4.0]])
def test_mean_loss_leads_to_the_examples_losses_and_not_to_the_count(backend, weight):
    logits, targets = pn.tensor([[3.0, 0.0], [0.0, 2.0]]), pn.tensor([0, 1])
    with pn.explain() as trace:
        loss = F.cross_entropy(logits, targets, weight and pn.tensor(weight))
    scale = weight[0] if weight else 1
    expected = [scale * math.log1p(math.exp(-margin)) for margin in (2, 3)]
    losses = [term.value for term in trace.why(loss).why().terms]
    assert losses == pytest.approx(expected, rel=1e-5)


def test_function_without_a_docstring_has_no_formula(backend):
    def my_relu(z):
        label = "y = the first string constant"
        return max(z, 0.0) if label else z

    assert definition_of(my_relu.__code__).formula == ""
    with pn.use_kernel("relu", my_relu), pn.explain() as trace:
        pn.tensor([1.0]).relu()
    assert "string constant" not in trace[0].formula
