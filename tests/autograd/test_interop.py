"""PyTorch's tensors as arguments."""

import pytest

import pyneuro as pn

pytestmark = pytest.mark.usefixtures("backend")


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "int32", "uint8"])
def test_copy_and_assignment_convert(torch, dtype):
    source = torch.tensor([1, 2], dtype=getattr(torch, dtype))
    source.requires_grad_(source.is_floating_point())
    target = pn.zeros(3, 2).copy_(source)
    target[1] = source * 2
    target[[2]] = source * 3
    assert target.tolist() == [[1, 2], [2, 4], [3, 6]]


@pytest.mark.parametrize("convert", [pn.tensor, pn.as_tensor, lambda x: pn.tensor([x])[0]])
def test_conversion_keeps_float64(torch, convert):
    assert convert(torch.tensor([0.1], dtype=torch.float64)).tolist() == [0.1]


def test_bfloat16_parameters_load(torch):
    source, layer = torch.nn.Linear(2, 2).bfloat16(), pn.nn.Linear(2, 2)
    layer.load_state_dict(dict(source.named_parameters()))
    assert layer.weight.tolist() == source.weight.tolist()


@pytest.mark.parametrize(
    "call",
    [pn.ones_like, pn.nn.Parameter, lambda x: pn.ones(1).add(x), lambda x: pn.optim.SGD([x])],
)
def test_type_error_names_pytorchs_class(torch, call):
    with pytest.raises(TypeError, match=r"torch\.Tensor"):
        call(torch.ones(1))
