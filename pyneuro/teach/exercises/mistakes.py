"""The well-known wrong ways of writing each definition, with what to tell someone who took one.

A student's function is taken to have a mistake when it behaves just as the function here does.
"""

import math
from collections.abc import Sequence
from types import FunctionType
from typing import NamedTuple

from pyneuro.backends.python import activations as act
from pyneuro.backends.python import embedding, indexing, linear, losses, matmul, recurrent, softmax
from pyneuro.backends.python import normalization as norm
from pyneuro.backends.python.elementwise import add, multiply, scaled, subtract
from pyneuro.backends.python.lists import Matrix, Vector
from pyneuro.teach.exercises.attempts import Function


class Mistake(NamedTuple):
    function: Function
    advice: str


def _with(definition: Function, **names: Function) -> Function:
    """A copy of a definition in which some names mean something else."""
    return FunctionType(definition.__code__, definition.__globals__ | names)


def _forgetting(definition: Function, advice: str) -> list[Mistake]:
    """The definition with one side of its ``add`` left out, and then the other."""
    return [
        Mistake(_with(definition, add=lambda old, new: new), advice),
        Mistake(_with(definition, add=lambda old, new: old), advice),
    ]


def _one_row_for_all(ids: list[int], grad: Matrix, tokens: int, width: int) -> Matrix:
    return [linear.linear_backward_bias(grad)] * tokens


def _standardized(x: Vector, weight: Vector, bias: Vector, spread: float) -> Vector:
    return add(multiply(weight, scaled(1 / spread, norm.center(x))), bias)


def _squares(x: Vector) -> float:
    return math.hypot(*norm.center(x)) ** 2


def _applied_again(name: str, forward: Function, backward: Function) -> Mistake:
    return Mistake(
        lambda a, grad: backward(forward(a), grad),
        f"The argument a is already {name}(z), the neuron's output. Use it as it is, and do not "
        f"apply {name} to it again.",
    )


_LAST_TERM = (
    "Only the last term of the sum survives. Accumulate: start the total at 0 before the loop, and "
    "add each term with += rather than =."
)
_EVERY_EXAMPLE = (
    "Every example (each row of grad) contributes to this gradient, but only one counts in yours. "
    "Accumulate: add up the contributions with += rather than =."
)
_NOT_A_MEAN = "Add up the examples' contributions, but do not divide by how many there are."
_USED_TWICE = (
    "Each state is used twice, as an output and by the next step, so its two gradients must add "
    "up. Accumulate: at each step, add grad_outputs[t] to the grad_h that came from the step after."
)
_PLAIN_LOG = "Use the natural logarithm, math.log(x), with no base."

