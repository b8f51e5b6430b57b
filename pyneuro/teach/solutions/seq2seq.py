"""The answer to the exercise in ``seq2seq``."""

import math
from collections.abc import Callable

from pyneuro.backends.python.matmul import matvec, transpose
from pyneuro.backends.python.softmax import softmax
from pyneuro.teach.exercises import Verdict, check_function


def my_context(state: list[float], encoder_states: list[list[float]]) -> list[float]:
    scores = [sum(a * b for a, b in zip(state, s, strict=True)) for s in encoder_states]
    peak = max(scores)
    exps = [math.exp(score - peak) for score in scores]
    context = [0.0] * len(state)
    for e, encoder_state in zip(exps, encoder_states, strict=True):
        for i, entry in enumerate(encoder_state):
            context[i] += e / sum(exps) * entry
    return context


def grade(function: Callable[..., list[float]]) -> Verdict:
    def blend(weights: list[float], states: list[list[float]]) -> list[float]:
        return matvec(transpose(states), weights)

    examples = [
        ([1.0], [[2.0]]),
        ([1.0], [[1.0], [-1.0]]),
        ([1.0, 0.0], [[1.0, 2.0], [0.0, -1.0]]),
        ([0.0, 2.0], [[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0]]),
        ([0.5, -1.0, 2.0], [[1.0, 0.0, 1.0], [-2.0, 1.0, 0.5]]),
    ]
    mistakes = [
        (
            lambda h, states: softmax(matvec(states, h)),
            "Those are the weights. Now multiply each encoder state by its weight, and add up.",
        ),
        (
            lambda h, states: blend(matvec(states, h), states),
            "Put the scores through softmax before you blend with them.",
        ),
        (
            lambda h, states: blend([math.exp(score) for score in matvec(states, h)], states),
            "Divide each exp by the sum of them all, so that the weights add up to 1.",
        ),
        (
            lambda h, states: blend([1 / len(states)] * len(states), states),
            "That is the plain average. A state that matches the decoder's should count for more.",
        ),
    ]
    return check_function(function, my_context, examples, name="context", mistakes=mistakes)
