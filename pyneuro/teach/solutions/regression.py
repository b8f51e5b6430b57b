"""The answer to the exercise in ``regression``."""

import math
from collections.abc import Callable

from pyneuro.teach.exercises import Verdict, check_function

Matrix = list[list[float]]


def my_gradient(xs: Matrix, ys: list[int], w: list[float], b: float) -> list[float]:
    slopes = [0.0] * len(w)
    for x, y in zip(xs, ys, strict=True):
        z = sum(w_i * x_i for w_i, x_i in zip(w, x, strict=True)) + b
        miss = 1 / (1 + math.exp(-z)) - y
        for i in range(len(w)):
            slopes[i] += miss * x[i]
    return slopes


def grade(function: Callable[..., list[float]]) -> Verdict:
    examples = [
        ([[2.0]], [1], [0.0], 0.0),
        ([[2.0]], [0], [1.0], -1.0),
        ([[1.0], [3.0]], [0, 1], [0.5], 0.0),
        ([[1.0, -2.0]], [1], [0.5, 1.0], 0.5),
        ([[1.0, 2.0], [-1.0, 0.5], [0.0, -3.0]], [1, 0, 1], [0.5, -0.25], 0.1),
    ]
    mistakes = [
        (
            lambda xs, ys, w, b: [-slope for slope in my_gradient(xs, ys, w, b)],
            "The sign is reversed. The miss is the prediction minus the truth.",
        ),
        (
            lambda xs, ys, w, b: [slope / len(xs) for slope in my_gradient(xs, ys, w, b)],
            "That is the mean over the examples. This exercise asks for the sum.",
        ),
        (
            lambda xs, ys, w, b: my_gradient(xs[-1:], ys[-1:], w, b),
            "Only the last example counts. Add each one's part to the slopes with +=.",
        ),
        (lambda xs, ys, w, b: my_gradient(xs, ys, w, 0), "Add the bias b inside the sigmoid."),
    ]
    return check_function(function, my_gradient, examples, name="gradient", mistakes=mistakes)
