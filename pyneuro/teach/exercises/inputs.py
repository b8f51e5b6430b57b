"""The inputs on which each definition is tried.

A builder takes a ``Draw`` and some sizes, and gives the definition's arguments. Whatever the draw
picks, they are arguments that could really occur, so any correct function must agree on them.
"""

import random
from collections.abc import Sequence

from pyneuro.backends.python import activations, optimizers
from pyneuro.backends.python.lists import Matrix, Vector
from pyneuro.backends.python.losses import one_hot
from pyneuro.backends.python.scalar import INF, log
from pyneuro.teach.exercises.attempts import Arguments

# Each list of options starts with the roundest.
NUMBERS = (0.0, 1.0, 2.0, -1.0, 3.0, -2.0, 0.5, -0.5, 1.5, -3.0, 0.1, 0.7, -1.3, 2.4)
FAR = (*NUMBERS, 5.0, -5.0, 10.0, -10.0, 30.0, -30.0)
HUGE = (0.0, 1000.0, -1000.0, 999.0, -999.0)
MASKED = (0.0, 1.0, -INF)
SHARES = (0.5, 0.1, 0.9, 0.2, 0.8, 0.25)  # what a sigmoid gives
SQUASHED = (0.0, 0.5, -0.5, 0.1, 0.9, -0.8)  # what a tanh gives
RECTIFIED = (0.0, 1.0, 2.0, 0.5, 0.1)  # what a ReLU gives
EPSILONS = (1.0, 0.1, 1e-5)  # the large ones show where in the formula ε was put


class Draw:
    """Picks among options, at random or as it is told to, and remembers what it picked."""

    def __init__(self, picks: Sequence[int] | random.Random, scores: Sequence[float]) -> None:
        self._source = picks
        self._scores = scores
        self.picks: list[int] = []

    def pick[T](self, options: Sequence[T]) -> T:
        if isinstance(self._source, random.Random):
            position = int(self._source.random() * len(options))
        else:
            position = min(self._source[len(self.picks)], len(options) - 1)
        self.picks.append(position)
        return options[position]

    def number(self) -> float:
        return self.pick(NUMBERS)

    def vector(self, n: int, options: Sequence[float] = NUMBERS) -> Vector:
        return [self.pick(options) for _ in range(n)]

    def matrix(self, rows: int, columns: int, options: Sequence[float] = NUMBERS) -> Matrix:
        return [self.vector(columns, options) for _ in range(rows)]

    def scores(self, n: int) -> Vector:
        """What goes into a softmax: ordinary numbers at first, and extreme ones in later rounds."""
        scores = self.vector(n, self._scores)
        return scores if max(scores) > -INF else [0.0, *scores[1:]]

    def probabilities(self, n: int) -> Vector:
        weights = self.vector(n, (1.0, 3.0, 4.0, 2.0, 9.0))
        return [weight / sum(weights) for weight in weights]

    def ids(self, n: int, limit: int) -> list[int]:
        return [self.pick(range(limit)) for _ in range(n)]


# Softmax and losses


def log_softmax_backward(draw: Draw, n: int) -> Arguments:
    return [log(p) for p in draw.probabilities(n)], draw.vector(n)


def label(draw: Draw, classes: int) -> Arguments:
    return draw.pick(range(classes)), classes, draw.pick((0.0, 0.5, 0.1))


def cross_entropy(draw: Draw, classes: int) -> Arguments:
    return draw.scores(classes), one_hot(*label(draw, classes))


# Attention


def attention_weights(draw: Draw, queries: int, keys: int, width: int) -> Arguments:
    # Every query sees the first key. One that sees none is a special case, and not asked for.
    mask = [[0.0, *draw.vector(keys - 1, (0.0, -INF, 1.0, 0.0))] for _ in range(queries)]
    q, k = [draw.scores(width) for _ in range(queries)], draw.matrix(keys, width)
    return q, k, mask, draw.pick((None, 0, 1)), draw.pick((1.0, 0.5, 2.0))


def attention(draw: Draw, queries: int, keys: int, width: int, value_width: int) -> Arguments:
    q, k, mask, diagonal, scale = attention_weights(draw, queries, keys, width)
    factors = draw.matrix(queries, keys, (1.0, 0.0, 2.0))
    return q, k, draw.matrix(keys, value_width), mask, factors, diagonal, scale


def attention_backward(
    draw: Draw, queries: int, keys: int, width: int, value_width: int
) -> Arguments:
    return *attention(draw, queries, keys, width, value_width), draw.matrix(queries, value_width)


# Recurrent layers. The backward functions get states that follow from their gates.


def _state(draw: Draw, width: int, gates: int) -> Arguments:
    """h, and an LSTM's c, then the weight and the bias."""
    starts = draw.matrix(2 if gates == 4 else 1, width, SQUASHED)
    return *starts, draw.matrix(gates * width, width), draw.vector(gates * width)


def rnn_cell(draw: Draw, width: int) -> Arguments:
    f = draw.pick((activations.tanh, activations.relu))
    return f, draw.vector(width), *_state(draw, width, 1)


