"""Recurrent layers, which carry a state h from one step of a sequence to the next.

A cell is one step, and a scan is the cell in a loop through time. The backward scan runs that
loop from the end to the start, which is called backpropagation through time.

``inputs`` is the part of a step that does not depend on the state, u_t = W_ih x_t + b_ih. A linear
layer has worked it out for every step beforehand. ``weight`` and ``bias`` are W_hh and b_hh.
Lists of states begin with the one before the first step, so step t turns [t] into [t + 1].
"""

from collections.abc import Callable

from pyneuro.backends.contract import Array, InOut, Out
from pyneuro.backends.operators import Activation
from pyneuro.backends.python.activations import (
    BACKWARD,
    FORWARD,
    sigmoid,
    sigmoid_backward,
    tanh,
    tanh_backward,
)
from pyneuro.backends.python.elementwise import add, each, multiply, subtract
from pyneuro.backends.python.lists import Matrix, Vector, store, vector_or
from pyneuro.backends.python.matmul import matvec, transpose


def recall(h: Vector, weight: Matrix, bias: Vector) -> Vector:
    """W h + b: what the past contributes to this step."""
    return add(matvec(weight, h), bias)


def recall_backward(weight: Matrix, grad: Vector) -> Vector:
    """∂L/∂h = Wᵀ ∂L/∂(W h + b). Repeated at every step, it makes gradients vanish or explode."""
    return matvec(transpose(weight), grad)


def split(stacked: Vector, parts: int) -> Matrix:
    """Cut a vector into equal parts. One matrix holds the weights of all of a cell's gates."""
    size = len(stacked) // parts
    return [stacked[part * size : (part + 1) * size] for part in range(parts)]


# The plain RNN


def rnn_cell(
    f: Callable[[float], float], inputs: Vector, h: Vector, weight: Matrix, bias: Vector
) -> Vector:
    """h′ = f(u + W h + b)."""
    z = add(inputs, recall(h, weight, bias))
    return each(f, z)


def rnn_cell_backward(
    f_backward: Callable[[float, float], float], h_next: Vector, weight: Matrix, grad_h_next: Vector
) -> tuple[Vector, Vector]:
    """∂L/∂u = f′ ⊙ ∂L/∂h′, and ∂L/∂h = Wᵀ ∂L/∂u."""
    grad_inputs = each(f_backward, h_next, grad_h_next)
    grad_h = recall_backward(weight, grad_inputs)
    return grad_inputs, grad_h


def rnn_scan(
    f: Callable[[float], float], inputs: Matrix, h: Vector, weight: Matrix, bias: Vector
) -> Matrix:
    """The states of one sequence, starting from h."""
    states = [h]
    for step_inputs in inputs:
        h = rnn_cell(f, step_inputs, h, weight, bias)
        states.append(h)
    return states


def rnn_scan_backward(
    f_backward: Callable[[float, float], float],
    states: Matrix,
    weight: Matrix,
    grad_outputs: Matrix,
    grad_h: Vector,
) -> tuple[Matrix, Vector]:
    """The gradients of every step's inputs and of the first state."""
    grad_inputs: Matrix = []
    for t in reversed(range(len(grad_outputs))):
        grad_h = add(grad_h, grad_outputs[t])  # a state is used twice: as output, and next step
        grad_step, grad_h = rnn_cell_backward(f_backward, states[t + 1], weight, grad_h)
        grad_inputs.insert(0, grad_step)
    return grad_inputs, grad_h


# Long short-term memory


def lstm_cell(
    inputs: Vector, h: Vector, c: Vector, weight: Matrix, bias: Vector
) -> tuple[Vector, Vector, Vector]:
    """c′ = f ⊙ c + i ⊙ g, and h′ = o ⊙ tanh c′. Gives h′, c′ and the gates, end to end."""
    z = add(inputs, recall(h, weight, bias))
    z_i, z_f, z_g, z_o = split(z, 4)
    i = each(sigmoid, z_i)  # the input gate: how much to write
    f = each(sigmoid, z_f)  # the forget gate: how much to keep
    g = each(tanh, z_g)  # the candidate: what to write
    o = each(sigmoid, z_o)  # the output gate: how much to show
    kept = multiply(f, c)
    written = multiply(i, g)
    c_next = add(kept, written)
    shown = each(tanh, c_next)
    h_next = multiply(o, shown)
    return h_next, c_next, [*i, *f, *g, *o]


