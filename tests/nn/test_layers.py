"""The simple layers and the functions beside them, against PyTorch."""

import math

import numpy as np
import pytest

import pyneuro as pn
import pyneuro.nn as nn
import pyneuro.nn.functional as F
from tests.nn.oracle import assert_close, check_function, check_layer, normal

pytestmark = pytest.mark.usefixtures("backend")

LAYERS = [
    ("Identity", (5,), {"anything": 1}),
    ("Flatten", (), {}),
    ("Flatten", (0, 1), {}),
    ("Linear", (4, 5), {}),
    ("Linear", (4, 1), {"bias": False}),
    ("LayerNorm", (4,), {}),
    ("LayerNorm", ([3, 4],), {"eps": 0.1}),
    ("LayerNorm", (4,), {"bias": False}),
    ("LayerNorm", (4,), {"elementwise_affine": False}),
    ("RMSNorm", (4,), {}),
    ("RMSNorm", ((3, 4), 0.1, False), {}),
    ("Dropout", (0.0,), {}),
    ("Dropout", (1.0,), {}),
    ("ReLU", (), {}),
    ("LeakyReLU", (), {}),
    ("LeakyReLU", (0.3,), {}),
    ("ELU", (), {}),
    ("ELU", (0.5,), {}),
    ("Sigmoid", (), {}),
    ("Tanh", (), {}),
    ("GELU", (), {}),
    ("GELU", ("tanh",), {}),
    ("SiLU", (), {}),
    ("Softplus", (), {}),
    ("Softplus", (2.0, 1.0), {}),
    ("Softmax", (-1,), {}),
    ("Softmax", (0,), {}),
    ("LogSoftmax", (1,), {}),
]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "args", "kwargs"), LAYERS, ids=str)
def test_layer_matches_pytorch(torch, name, args, kwargs, dtype):
    def build(lib):
        return getattr(lib.nn, name)(*args, **kwargs)

    check_layer(torch, build, normal(2, 3, 4), dtype=dtype)
    assert repr(build(pn)) == repr(build(torch))


@pytest.mark.parametrize("shape", [(4,), (0, 4), (2, 1, 3, 4)])
def test_linear_takes_any_leading_axes(torch, shape):
    check_layer(torch, lambda lib: lib.nn.Linear(4, 2), normal(*shape))


@pytest.mark.parametrize("padding", [None, 0, -1])
def test_embedding_adds_the_gradients_of_repeated_tokens(torch, padding):
    check_layer(torch, lambda lib: lib.nn.Embedding(5, 3, padding), [[0, 4, 4], [2, 0, 4]])


def test_embedding_from_pretrained():
    table = pn.tensor([[1.0, 2.0], [3.0, 4.0]], dtype=pn.float64)
    layer = nn.Embedding.from_pretrained(table, padding_idx=0)
    assert layer(pn.tensor([1, 0])).tolist() == [[3, 4], [1, 2]]
    assert not layer.weight.requires_grad
    assert repr(layer) == "Embedding(2, 2, padding_idx=0)"