def rnn_scan(draw: Draw, steps: int, width: int) -> Arguments:
    f = draw.pick((activations.tanh, activations.relu))
    return f, draw.matrix(steps, width), *_state(draw, width, 1)


def rnn_cell_backward(draw: Draw, width: int) -> Arguments:
    f_backward, states, weight, _, grad_h = rnn_scan_backward(draw, 0, width)
    return f_backward, states[0], weight, grad_h


def rnn_scan_backward(draw: Draw, steps: int, width: int) -> Arguments:
    f_backward = draw.pick((activations.tanh_backward, activations.relu_backward))
    outputs = SQUASHED if f_backward is activations.tanh_backward else RECTIFIED
    states, weight = draw.matrix(steps + 1, width, outputs), draw.matrix(width, width)
    return f_backward, states, weight, draw.matrix(steps, width), draw.vector(width)


def lstm_cell(draw: Draw, width: int) -> Arguments:
    return draw.vector(4 * width), *_state(draw, width, 4)


def lstm_scan(draw: Draw, steps: int, width: int) -> Arguments:
    return draw.matrix(steps, 4 * width), *_state(draw, width, 4)


def lstm_cell_backward(draw: Draw, width: int) -> Arguments:
    (gates,), (c, c_next), weight, _, grad_h, grad_c = lstm_scan_backward(draw, 1, width)
    return gates, c, c_next, weight, grad_h, grad_c


def lstm_scan_backward(draw: Draw, steps: int, width: int) -> Arguments:
    gates, cells = [], [draw.vector(width)]
    for _ in range(steps):
        i, f, g, o = (draw.vector(width, kind) for kind in (SHARES, SHARES, SQUASHED, SHARES))
        gates.append(i + f + g + o)
        cells.append([f[k] * cells[-1][k] + i[k] * g[k] for k in range(width)])
    weight = draw.matrix(4 * width, width)
    return gates, cells, weight, draw.matrix(steps, width), draw.vector(width), draw.vector(width)


def gru_cell(draw: Draw, width: int) -> Arguments:
    return draw.vector(3 * width), *_state(draw, width, 3)


def gru_scan(draw: Draw, steps: int, width: int) -> Arguments:
    return draw.matrix(steps, 3 * width), *_state(draw, width, 3)


def gru_cell_backward(draw: Draw, width: int) -> Arguments:
    (gates,), (h, _), (recalled_n,), weight, _, grad_h = gru_scan_backward(draw, 1, width)
    return gates, h, recalled_n, weight, grad_h


def gru_scan_backward(draw: Draw, steps: int, width: int) -> Arguments:
    gates, states = [], [draw.vector(width, SQUASHED)]
    for _ in range(steps):
        r, z, n = (draw.vector(width, kind) for kind in (SHARES, SHARES, SQUASHED))
        gates.append(r + z + n)
        states.append([(1 - z[k]) * n[k] + z[k] * states[-1][k] for k in range(width)])
    recalled, weight = draw.matrix(steps, width), draw.matrix(3 * width, width)
    return gates, states, recalled, weight, draw.matrix(steps, width), draw.vector(width)


# Optimizers

_RATES = (1.0, 0.1, 0.5)
_DECAYS = (0.0, 0.1, 0.5)
_STEPS = (1, 2, 3, 10)


def sgd(draw: Draw) -> Arguments:
    settings = optimizers.SGDSettings(draw.pick(_RATES), 0.0, 0.0, draw.pick(_DECAYS), False)
    return draw.number(), draw.number(), settings


def sgd_momentum(draw: Draw) -> Arguments:
    weight, grad, settings = sgd(draw)
    step, velocity = draw.pick(_STEPS), draw.number()
    dampening, nesterov = draw.pick(((0.0, False), (0.5, False), (0.0, True)))
    momentum = draw.pick((0.5, 0.9))
    settings = settings._replace(momentum=momentum, dampening=dampening, nesterov=nesterov)
    return weight, grad, velocity if step > 1 else 0.0, step, settings


def adam(draw: Draw) -> Arguments:
    step, mean, spread = draw.pick(_STEPS), draw.number(), draw.pick(RECTIFIED)
    averages = (mean, mean * mean + spread) if step > 1 else (0.0, 0.0)
    settings = optimizers.AdamSettings(
        lr=draw.pick(_RATES),
        beta1=draw.pick((0.9, 0.5)),
        beta2=draw.pick((0.99, 0.8)),
        eps=draw.pick((1e-8, 0.1)),
        weight_decay=draw.pick(_DECAYS),
        decoupled=draw.pick((False, True)),
    )
    return draw.number(), draw.number(), *averages, step, settings


def clip(draw: Draw, n: int) -> Arguments:
    grad = draw.vector(n)
    norm = optimizers.length([*grad, draw.number()])  # other parameters count towards it too
    return grad, norm, draw.pick((1.0, 2.0, 5.0, 10.0))
