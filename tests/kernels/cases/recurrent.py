import numpy as np

from pyneuro.backends import Activation
from tests.kernels.cases.matmul import matmul
from tests.kernels.draw import NAN
from tests.kernels.memory import Strides
from tests.kernels.table import Entry

rnn_scan = Entry("rnn_scan", ulps=16, strides=Strides.DENSE_ROWS)
lstm_scan = Entry("lstm_scan", ulps=16, strides=Strides.DENSE_ROWS)
gru_scan = Entry("gru_scan", ulps=16, strides=Strides.DENSE_ROWS)
rnn_scan_backward = Entry("rnn_scan_backward", ulps=32, strides=Strides.DENSE_ROWS)
lstm_scan_backward = Entry("lstm_scan_backward", ulps=32, strides=Strides.DENSE_ROWS)
gru_scan_backward = Entry("gru_scan_backward", ulps=32, strides=Strides.DENSE_ROWS)

# (T, B, H). Threads share out the rows of a wide batch, and the units of a narrow one.
SIZES = [(0, 2, 3), (2, 0, 3), (2, 3, 0), (1, 1, 1), (11, 2, 2), (3, 13, 3), (4, 5, 4), (3, 6, 7)]
SIZES += [(3, 7, 8), (2, 4, 9), (3, 3, 15), (2, 7, 16), (3, 2, 17), (2, 3, 33), (2, 1, 65)]
LARGE_SIZES = [(9, 32, 64), (5, 19, 131), (6, 1, 389), (4, 3, 263)]


def history(draw, steps, batch, width):
    """Room for a state at every step, with the first one filled in."""
    states = draw.blank(steps + 1, batch, width)
    states[0] = draw.normal(batch, width, scale=0.5)
    return states


def operands(draw, gates, steps, batch, width):
    inputs = draw.normal(steps, batch, gates * width)
    weight = draw.weights(gates * width, width) / 2  # so that errors fade from step to step
    bias = draw.maybe(draw.normal(gates * width, scale=0.5))
    return inputs, weight, bias, history(draw, steps, batch, width)


def rnn_case(draw, *size):
    return rnn_scan(draw.pick(Activation.TANH, Activation.RELU), *operands(draw, 1, *size))


def lstm_case(draw, *size):
    return lstm_scan(*operands(draw, 4, *size), history(draw, *size))


def gru_case(draw, *size):
    return gru_scan(*operands(draw, 3, *size), draw.blank(*size))


# The large cases get matmul's allowance: at such depths PyTorch's own products need it.
for entry, make in [(rnn_scan, rnn_case), (lstm_scan, lstm_case), (gru_scan, gru_case)]:
    entry.drawn(lambda draw, make=make: (make(draw, *size) for size in SIZES))
    entry.large(lambda draw, make=make: (make(draw, *s).within(matmul.ulps) for s in LARGE_SIZES))


def unroll(torch, cell, inputs, state, weight, bias):
    """Run one of PyTorch's cells. An identity W_ih hands it the inputs as they are."""
    identity = torch.eye(len(weight), dtype=weight.dtype)
    states = [state]
    for step in inputs:
        states.append(
            cell(step, states[-1], identity, weight, None, bias) if len(weight) else state
        )
    return states


@rnn_scan.oracle
def _(torch, kind, inputs, weight, bias, states):
    cell = torch.rnn_tanh_cell if kind == Activation.TANH else torch.rnn_relu_cell
    return torch.stack(unroll(torch, cell, inputs, states[0], weight, bias))


@lstm_scan.oracle
def _(torch, gates, weight, bias, states, cells):
    pairs = unroll(torch, torch.lstm_cell, gates, (states[0], cells[0]), weight, bias)
    states, cells = map(torch.stack, zip(*pairs, strict=True))
    i, f, g, o = (gates + torch.nn.functional.linear(states[:-1], weight, bias)).tensor_split(4, 2)
    return torch.cat([i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()], 2), states, cells


@gru_scan.oracle
def _(torch, gates, weight, bias, states, recalled):
    states = torch.stack(unroll(torch, torch.gru_cell, gates, states[0], weight, bias))
    x_r, x_z, x_n = gates.tensor_split(3, 2)
    h_r, h_z, h_n = torch.nn.functional.linear(states[:-1], weight, bias).tensor_split(3, 2)
    r, z = (x_r + h_r).sigmoid(), (x_z + h_z).sigmoid()
    return torch.cat([r, z, (x_n + r * h_n).tanh()], 2), states, h_n


def from_zero(draw, steps):
    states = draw.blank(steps + 1, 1, 1)
    states[0] = 0
    return states


