"""A beginner's slips with layers, each of which must be named along with its remedy."""

import inspect

import numpy as np
import pytest

import pyneuro as pn
from pyneuro import nn
from pyneuro.models import GPT, MLP, Autoregressive, RecurrentLM, Seq2Seq
from pyneuro.nn import functional as F


@pytest.mark.parametrize("shape", [(1,), (4, 3)])
@pytest.mark.parametrize(
    ("name", "tensors"),
    [
        *((name, 1) for name in ("ReLU", "Sigmoid", "Softmax", "Dropout", "Flatten", "MaxPool1d")),
        *((name, 2) for name in ("MSELoss", "HuberLoss", "CrossEntropyLoss", "BCELoss")),
    ],
)
def test_calling_a_layers_class_on_tensors(name, tensors, shape):
    with pytest.raises(TypeError, match=rf"{name}: got a tensor.*layer = nn\.{name}\("):
        getattr(nn, name)(*[pn.ones(shape)] * tensors)


def test_tensors_that_are_settings_are_taken():
    class Masked(nn.Linear):
        def __init__(self, mask):
            super().__init__(*mask.shape)

    assert Masked(pn.ones(2, 3)).weight.shape == (3, 2)
    assert nn.CrossEntropyLoss(pn.ones(3)).weight.shape == (3,)
    assert len(nn.ParameterList(pn.ones(2, 3))) == 2
    assert nn.LeakyReLU(pn.tensor(0.5))(pn.tensor([-2.0])).tolist() == [-1]


@pytest.mark.parametrize("name", F.__all__)
def test_every_function_refuses_an_array(name):
    function, array = getattr(F, name), np.ones((2, 2, 2), np.float32)
    settings = {"pad": (1, 1), "kernel_size": 1, "output_size": 1, "normalized_shape": (2,)}
    arguments = {
        key: settings.get(key, array)
        for key, parameter in inspect.signature(function).parameters.items()
        if parameter.default is parameter.empty
    }
    if name.endswith("softmax"):
        arguments["dim"] = -1
    with pytest.raises(TypeError, match="expected a tensor, got ndarray"):
        function(**arguments)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: GPT(4, 4, 1, 1, 2)(x),
        lambda x: RecurrentLM(4, width=2)(x),
        lambda x: Seq2Seq(4, 4, width=2)(x, x),
        lambda x: Autoregressive(1).fit(x),
        lambda x: nn.BatchNorm1d(2)(x),
        lambda x: nn.Flatten()(x),
        lambda x: nn.Unflatten(1, (1, 2))(x),
        lambda x: nn.SinusoidalPositions(2)(x),
        lambda x: nn.VectorQuantizer(2, 2)(x),
        lambda x: nn.MultiheadAttention(2, 1)(*[pn.ones(2, 2)] * 3, attn_mask=x),
    ],
)
def test_models_and_layers_refuse_a_list(call):
    with pytest.raises(TypeError, match="expected a tensor, got list"):
        call([[1, 2]])


@pytest.mark.parametrize("name", [name for name in nn.init.__all__ if name.endswith("_")])
def test_initialising_a_layer_in_place_of_its_weight(name):
    with pytest.raises(TypeError, match=r"such as layer\.weight, but got Linear"):
        getattr(nn.init, name)(nn.Linear(2, 2), *[0.0] * (name == "constant_"))


@pytest.mark.parametrize("name", ["clip_grad_norm_", "clip_grad_value_"])
def test_clipping_a_model_in_place_of_its_parameters(name):
    layer = nn.Linear(2, 2)
    for wrong in (layer, layer.parameters, nn.Sequential(layer)):
        with pytest.raises(TypeError, match=rf"{name}: expected model\.parameters\(\)"):
            getattr(nn.utils, name)(wrong, 1.0)


@pytest.mark.parametrize("label", [3, -1])
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("one_hot", lambda y: F.one_hot(y, 3)),
        ("nll_loss", lambda y: F.nll_loss(pn.zeros(1, 3), y)),
        ("cross_entropy", lambda y: F.cross_entropy(pn.zeros(1, 3), y, pn.ones(3))),
    ],
)
def test_a_class_out_of_range(name, call, label):
    with pn.use_backend("cpu"), pytest.raises(IndexError, match=f"{name}: class .*{label} .* 3"):
        call(pn.tensor([label]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.LSTM(2, 3, 2, 0.5), ValueError, "LSTM: bias=0.5"),
        (lambda: nn.RNN(2, 3, 2, "tanh", True, 0.5), ValueError, "RNN: batch_first=0.5"),
        (lambda: nn.BatchNorm1d(2)(pn.ones(3, 5, 2)), RuntimeError, "2 channels along axis 1"),
        (lambda: nn.Linear(2, 2).cuda(1), ValueError, "1 is not the GPU in use"),
        (lambda: pn.ones(2).cuda(1), ValueError, "1 is not the GPU in use"),
        (lambda: f"{pn.ones(2):.2f}", TypeError, r"for one number.*shape \(2,\)"),
        (lambda: MLP(2, 64, 1), TypeError, "give a list of widths"),
        (lambda: GPT(5, layers=-1), ValueError, "GPT: layers must be at least 0"),
    ],
)
def test_other_slips(call, error, message):
    with pytest.raises(error, match=message):
        call()