def lstm_cell_backward(
    gates: Vector,
    c: Vector,
    c_next: Vector,
    weight: Matrix,
    grad_h_next: Vector,
    grad_c_next: Vector,
) -> tuple[Vector, Vector, Vector]:
    """The gradients of u, h and c. ∂L/∂c = f ⊙ ∂L/∂c′ passes through no W, so it can last."""
    i, f, g, o = split(gates, 4)
    shown = each(tanh, c_next)
    grad_shown = multiply(grad_h_next, o)
    grad_c_next = add(grad_c_next, each(tanh_backward, shown, grad_shown))

    grad_i = multiply(grad_c_next, g)
    grad_f = multiply(grad_c_next, c)
    grad_g = multiply(grad_c_next, i)
    grad_o = multiply(grad_h_next, shown)

    grad_z_i = each(sigmoid_backward, i, grad_i)
    grad_z_f = each(sigmoid_backward, f, grad_f)
    grad_z_g = each(tanh_backward, g, grad_g)
    grad_z_o = each(sigmoid_backward, o, grad_o)

    grad_inputs = [*grad_z_i, *grad_z_f, *grad_z_g, *grad_z_o]
    grad_h = recall_backward(weight, grad_inputs)
    grad_c = multiply(grad_c_next, f)
    return grad_inputs, grad_h, grad_c


def lstm_scan(
    inputs: Matrix, h: Vector, c: Vector, weight: Matrix, bias: Vector
) -> tuple[Matrix, Matrix, Matrix]:
    """The states, cells and gates of one sequence, starting from h and c."""
    states, cells, gates = [h], [c], []
    for step_inputs in inputs:
        h, c, step_gates = lstm_cell(step_inputs, h, c, weight, bias)
        states.append(h)
        cells.append(c)
        gates.append(step_gates)
    return states, cells, gates


def lstm_scan_backward(
    gates: Matrix,
    cells: Matrix,
    weight: Matrix,
    grad_outputs: Matrix,
    grad_h: Vector,
    grad_c: Vector,
) -> tuple[Matrix, Vector, Vector]:
    """The gradients of every step's inputs, of the first state and of the first cell."""
    grad_inputs: Matrix = []
    for t in reversed(range(len(grad_outputs))):
        grad_h = add(grad_h, grad_outputs[t])
        grad_step, grad_h, grad_c = lstm_cell_backward(
            gates[t], cells[t], cells[t + 1], weight, grad_h, grad_c
        )
        grad_inputs.insert(0, grad_step)
    return grad_inputs, grad_h, grad_c


# The gated recurrent unit


def gru_cell(
    inputs: Vector, h: Vector, weight: Matrix, bias: Vector
) -> tuple[Vector, Vector, Vector]:
    """h′ = (1 − z) ⊙ n + z ⊙ h, where n = tanh(u_n + r ⊙ (W_n h + b_n)).

    Gives h′, the gates end to end, and W_n h + b_n.
    """
    input_r, input_z, input_n = split(inputs, 3)
    recalled_r, recalled_z, recalled_n = split(recall(h, weight, bias), 3)
    r = each(sigmoid, add(input_r, recalled_r))  # the reset gate: how much of the past to consult
    z = each(sigmoid, add(input_z, recalled_z))  # the update gate: how much of h to keep
    consulted = multiply(r, recalled_n)
    n = each(tanh, add(input_n, consulted))  # the candidate for the new state
    written = multiply(complement(z), n)
    kept = multiply(z, h)
    h_next = add(written, kept)
    return h_next, [*r, *z, *n], recalled_n


def gru_cell_backward(
    gates: Vector, h: Vector, recalled_n: Vector, weight: Matrix, grad_h_next: Vector
) -> tuple[Vector, Vector, Vector]:
    """The gradients of u, of W h + b and of h. ∂L/∂h = z ⊙ ∂L/∂h′ + Wᵀ ∂L/∂(W h + b)."""
    r, z, n = split(gates, 3)
    grad_n = multiply(grad_h_next, complement(z))
    grad_input_n = each(tanh_backward, n, grad_n)
    grad_z = multiply(grad_h_next, subtract(h, n))
    grad_input_z = each(sigmoid_backward, z, grad_z)
    grad_r = multiply(grad_input_n, recalled_n)
    grad_input_r = each(sigmoid_backward, r, grad_r)
    grad_recalled_n = multiply(grad_input_n, r)

    grad_inputs = [*grad_input_r, *grad_input_z, *grad_input_n]
    grad_recalled = [*grad_input_r, *grad_input_z, *grad_recalled_n]
    grad_h = add(multiply(grad_h_next, z), recall_backward(weight, grad_recalled))
    return grad_inputs, grad_recalled, grad_h


def complement(gate: Vector) -> Vector:
    """1 − z: the share that a gate holds back."""
    return [1 - share for share in gate]