def awkward(draw, make, inputs):
    """Saturated gates; and a NaN, which must stay in its own sequence."""
    saturated = make(draw, 3, 2, 5)
    saturated[inputs][...] = np.copysign(1000, saturated[inputs])
    yield saturated
    spoiled = make(draw, 3, 7, 5)
    spoiled[inputs][1, 2] = NAN
    yield spoiled


def tanh_rnn_case(draw, *size):
    return rnn_scan(Activation.TANH, *operands(draw, 1, *size))


@rnn_scan.edges
def _(draw):
    inputs, weight, bias = draw.array([[[1]], [[0]], [[-9]]]), draw.array([[2]]), draw.array([0.5])
    case = rnn_scan(Activation.RELU, inputs, weight, bias, from_zero(draw, 3))
    yield case.gives(states=[[[0]], [[1.5]], [[3.5]], [[0]]])
    yield from awkward(draw, tanh_rnn_case, "inputs")


@lstm_scan.edges
def _(draw):
    gates, weight = draw.array([[[0, 0, 1000, 0]]] * 2), draw.array([[0]] * 4)
    case = lstm_scan(gates, weight, None, from_zero(draw, 2), from_zero(draw, 2))
    yield case.gives(
        gates=[0.5, 0.5, 1, 0.5],
        cells=[[[0]], [[0.5]], [[0.75]]],
        states=[[[0]], [[0.231059]], [[0.317574]]],
    )
    yield from awkward(draw, lstm_case, "gates")


@gru_scan.edges
def _(draw):
    gates, weight, bias = draw.array([[[0] * 3]] * 2), draw.array([[0]] * 3), draw.array([0, 0, 1])
    case = gru_scan(gates, weight, bias, from_zero(draw, 2), draw.blank(2, 1, 1))
    yield case.gives(states=[[[0]], [[0.231059]], [[0.346588]]], recalled=1)
    yield from awkward(draw, gru_case, "gates")


@gru_scan_backward.follows(gru_scan)
def through_gru(draw, forward):
    gates, states = forward["gates"], forward["states"]
    grad, grad_state = draw.normal(*states[1:].shape), draw.normal(*states[0].shape)
    saved = gates, forward["weight"], states, forward["recalled"]
    case = gru_scan_backward(*saved, grad, grad_state, draw.like(gates), draw.like(gates))
    return joined(forward, case, gates, case["grad_hidden"])


@lstm_scan_backward.follows(lstm_scan)
def through_lstm(draw, forward):
    gates, cells = forward["gates"], forward["cells"]
    grads = [draw.normal(*array.shape) for array in (cells[1:], cells[0], cells[0])]
    case = lstm_scan_backward(gates, forward["weight"], cells, *grads, draw.like(gates))
    return joined(forward, case, gates, case["grad_inputs"])


@rnn_scan_backward.follows(rnn_scan)
def through_rnn(draw, forward):
    inputs, states = forward["inputs"], forward["states"]
    grads = draw.normal(*inputs.shape), draw.normal(*states[0].shape)
    case = rnn_scan_backward(forward["kind"], forward["weight"], states, *grads, draw.like(inputs))
    return joined(forward, case, inputs, case["grad_inputs"])


def joined(forward, backward, inputs, grad_hidden):
    """A scan and its backward pass. The gradient of W h + b is judged by that of W."""
    states = forward["states"]

    def grad_weight(results):
        h = results(states)[:-1].astype(float)
        return np.tensordot(results(grad_hidden), h, axes=([0, 1], [0, 1]))

    upstream = [(states, at_steps(states, slice(1, None), backward["grad"]))]
    gradients = [(inputs, backward["grad_inputs"]), (forward["weight"], grad_weight)]
    for name, grad_name in [("states", "grad_state"), ("cells", "grad_cell")]:
        if name in forward.calls[-1].args:
            array, grad = forward[name], backward[grad_name]
            upstream.append((array, at_steps(array, -1, grad)))
            gradients.append((array, lambda results, a=array, g=grad: at_steps(a, 0, results(g))))
    return forward.then(backward, upstream, gradients)


def at_steps(states, steps, values):
    result = np.zeros(states.shape)
    result[steps] = values
    return result


for entry, extend, make, name in [
    (rnn_scan_backward, through_rnn, tanh_rnn_case, "inputs"),
    (lstm_scan_backward, through_lstm, lstm_case, "gates"),
    (gru_scan_backward, through_gru, gru_case, "gates"),
]:
    entry.edges(lambda d, e=extend, m=make, n=name: (e(d, case) for case in awkward(d, m, n)))
