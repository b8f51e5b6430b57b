"""The definitions that can be set as exercises, each with the inputs on which it is tried."""

import difflib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pyneuro.backends.python import (
    activations,
    attention,
    embedding,
    indexing,
    linear,
    losses,
    matmul,
    normalization,
    optimizers,
    ordering,
    random,
    recurrent,
    softmax,
)
from pyneuro.backends.python.lists import Matrix
from pyneuro.backends.python.scalar import INF
from pyneuro.teach.exercises import inputs
from pyneuro.teach.exercises.attempts import Arguments, Function, parameter_names
from pyneuro.teach.exercises.inputs import EPSILONS, FAR, HUGE, MASKED


@dataclass(frozen=True)
class Exercise:
    definition: Function
    build: Callable[..., Arguments]
    """Takes a ``Draw`` and one size for each axis, and gives the definition's arguments."""
    extremes: Sequence[Sequence[float]] = ()
    """The scores of the later rounds, for a function that gets ordinary ones right."""
    is_special: Callable[..., bool] = lambda *arguments: False
    """Recognises the arguments that need a guard, which a student is not asked to write."""

    @property
    def name(self) -> str:
        return self.definition.__name__

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(parameter_names(self.definition))})"


def _a_query_is_blind(mask: Matrix, diagonal: int | None) -> bool:
    if diagonal is not None:
        mask = [attention.hide_future(row, i + diagonal) for i, row in enumerate(mask)]
    return any(map(softmax.all_masked, mask))


def _activation(forward: Function, backward: Function, saved: Sequence[float]) -> list[Exercise]:
    return [
        Exercise(forward, lambda draw: (draw.pick(FAR),), is_special=math.isinf),
        Exercise(backward, lambda draw: (draw.pick(saved), draw.number())),
    ]


