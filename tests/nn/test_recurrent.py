"""RNN, GRU and LSTM against PyTorch."""

import pytest

import pyneuro as pn
from pyneuro import nn
from pyneuro.autograd import ops
from tests.nn.oracle import assert_close, check_layer, normal

pytestmark = pytest.mark.usefixtures("backend")
kinds = pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])

OPTIONS = [
    {},
    {"bias": False},
    {"batch_first": True},
    {"bidirectional": True},
    {"num_layers": 3},
    {"num_layers": 2, "bidirectional": True, "batch_first": True},
    {"num_layers": 2, "dropout": 1.0},
]


@kinds
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("batched", [True, False])
def test_matches_pytorch(torch, kind, options, batched):
    def build(lib):
        return getattr(lib.nn, kind)(3, 4, **options)

    def from_state(layer, x, *states):
        return layer(x, states if kind == "LSTM" else states[0])

    x = normal(5, 2, 3) if batched else normal(5, 3)
    batch = [x.shape[0 if options.get("batch_first") else 1]] if batched else []
    scans = options.get("num_layers", 1) * (1 + options.get("bidirectional", False))
    states = [normal(scans, *batch, 4, seed=i) for i in range(1 + (kind == "LSTM"))]
    check_layer(torch, build, x, dtype="float32")
    check_layer(torch, build, x, *states, call=from_state)
    assert repr(build(pn)) == repr(build(torch))


def test_relu_rnn_with_positional_arguments(torch):
    check_layer(torch, lambda lib: lib.nn.RNN(3, 4, 2, "relu", False, True), normal(2, 5, 3))


@kinds
def test_a_batch_of_no_rows(kind):
    assert getattr(nn, kind)(3, 4)(pn.ones(5, 0, 3))[0].shape == (5, 0, 4)


@kinds
def test_dropout_acts_between_layers_in_training_only(kind):
    layer, x = getattr(nn, kind)(3, 8, num_layers=2, dropout=0.5), pn.ones(4, 2, 3)
    first, second = layer(x)[0], layer(x)[0]
    assert first.tolist() != second.tolist()
    assert (first == 0).sum().item() == 0
    assert layer.eval()(x)[0].tolist() == layer(x)[0].tolist()
    with pytest.warns(UserWarning, match="num_layers=1"):
        getattr(nn, kind)(3, 8, dropout=0.5)


@kinds
def test_a_carried_state_continues_the_sequence(kind):
    layer, x = getattr(nn, kind)(3, 4, num_layers=2), pn.randn(6, 2, 3)
    _, state = layer(x[:2])
    assert_close(layer(x[2:], state)[0], layer(x)[0][2:])


@kinds
def test_one_layer_in_one_direction_joins_nothing(kind, monkeypatch):
    monkeypatch.delattr(ops, "cat")
    monkeypatch.delattr(ops, "stack")
    assert getattr(nn, kind)(3, 4)(pn.ones(5, 2, 3))[0].shape == (5, 2, 4)


@pytest.mark.parametrize("kind", ["RNN", "GRU"])
def test_the_output_may_be_changed_in_place(torch, kind):
    def build(lib):
        return getattr(lib.nn, kind)(3, 4)

    check_layer(torch, build, normal(5, 2, 3), call=lambda layer, x: layer(x)[0].mul_(2).relu_())


def test_the_reset_gate_multiplies_the_candidates_hidden_bias():
    gru = nn.GRU(1, 1)
    for parameter in gru.parameters():
        nn.init.zeros_(parameter)
    gru.bias_hh_l0.data[2] = 1
    assert_close(gru(pn.zeros(2, 1))[0], [[0.231059], [0.346588]], 1e-6)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: nn.GRU(3, 4)(pn.ones(5, 2, 7)), RuntimeError, r"GRU.*batch, 3\).*\(5, 2, 7\)"),
        (lambda: nn.GRU(3, 4)(pn.ones(3)), RuntimeError, r"got \(3,\)"),
        (lambda: nn.GRU(3, 4)(pn.ones(0, 2, 3)), RuntimeError, "no time steps"),
        (
            lambda: nn.RNN(3, 4)(pn.ones(5, 2, 3), pn.ones(2, 4)),
            RuntimeError,
            r"\(1, 2, 4\), but got \(2, 4\)",
        ),
        (lambda: nn.LSTM(3, 4)(pn.ones(5, 2, 3), pn.ones(2, 2, 4)), TypeError, "pair"),
        (lambda: nn.LSTM(3, 4, proj_size=2), TypeError, "'proj_size' is not supported"),
        (lambda: nn.LSTM(3, 0), ValueError, "hidden_size must be at least 1"),
        (lambda: nn.RNN(3, 4, nonlinearity="gelu"), ValueError, "'tanh' or 'relu'"),
    ],
)
def test_mistakes_are_explained(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()
