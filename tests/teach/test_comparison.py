"""compare reports real differences, and changes nothing."""

import math

import pytest

import pyneuro as pn
from pyneuro import nn

pytestmark = pytest.mark.usefixtures("fast_backend")
BOTH = ["cython", "python"]


def test_the_table_has_a_row_for_each_backend():
    pn.manual_seed(0)
    a, b = pn.randn(4, 30), pn.randn(30, 3)
    result = pn.compare(pn.matmul, a, b)
    gap = (a @ b - (a.to("python") @ b.to("python")).to("cython")).abs().max().item()
    assert list(result.seconds) == pn.available_backends()
    assert (result.reference, result.agree, result.gradients) == ("python", True, 0)
    assert result.differences["cython"] == gap > 0
    assert all(seconds > 0 for seconds in result.seconds.values())
    assert f"{gap:.2g}" in str(result).splitlines()[2]


def test_a_difference_in_any_output_is_found():
    def function(x, shift):
        return {"same": x, "others": [None, (x + shift * (x.backend == "cython")).sum().item()]}

    result = pn.compare(function, pn.ones(1), 0.5, backends=BOTH)
    assert result.differences == {"python": 0, "cython": 0.5}
    assert not result.agree
    assert "disagree" in str(result)


@pytest.mark.parametrize(
    ("python", "cython", "gap"),
    [
        ([math.nan, -math.inf], [math.nan, -math.inf], 0),
        ([1.0], [math.nan], math.inf),
        ([math.nan], [1.0], math.inf),
        ([math.inf], [-math.inf], math.inf),
        ([1.0], [1.0, 1.0], math.inf),
        ([], [], 0),
    ],
)
def test_special_values(python, cython, gap):
    values = {"python": python, "cython": cython}
    result = pn.compare(lambda: pn.tensor(values[pn.get_backend()]), backends=BOTH)
    assert (result.differences["cython"], result.agree) == (gap, gap == 0)
    assert ("NaN" in str(result)) == any(map(math.isnan, python))


def test_a_difference_in_a_gradient_alone_is_found():
    def function(x):
        scores = x if x.backend == "python" else 2 * x - x.detach()
        return scores.softmax(0)

    result = pn.compare(function, pn.tensor([1.0, 2.0], requires_grad=True) * 1, backends=BOTH)
    assert result.gradients == 1
    assert result.differences["cython"] > 0.01


def training_step(model, x):
    loss = model(x.mul_(2)).square().mean()
    loss.backward()
    pn.optim.SGD(model.parameters(), lr=0.1).step()
    return loss


@pytest.mark.parametrize("how", ["module", "method", "argument"])
def test_modules_inputs_and_the_random_stream_are_left_as_they_were(how):
    pn.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 3), nn.Dropout(0.5), nn.Linear(3, 3))
    model[2].weight = model[0].weight
    model.register_buffer("shift", pn.ones(3))
    model.register_forward_hook(lambda module, args, out: out + module.shift)
    x = pn.randn(4, 3)
    before = x.tolist(), model[0].weight.tolist(), pn.get_rng_state().tolist()
    call = {"module": [model], "method": [model.forward], "argument": [training_step, model]}[how]
    result = pn.compare(*call, x)
    assert (result.agree, result.gradients) == (True, 3)
    assert (x.tolist(), model[0].weight.tolist(), pn.get_rng_state().tolist()) == before
    assert all(p.grad is None and p.backend == "cython" for p in model.parameters())


def test_the_definitions_can_be_left_out():
    used = set()
    result = pn.compare(lambda x: used.add(x.backend) or x, pn.ones(1), backends=["cython"])
    assert (result.reference, used) == ("cython", {"cython"})


def test_mistakes_are_explained():
    model, x = nn.Linear(1, 1), pn.ones(1)
    with pytest.raises(RuntimeError, match="Pass every tensor and module"):
        pn.compare(lambda x: model(x), x)
    with pytest.raises(ValueError, match="Pass every tensor and module"):
        pn.compare(lambda: model(x))
    with pytest.raises(TypeError, match="returned nothing"):
        pn.compare(lambda: None)
    with pytest.raises(TypeError, match="type str"):
        pn.compare(lambda: "text")
    with pytest.raises(TypeError, match="function comes first"):
        pn.compare(x, pn.relu)
    with pytest.raises(ValueError, match="unknown backend"):
        pn.compare(pn.relu, x, backends=["fortran"])
    with pytest.raises(ValueError, match="empty"):
        pn.compare(pn.relu, x, backends=[])
