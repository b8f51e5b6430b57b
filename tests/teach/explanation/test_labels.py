"""A name in an explanation is true of the numbers that stand beside it."""

import re

import numpy as np
import pytest

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import nn

ENTRY = re.compile(r"(?:old )?([\w.]+)\[([\d, ]+)\]")


@pytest.fixture(autouse=True)
def seeded():
    pn.manual_seed(0)


def test_a_transposed_tensor_is_not_shown_under_its_plain_name(backend):
    q, k = pn.tensor([[1.0, 2.0]]), pn.tensor([[3.0, 4.0], [5.0, 6.0]], requires_grad=True)
    with pn.explain() as trace:
        scores = q @ k.T
        scores.sum().backward()
    assert "kᵀ = [[3, 5], [4, 6]]" in str(trace[0])
    assert trace[0].inputs["b"].name == "kᵀ"
    assert "q[0, 0] × k[1, 0] + q[0, 1] × k[1, 1]" in str(trace[0])
    assert "∂L/∂B = Aᵀ (∂L/∂C)" in str(trace.filter(phase="backward", kernel="matmul"))


def test_any_other_rearrangement_is_marked_as_a_view(backend):
    x = pn.randn(2, 2, 2)
    with pn.explain() as trace:
        x.permute(2, 0, 1).exp()
    assert [value.name for value in trace[0].inputs.values()] == ["x[…]"]


def test_every_printed_index_points_into_the_printed_array(backend):
    conv, norm = nn.Conv1d(2, 3, 2, padding=1), nn.BatchNorm1d(3)
    x, w = pn.randn(2, 2, 3, requires_grad=True), pn.randn(4, 4, requires_grad=True)
    with pn.explain() as trace:
        h = norm(conv(x)) @ w.T
        scores = h @ h.transpose(1, 2)
        scores.softmax(-1).flip(0).sum(1).tanh().sum().backward()
    checked = 0
    for step in trace:
        for value in (*step.inputs.values(), *step.results):
            for index in np.ndindex(value.array.shape):
                match = ENTRY.search(value.entry_name(index))
                if match and value.entry_name(index).partition("[")[0] == value.title:
                    assert value.shaped[indices(match)] == value.array[index]
                    checked += 1
    assert checked > 1000


def indices(match):
    return tuple(map(int, match[2].split(",")))


def test_a_convolution_is_explained_in_the_users_own_tensors(backend):
    conv, x = nn.Conv1d(2, 2, 2, padding=1, bias=False), pn.randn(1, 2, 3)
    with pn.explain() as trace:
        y = conv(x)
    why = trace.why(y, (0, 1, 0))
    assert {term.name for term in why.terms} == {
        "0 × conv.weight[1, 0, 0]",
        "0 × conv.weight[1, 1, 0]",
        "x[0, 0, 0] × conv.weight[1, 0, 1]",
        "x[0, 1, 0] × conv.weight[1, 1, 1]",
    }
    for factor in why.why().terms:
        match = ENTRY.fullmatch(factor.name)
        assert {"x": x, "conv.weight": conv.weight}[match[1]][indices(match)] == factor.value
    assert "copied from x" in str(trace[0])
    assert "Σ_c Σ_k weight[o, c, k]" in str(trace[0])


def test_entries_from_different_places_are_not_given_one_origin(backend):
    a, w = pn.tensor([1.0]), pn.tensor([3.0, 4.0])
    with pn.explain() as trace:
        joined = pn.cat([a, a * 2])
        y = joined @ w
    text = " ".join(str(trace.why(y)).split())
    assert "joined[1] is from step 0, multiply joined[0] is a copy of a, an input" in text
    assert "in part from step 0" in str(trace[1])


def test_an_assignment_is_not_put_down_to_the_step_before_it(backend):
    w = pn.tensor([1.0, 2.0], requires_grad=True)
    with pn.explain() as trace:
        y = w * 3
        y[0] = 5
        y.exp().sum().backward()
    assert "y = [5, 6]   (in part from step 0)" in str(trace[1])
    assert "in part from step" in str(trace[-1])
    assert "in part" not in str(trace[2])


def test_the_gradient_of_a_sum_has_an_entry_for_each_term(backend):
    z = pn.tensor([1.0, 2.0], requires_grad=True)
    with pn.explain() as trace:
        h = z.tanh()
        loss = h.sum()
        loss.backward()
    assert "∂L/∂h[1] × slope" in str(trace[-1])
    assert "∂L/∂loss" not in str(trace[-1])


def test_each_earlier_value_of_a_weight_is_called_old(backend):
    w = pn.tensor([9.0, 9.0], requires_grad=True)
    w.grad, optimizer = pn.ones(2), pn.optim.SGD([w], lr=0.5)
    with pn.explain() as trace:
        optimizer.step()
        optimizer.step()
    earlier = trace.why(w, 0).why()
    assert [(why.name, why.value) for why in (earlier, earlier.why())] == [
        ("old w[0]", 8.5),
        ("old w[0]", 9),
    ]


def test_a_students_function_is_not_passed_off_as_the_backends_kernel(backend):
    with pn.use_kernel("relu", lambda z: max(z, z / 2)), pn.explain() as trace:
        y = F.relu(pn.tensor([-2.0]))
    assert "With your function, the definition gives −1; the run gave −1." in str(trace.why(y))


def test_an_outline_tells_a_layers_number_from_a_steps():
    model = nn.Sequential(*(nn.Tanh() for _ in range(30)))
    with pn.explain() as trace:
        model(pn.ones(2))
    assert re.search(r"\n +7 +model\.7 +tanh", str(trace))


def test_a_filter_that_finds_nothing_says_what_there_is():
    model = nn.Sequential(nn.Linear(2, 2), nn.Tanh())
    with pn.explain() as trace:
        model(pn.ones(2))
    text = " ".join(str(trace.filter(operation="Linear")).split())
    assert text.startswith("No steps were chosen.")
    assert "layer 0, 1 operation linear, tanh" in text
