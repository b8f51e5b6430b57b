"""The recurrent cells against PyTorch, and against the layers that they are one step of."""

import pytest

import pyneuro as pn
from pyneuro import nn
from tests.nn.oracle import assert_close, check_layer, normal

pytestmark = pytest.mark.usefixtures("backend")


@pytest.mark.parametrize("batch", [(), (2,)])
@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("RNNCell", ()),
        ("RNNCell", (False, "relu")),
        ("GRUCell", ()),
        ("GRUCell", (False,)),
        ("LSTMCell", ()),
        ("LSTMCell", (False,)),
    ],
)
def test_matches_pytorch(torch, kind, arguments, batch):
    def build(lib):
        return getattr(lib.nn, kind)(3, 4, *arguments)

    def two_steps(cell, x, *states):
        return cell(2 * x, cell(x, states if kind == "LSTMCell" else states[0]))

    states = [normal(*batch, 4, seed=i) for i in range(1 + (kind == "LSTMCell"))]
    check_layer(torch, build, normal(*batch, 3), dtype="float32")
    check_layer(torch, build, normal(*batch, 3), *states, call=two_steps)
    assert repr(build(pn)) == repr(build(torch))


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_a_loop_over_a_cell_is_its_layer(kind):
    pn.manual_seed(0)
    layer = getattr(nn, kind)(3, 4)
    pn.manual_seed(0)
    cell = getattr(nn, kind + "Cell")(3, 4)
    x, state = pn.randn(5, 2, 3), None
    for step in x:
        state = cell(step, state)
    assert_close(state[0] if kind == "LSTM" else state, layer(x)[0][-1])


def test_the_reset_gate_multiplies_the_candidates_hidden_bias():
    cell = nn.GRUCell(1, 1)
    for parameter in cell.parameters():
        nn.init.zeros_(parameter)
    cell.bias_hh.data[2] = 1
    first = cell(pn.zeros(1))
    assert_close(pn.cat([first, cell(pn.zeros(1), first)]), [0.231059, 0.346588], 1e-6)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: nn.GRUCell(3, 4)(pn.ones(5, 2, 3)), RuntimeError, r"\(batch, 3\).*\(5, 2, 3\)"),
        (lambda: nn.RNNCell(3, 4)(pn.ones(2, 3), pn.ones(4)), RuntimeError, r"RNNCell.*\(2, 4\)"),
        (lambda: nn.LSTMCell(3, 4)(pn.ones(2, 3), pn.ones(2, 4)), TypeError, "pair"),
        (lambda: nn.RNNCell(3, 4, nonlinearity="gelu"), ValueError, "'tanh' or 'relu'"),
    ],
)
def test_mistakes_are_explained(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()
