"""Starting weights have PyTorch's distributions, though not its random stream."""

import math

import numpy as np
import pytest

import pyneuro as pn
from pyneuro import nn
from tests.nn.oracle import assert_close

pytestmark = pytest.mark.usefixtures("backend")


def assert_same_distribution(ours, theirs):
    """The two-sample Kolmogorov–Smirnov test, at a level of about 1e-5."""
    a, b = (np.sort(x.detach().numpy().ravel()) for x in (ours, theirs))
    points = np.concatenate([a, b])
    gap = np.abs(np.searchsorted(a, points, "right") - np.searchsorted(b, points, "right")).max()
    assert a.size == b.size
    assert gap / a.size < 2.5 * math.sqrt(2 / a.size)
    if a.size > 2000:
        assert a.std() == pytest.approx(b.std(), rel=0.06)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("uniform_", (-3, 1)),
        ("normal_", (2, 0.5)),
        ("trunc_normal_", (0.5, 2, -1, 1.5)),
        ("trunc_normal_", (0, 0.02)),
        ("constant_", (0.25,)),
        ("zeros_", ()),
        ("ones_", ()),
        ("xavier_uniform_", (2,)),
        ("xavier_normal_", ()),
        ("kaiming_uniform_", (math.sqrt(5),)),
        ("kaiming_normal_", (0, "fan_out", "tanh")),
        ("orthogonal_", (3,)),
    ],
)
@pytest.mark.parametrize("shape", [(30, 120), (80, 15, 3)])
def test_initialiser(torch, name, args, shape):
    filled = []
    for lib in (pn, torch):
        lib.manual_seed(0)
        weight = lib.nn.Parameter(lib.empty(shape))
        assert getattr(lib.nn.init, name)(weight, *args) is weight
        assert weight.is_leaf
        filled.append(weight)
    assert_same_distribution(*filled)


@pytest.mark.parametrize(
    ("name", "args", "kwargs"),
    [
        ("Linear", (20, 200), {}),
        ("Embedding", (100, 30), {}),
        ("LayerNorm", (200,), {}),
        ("RMSNorm", (200,), {}),
        ("RNN", (10, 50), {}),
        ("GRU", (10, 30), {"bidirectional": True}),
        ("LSTM", (10, 25), {"num_layers": 2}),
        ("MultiheadAttention", (48, 2), {}),
        ("MultiheadAttention", (48, 2), {"kdim": 100, "vdim": 10}),
    ],
)
def test_layer_starts_as_in_pytorch(torch, name, args, kwargs):
    states = []
    for lib in (pn, torch):
        lib.manual_seed(0)
        states.append(getattr(lib.nn, name)(*args, **kwargs).state_dict())
    for key, expected in states[1].items():
        assert_same_distribution(states[0][key], expected)


@pytest.mark.parametrize("name", ["linear", "conv1d", "sigmoid", "tanh", "relu", "leaky_relu"])
def test_gain(torch, name):
    assert nn.init.calculate_gain(name) == pytest.approx(torch.nn.init.calculate_gain(name))


def test_xavier_bound():
    largest = nn.init.xavier_uniform_(pn.empty(40, 60)).abs().max().item()
    assert 0.98 * math.sqrt(6 / 100) < largest <= math.sqrt(6 / 100) + 1e-7


def test_orthogonal_and_eye():
    wide, tall = nn.init.orthogonal_(pn.empty(3, 5)), nn.init.orthogonal_(pn.empty(5, 3))
    assert_close(wide @ wide.T, np.eye(3))
    assert_close(tall.T @ tall, np.eye(3))
    assert_close(nn.init.eye_(wide), np.eye(3, 5))


def test_padding_row_starts_at_zero():
    weight = nn.Embedding(3, 4, padding_idx=1).weight
    assert (weight == 0).sum(dim=1).tolist() == [0, 4, 0]


def test_a_generator_is_used_in_place_of_the_default():
    def draw():
        return nn.init.kaiming_normal_(pn.empty(2, 3), generator=pn.Generator().manual_seed(5))

    assert draw().tolist() == draw().tolist()


def test_mistakes_are_explained():
    with pytest.raises(ValueError, match="2 or more axes"):
        nn.init.xavier_uniform_(pn.empty(3))
    with pytest.raises(ValueError, match="'fan_in' or 'fan_out'"):
        nn.init.kaiming_normal_(pn.empty(3, 3), mode="in")
    with pytest.raises(ValueError, match="no weight between"):
        nn.init.trunc_normal_(pn.empty(3), a=2, b=-2)