MISTAKES: dict[str, Sequence[Mistake]] = {
    "dot": [
        Mistake(multiply, "These are the right products. Now add them up into one number."),
    ],
    "matmul": [
        Mistake(lambda a, b: matmul.matmul([row[-1:] for row in a], b[-1:]), _LAST_TERM),
        Mistake(
            lambda a, b: [multiply(*rows) for rows in zip(a, b, strict=True)],
            "This multiplies entry by entry. Entry [i][j] is the sum over k of a[i][k] * b[k][j].",
        ),
    ],
    "linear_backward_weight": [
        Mistake(lambda x, grad: linear.linear_backward_weight(x[-1:], grad[-1:]), _EVERY_EXAMPLE),
        Mistake(lambda x, grad: linear.linear_backward_weight(x[:1], grad[:1]), _EVERY_EXAMPLE),
        Mistake(
            lambda x, grad: linear.linear_backward_weight(x, [scaled(1 / len(x), g) for g in grad]),
            _NOT_A_MEAN,
        ),
    ],
    "linear_backward_bias": [
        Mistake(lambda grad: grad[-1], _EVERY_EXAMPLE),
        Mistake(lambda grad: grad[0], _EVERY_EXAMPLE),
        Mistake(lambda grad: scaled(1 / len(grad), linear.linear_backward_bias(grad)), _NOT_A_MEAN),
    ],
    "relu_backward": [
        Mistake(
            lambda a, grad: grad,
            "A neuron whose output a is exactly 0 is off, and passes no gradient: test a > 0.",
        )
    ],
    "sigmoid": [Mistake(lambda z: act.sigmoid(-z), "The exponent is −z: its sign is missing.")],
    "sigmoid_backward": [_applied_again("sigmoid", act.sigmoid, act.sigmoid_backward)],
    "tanh_backward": [_applied_again("tanh", act.tanh, act.tanh_backward)],
    "gelu": [
        Mistake(act.gelu_tanh, "This is the approximation, gelu_tanh. The exact one uses math.erf.")
    ],
    "softmax": [
        Mistake(
            lambda scores: [score / sum(scores) for score in scores],
            "Dividing the scores by their sum can give negative probabilities, or divide by zero. "
            "Take exp of each score first, and divide by the sum of those.",
        ),
        Mistake(
            lambda scores: [math.exp(score - max(scores)) for score in scores],
            "Probabilities add up to 1, so divide each exp by the sum of them all.",
        ),
    ],
    "softmax_backward": [
        Mistake(
            lambda probs, grads: [p * (1 - p) * g for p, g in zip(probs, grads, strict=True)],
            "Each score moves every probability, not just its own. Accumulate what comes back "
            "through all of them: subtract the sum of p_j * grad_j from each gradient.",
        )
    ],
    "cross_entropy": [
        Mistake(
            lambda logits, label: -sum(softmax.log_softmax(logits)),
            "Weight each term by its label: the terms are y * log(p), not log(p) alone.",
        ),
        Mistake(
            lambda logits, label: -softmax.log_softmax(logits)[label.index(max(label))],
            "The label need not be a single 1. Add up −y * log(p) over every class.",
        ),
        Mistake(
            lambda logits, label: -matmul.dot(label, [math.log(z) for z in logits]),
            "The logits are raw scores, not probabilities. Put them through log_softmax first.",
        ),
        Mistake(lambda *both: losses.cross_entropy(*both) / math.log(2), _PLAIN_LOG),
        Mistake(lambda *both: losses.cross_entropy(*both) / math.log(10), _PLAIN_LOG),
    ],
    "cross_entropy_backward": [
        Mistake(
            lambda logits, label, grad: scaled(grad, subtract(logits, label)),
            "The logits are raw scores, not probabilities. Put them through softmax first.",
        )
    ],
    "layer_norm": [
        Mistake(
            lambda x, w, b, eps: _standardized(x, w, b, math.sqrt(_squares(x) / len(x)) + eps),
            "eps goes inside the square root: sqrt(variance + eps).",
        ),
        Mistake(
            lambda x, w, b, eps: _standardized(
                x, w, b, math.sqrt(_squares(x) / (len(x) - 1) + eps)
            ),
            "This variance divides by the number of entries, n, and not by n − 1.",
        ),
    ],
    "embedding_backward": [
        Mistake(
            _with(embedding.embedding_backward, add=lambda old, new: new),
            "A token that appears more than once gets a gradient from each place, but yours keeps "
            "only the last. Accumulate: add to the token's row with += rather than =.",
        ),
        Mistake(
            _one_row_for_all,
            "Every row of your table is the same list, as [[0.0] * width] * tokens makes it. "
            "Write [[0.0] * width for _ in range(tokens)].",
        ),
    ],
    "scatter_add": [
        Mistake(
            indexing.scatter,
            "The values replace what was there. Accumulate: add each one with += rather than =.",
        )
    ],
    "rnn_scan_backward": _forgetting(recurrent.rnn_scan_backward, _USED_TWICE),
    "lstm_scan_backward": _forgetting(recurrent.lstm_scan_backward, _USED_TWICE),
    "gru_scan_backward": _forgetting(recurrent.gru_scan_backward, _USED_TWICE),
    "lstm_cell_backward": _forgetting(
        recurrent.lstm_cell_backward,
        "The new cell is used twice, by the new h and by the next step. Accumulate: add the "
        "gradient that comes back through tanh(c_next) to grad_c_next.",
    ),
    "gru_cell_backward": _forgetting(
        recurrent.gru_cell_backward,
        "h is used twice, directly in z * h and through the weights. Accumulate: add up the "
        "gradients that come back along both paths.",
    ),
}