# In the builders, d is the draw and the other letters are sizes.
_ALL = [
    Exercise(matmul.dot, lambda d, n: (d.vector(n), d.vector(n))),
    Exercise(matmul.transpose, lambda d, m, n: (d.matrix(m, n),)),
    Exercise(matmul.matvec, lambda d, m, k: (d.matrix(m, k), d.vector(k))),
    Exercise(matmul.matmul, lambda d, m, k, n: (d.matrix(m, k), d.matrix(k, n))),
    Exercise(linear.linear, lambda d, m, k, n: (d.matrix(m, k), d.matrix(n, k), d.vector(n))),
    Exercise(linear.linear_backward_x, lambda d, m, k, n: (d.matrix(n, k), d.matrix(m, n))),
    Exercise(linear.linear_backward_weight, lambda d, m, k, n: (d.matrix(m, k), d.matrix(m, n))),
    Exercise(linear.linear_backward_bias, lambda d, m, n: (d.matrix(m, n),)),
    *_activation(activations.relu, activations.relu_backward, inputs.RECTIFIED),
    *_activation(activations.sigmoid, activations.sigmoid_backward, inputs.SHARES),
    *_activation(activations.tanh, activations.tanh_backward, inputs.SQUASHED),
    *_activation(activations.gelu, activations.gelu_backward, FAR),
    *_activation(activations.gelu_tanh, activations.gelu_tanh_backward, FAR),
    *_activation(activations.silu, activations.silu_backward, FAR),
    Exercise(softmax.softmax, lambda d, n: (d.scores(n),), (HUGE, MASKED), softmax.all_masked),
    Exercise(softmax.softmax_backward, lambda d, n: (d.probabilities(n), d.vector(n))),
    Exercise(softmax.log_softmax, lambda d, n: (d.scores(n),), (HUGE, MASKED), softmax.all_masked),
    Exercise(
        softmax.log_softmax_backward,
        inputs.log_softmax_backward,
        is_special=lambda log_probs, grad: softmax.all_masked(log_probs),
    ),
    Exercise(losses.one_hot, inputs.label),
    Exercise(
        losses.cross_entropy, inputs.cross_entropy, (HUGE,), lambda logits, label: -INF in logits
    ),
    Exercise(
        losses.cross_entropy_backward,
        lambda d, n: (*inputs.cross_entropy(d, n), d.number()),
        (HUGE,),
        lambda logits, label, grad: softmax.all_masked(logits),
    ),
    Exercise(normalization.rms_norm, lambda d, n: (*d.matrix(2, n), d.pick(EPSILONS))),
    Exercise(
        normalization.rms_norm_backward,
        lambda d, n: (*d.matrix(2, n), d.pick(EPSILONS), d.vector(n)),
    ),
    Exercise(normalization.layer_norm, lambda d, n: (*d.matrix(3, n), d.pick(EPSILONS))),
    Exercise(
        normalization.layer_norm_backward,
        lambda d, n: (*d.matrix(2, n), d.pick(EPSILONS), d.vector(n)),
    ),
    Exercise(random.dropout, lambda d, n: (d.vector(n), d.vector(n, (0.0, 2.0)))),
    Exercise(embedding.embedding, lambda d, v, n, c: (d.matrix(v, c), d.ids(n, v))),
    Exercise(embedding.embedding_backward, lambda d, v, n, c: (d.ids(n, v), d.matrix(n, c), v, c)),
    Exercise(indexing.scatter_add, lambda d, m, n: (d.vector(m), d.ids(n, m), d.vector(n))),
    Exercise(
        attention.attention_weights,
        inputs.attention_weights,
        (HUGE,),
        lambda q, k, mask, diagonal, scale: _a_query_is_blind(mask, diagonal),
    ),
    Exercise(
        attention.attention,
        inputs.attention,
        (HUGE,),
        lambda q, k, v, mask, factors, diagonal, scale: _a_query_is_blind(mask, diagonal),
    ),
    Exercise(
        attention.attention_backward,
        inputs.attention_backward,
        is_special=lambda q, k, v, mask, factors, diagonal, *_: _a_query_is_blind(mask, diagonal),
    ),
    Exercise(recurrent.rnn_cell, inputs.rnn_cell),
    Exercise(recurrent.rnn_cell_backward, inputs.rnn_cell_backward),
    Exercise(recurrent.rnn_scan, inputs.rnn_scan),
    Exercise(recurrent.rnn_scan_backward, inputs.rnn_scan_backward),
    Exercise(recurrent.lstm_cell, inputs.lstm_cell),
    Exercise(recurrent.lstm_cell_backward, inputs.lstm_cell_backward),
    Exercise(recurrent.lstm_scan, inputs.lstm_scan),
    Exercise(recurrent.lstm_scan_backward, inputs.lstm_scan_backward),
    Exercise(recurrent.gru_cell, inputs.gru_cell),
    Exercise(recurrent.gru_cell_backward, inputs.gru_cell_backward),
    Exercise(recurrent.gru_scan, inputs.gru_scan),
    Exercise(recurrent.gru_scan_backward, inputs.gru_scan_backward),
    Exercise(optimizers.sgd, inputs.sgd),
    Exercise(optimizers.sgd_momentum, inputs.sgd_momentum),
    Exercise(optimizers.adam, inputs.adam),
    Exercise(optimizers.length, lambda d, n: (d.vector(n),)),
    Exercise(optimizers.clip, inputs.clip),
    Exercise(
        ordering.top_k,
        lambda d, n: (d.vector(n), d.pick(range(1, n + 1)), d.pick((True, False))),
    ),
    Exercise(ordering.cumsum, lambda d, n: (d.vector(n),)),
]
EXERCISES = {exercise.name: exercise for exercise in _ALL}


def find_exercise(caller: str, name: str) -> Exercise:
    """The exercise of this name, or else an error that lists them all."""
    if not isinstance(name, str):
        raise TypeError(
            f"{caller}: the definition's name comes first, in quotes, and then your function, "
            f'as in {caller}("softmax", my_softmax)'
        )
    if name in EXERCISES:
        return EXERCISES[name]
    close = difflib.get_close_matches(name.lower(), EXERCISES, cutoff=0.55)
    guess = f" Did you mean {' or '.join(close)}?" if close else ""
    choices = "".join(f"\n  {exercise.signature}" for exercise in _ALL)
    raise ValueError(f"{caller}: there is no definition {name!r}.{guess} The choices are:{choices}")