@pytest.mark.parametrize("name", ["relu", "leaky_relu", "elu", "silu", "softplus", "logsigmoid"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_activation_at_zero_and_far_out(torch, name, dtype):
    x = [-1000.0, -30.0, -1e-6, 0.0, 1e-6, 25.0, 1000.0]
    check_function(torch, lambda lib, x: getattr(lib.nn.functional, name)(x), x, dtype=dtype)


@pytest.mark.parametrize("function", [F.relu, F.leaky_relu, F.elu, F.softplus, F.logsigmoid])
def test_activation_passes_nan_on(function):
    assert math.isnan(function(pn.tensor(math.nan)).item())


@pytest.mark.parametrize("name", ["ReLU", "LeakyReLU", "ELU", "SiLU"])
def test_inplace_overwrites_its_input_and_keeps_the_gradient(torch, name):
    def overwrite(lib, x):
        hidden = x * 2
        assert getattr(lib.nn, name)(inplace=True)(hidden) is hidden
        return hidden

    check_function(torch, overwrite, normal(3, 4))


def test_inplace_on_a_leaf_is_refused():
    with pytest.raises(RuntimeError, match="leaf"):
        F.relu(pn.ones(2, requires_grad=True), inplace=True)


@pytest.mark.parametrize("inplace", [False, True])
def test_dropout_drops_and_rescales_in_training_only(inplace):
    pn.manual_seed(0)
    layer = nn.Dropout(0.25, inplace)
    x = pn.ones(4000, requires_grad=True)
    hidden = x * 1
    y = layer(hidden)
    y.sum().backward()
    assert (y is hidden) == inplace
    assert_close(pn.tensor(np.unique(y.detach().numpy())), [0, 4 / 3])
    assert (y == 0).sum().item() == pytest.approx(1000, abs=110)
    assert_close(x.grad, y)
    assert layer.eval()(pn.ones(50)).tolist() == [1] * 50


def test_softmax_without_dim_warns_and_picks_pytorchs():
    with pytest.warns(UserWarning, match="dim=1"):
        assert_close(F.softmax(pn.zeros(1, 2)), [[0.5, 0.5]])
    assert F.log_softmax(pn.zeros(2), 0, dtype=pn.float64).dtype == pn.float64


def test_layer_norm_far_from_zero_and_on_a_constant_row():
    rows = pn.tensor([[10000.0, 10001.0, 10002.0], [7.0, 7.0, 7.0]])
    assert_close(nn.LayerNorm(3)(rows), [[-1.2247, 0, 1.2247], [0, 0, 0]], 1e-4)


def test_gelu_of_one():
    assert_close(nn.GELU()(pn.tensor(1.0)), 0.841345, 1e-6)
    assert_close(nn.GELU("tanh")(pn.tensor(1.0)), 0.841192, 1e-6)


@pytest.mark.parametrize("pad", [(1, 2), (0, 0), (1, 0, 0, 2), (-1, 2, 1, -2), (0, 1, 1, 0, 2, 2)])
def test_pad(torch, pad):
    check_function(torch, lambda lib, x: lib.nn.functional.pad(x, pad, value=7), normal(2, 3, 4))


def test_pad_keeps_ids_as_ids():
    padded = F.pad(pn.tensor([5, 6]), (1, 0))
    assert (padded.tolist(), padded.dtype) == ([0, 5, 6], pn.int64)


@pytest.mark.parametrize(("p", "dim"), [(2.0, 1), (1.0, 0), (3.0, -1), (math.inf, 1)])
def test_normalize(torch, p, dim):
    check_function(torch, lambda lib, x: lib.nn.functional.normalize(x, p, dim), normal(3, 4))


@pytest.mark.parametrize("other", [(3, 4), (4,), (3, 1)])
def test_cosine_similarity(torch, other):
    def similarity(lib, a, b):
        return lib.nn.functional.cosine_similarity(a, b)

    check_function(torch, similarity, normal(3, 4), normal(*other, seed=1))


def test_the_zero_vector_has_no_direction_and_gives_no_nan():
    zero = pn.zeros(1, 3, requires_grad=True)
    assert F.normalize(zero).tolist() == [[0, 0, 0]]
    F.cosine_similarity(zero, pn.ones(1, 3)).backward()
    assert np.isfinite(zero.grad.numpy()).all()


@pytest.mark.parametrize(("ids", "classes"), [(2, -1), ([0, 2], -1), ([[1], [0]], 4)])
def test_one_hot(torch, ids, classes):
    expected = torch.nn.functional.one_hot(torch.tensor(ids), classes)
    assert_close(F.one_hot(pn.tensor(ids), classes), expected)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: nn.Linear(3, 2)(pn.ones(5, 4)), RuntimeError, r"\(5, 4\)"),
        (lambda: nn.Linear(3.0, 2), TypeError, "in_features must be an integer"),
        (lambda: nn.Linear(3, -2), ValueError, "out_features must be at least 0"),
        (lambda: nn.Linear(3, 2, backend="gpu"), ValueError, "unknown backend 'gpu'"),
        (lambda: nn.ReLU(backend="gpu"), ValueError, "unknown backend 'gpu'"),
        (lambda: nn.Linear(3, 2, dtype=pn.int64), TypeError, "float32 or float64"),
        (lambda: nn.Embedding(3, 2, max_norm=1), TypeError, "Embedding.*'max_norm'"),
        (lambda: nn.Embedding(3, 2, padding_idx=3), ValueError, "padding_idx 3"),
        (lambda: nn.Embedding(3, 2)(pn.tensor([7])), IndexError, "7.*3"),
        (lambda: nn.Embedding(3, 2)(pn.tensor([-1])), IndexError, "-1.*3"),
        (lambda: nn.LayerNorm(3)(pn.ones(2, 4)), RuntimeError, r"\(2, 4\)"),
        (lambda: nn.Dropout(1.5), ValueError, "between 0 and 1"),
        (lambda: nn.GELU("fast"), ValueError, "'none' or 'tanh'"),
        (lambda: F.one_hot(pn.tensor([7]), 3), IndexError, "7.*3"),
        (lambda: F.one_hot(pn.tensor([-1]), 3), IndexError, "-1.*3"),
        (lambda: F.one_hot(pn.tensor([1.0])), RuntimeError, "int64"),
        (lambda: F.pad(pn.ones(3), (1, 1), "reflect"), ValueError, "'constant'"),
        (lambda: F.pad(pn.ones(3), (1, 1, 1)), ValueError, "pairs"),
        (lambda: F.pad(pn.ones(3), (-2, -2)), ValueError, "crops more"),
    ],
)
def test_mistakes_are_explained(mistake, error, message, raises):
    with raises(error, match=message):
        mistake()