def gru_scan(
    inputs: Matrix, h: Vector, weight: Matrix, bias: Vector
) -> tuple[Matrix, Matrix, Matrix]:
    """The states, gates and terms W_n h + b_n of one sequence, starting from h."""
    states, gates, recalled = [h], [], []
    for step_inputs in inputs:
        h, step_gates, recalled_n = gru_cell(step_inputs, h, weight, bias)
        states.append(h)
        gates.append(step_gates)
        recalled.append(recalled_n)
    return states, gates, recalled


def gru_scan_backward(
    gates: Matrix,
    states: Matrix,
    recalled: Matrix,
    weight: Matrix,
    grad_outputs: Matrix,
    grad_h: Vector,
) -> tuple[Matrix, Matrix, Vector]:
    """The gradients of every step's inputs, of every step's W h + b, and of the first state."""
    grad_inputs: Matrix = []
    grad_hidden: Matrix = []
    for t in reversed(range(len(grad_outputs))):
        grad_h = add(grad_h, grad_outputs[t])
        grad_step, grad_recalled, grad_h = gru_cell_backward(
            gates[t], states[t], recalled[t], weight, grad_h
        )
        grad_inputs.insert(0, grad_step)
        grad_hidden.insert(0, grad_recalled)
    return grad_inputs, grad_hidden, grad_h


# The same, for arrays of shape (time, batch, width): once for each sequence b of the batch.


def rnn_scan_kernel(
    kind: Activation, inputs: Array, weight: Array, bias: Array | None, states: InOut
) -> None:
    weights, biases = weight.tolist(), vector_or(bias, 0.0, len(weight))
    for b in range(states.shape[1]):
        h = states[0, b].tolist()
        store(states[:, b], rnn_scan(FORWARD[kind], inputs[:, b].tolist(), h, weights, biases))


def rnn_scan_backward_kernel(
    kind: Activation, weight: Array, states: Array, grad: Array, grad_state: InOut, grad_inputs: Out
) -> None:
    weights = weight.tolist()
    for b in range(states.shape[1]):
        grad_steps, grad_h = rnn_scan_backward(
            BACKWARD[kind],
            states[:, b].tolist(),
            weights,
            grad[:, b].tolist(),
            grad_state[b].tolist(),
        )
        store(grad_inputs[:, b], grad_steps)
        store(grad_state[b], grad_h)


def lstm_scan_kernel(
    gates: InOut, weight: Array, bias: Array | None, states: InOut, cells: InOut
) -> None:
    weights, biases = weight.tolist(), vector_or(bias, 0.0, len(weight))
    for b in range(states.shape[1]):
        h, c = states[0, b].tolist(), cells[0, b].tolist()
        all_h, all_c, all_gates = lstm_scan(gates[:, b].tolist(), h, c, weights, biases)
        store(states[:, b], all_h)
        store(cells[:, b], all_c)
        store(gates[:, b], all_gates)


def lstm_scan_backward_kernel(
    gates: Array,
    weight: Array,
    cells: Array,
    grad: Array,
    grad_state: InOut,
    grad_cell: InOut,
    grad_inputs: Out,
) -> None:
    weights = weight.tolist()
    for b in range(cells.shape[1]):
        grad_steps, grad_h, grad_c = lstm_scan_backward(
            gates[:, b].tolist(),
            cells[:, b].tolist(),
            weights,
            grad[:, b].tolist(),
            grad_state[b].tolist(),
            grad_cell[b].tolist(),
        )
        store(grad_inputs[:, b], grad_steps)
        store(grad_state[b], grad_h)
        store(grad_cell[b], grad_c)


def gru_scan_kernel(
    gates: InOut, weight: Array, bias: Array | None, states: InOut, recalled: Out
) -> None:
    weights, biases = weight.tolist(), vector_or(bias, 0.0, len(weight))
    for b in range(states.shape[1]):
        h = states[0, b].tolist()
        all_h, all_gates, all_recalled = gru_scan(gates[:, b].tolist(), h, weights, biases)
        store(states[:, b], all_h)
        store(gates[:, b], all_gates)
        store(recalled[:, b], all_recalled)


def gru_scan_backward_kernel(
    gates: Array,
    weight: Array,
    states: Array,
    recalled: Array,
    grad: Array,
    grad_state: InOut,
    grad_inputs: Out,
    grad_hidden: Out,
) -> None:
    weights = weight.tolist()
    for b in range(states.shape[1]):
        grad_steps, grad_recalled, grad_h = gru_scan_backward(
            gates[:, b].tolist(),
            states[:, b].tolist(),
            recalled[:, b].tolist(),
            weights,
            grad[:, b].tolist(),
            grad_state[b].tolist(),
        )
        store(grad_inputs[:, b], grad_steps)
        store(grad_hidden[:, b], grad_recalled)
        store(grad_state[b], grad_h)
