"""The answer to the exercise in ``backprop``."""

from collections.abc import Callable

from pyneuro.teach.exercises import Verdict, check_function


def my_deltas(h: list[float], W: list[list[float]], deltas: list[float]) -> list[float]:
    result = []
    for j in range(len(h)):
        blame = sum(W[k][j] * deltas[k] for k in range(len(deltas)))
        result.append(blame * h[j] * (1 - h[j]))
    return result


def grade(function: Callable[..., list[float]]) -> Verdict:
    def transposed(h: list[float], W: list[list[float]], deltas: list[float]) -> list[float]:
        columns = [[W[j][k] for j in range(len(h))] for k in range(len(deltas))]
        return my_deltas(h, columns, deltas)

    def without_slope(h: list[float], W: list[list[float]], deltas: list[float]) -> list[float]:
        return [d / (a * (1 - a)) for d, a in zip(my_deltas(h, W, deltas), h, strict=True)]

    examples = [
        ([0.5], [[2.0]], [1.0]),
        ([0.2], [[3.0]], [-2.0]),
        ([0.5], [[2.0], [4.0]], [1.0, 3.0]),
        ([0.5, 0.1], [[2.0, -1.0]], [2.0]),
        ([0.5, 0.9], [[1.0, 2.0], [3.0, 4.0]], [1.0, -2.0]),
        ([0.3, 0.6, 0.8], [[1.0, -2.0, 0.5], [0.25, 3.0, -1.0]], [0.4, -0.7]),
    ]
    mistakes = [
        (without_slope, "Multiply each sum by the sigmoid's slope, h[j] * (1 - h[j])."),
        (transposed, "The indices are swapped. Going back, use W[k][j]: a column of W."),
        (
            lambda h, W, deltas: my_deltas(h, W[-1:], deltas[-1:]),
            "Only the next layer's last neuron counts. Add up the blame from all of them.",
        ),
    ]
    return check_function(function, my_deltas, examples, name="delta rule", mistakes=mistakes)
