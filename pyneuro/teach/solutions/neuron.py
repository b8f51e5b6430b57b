"""The answer to the exercise in ``neuron``."""

from collections.abc import Callable

from pyneuro.teach.exercises import Verdict, check_function


def my_neuron(x: list[float], w: list[float], b: float) -> float:
    z = b
    for x_i, w_i in zip(x, w, strict=True):
        z += w_i * x_i
    return max(0.0, z)


def grade(function: Callable[..., float]) -> Verdict:
    def total(x: list[float], w: list[float]) -> float:
        return sum(x_i * w_i for x_i, w_i in zip(x, w, strict=True))

    examples = [
        ([2.0], [3.0], 1.0),
        ([2.0], [-3.0], 1.0),
        ([1.0], [-1.0], 3.0),
        ([1.0, 2.0], [3.0, -1.0], 2.0),
        ([1.0, 0.0, 2.0], [0.5, -1.0, 0.25], -0.5),
        ([0.5, -2.0, 1.0, 3.0], [1.0, -1.0, -0.5, 2.0], 0.25),
    ]
    mistakes = [
        (lambda x, w, b: total(x, w) + b, "That is z. ReLU must still turn a negative z into 0."),
        (lambda x, w, b: max(0, total(x, w)), "Add the bias b to the weighted sum."),
        (lambda x, w, b: max(0, total(x, w)) + b, "Add the bias before ReLU, not after it."),
        (
            lambda x, w, b: max(0, total(x, w) + len(x) * b),
            "Add the bias once, and not once for each input.",
        ),
    ]
    return check_function(function, my_neuron, examples, name="neuron", mistakes=mistakes)
