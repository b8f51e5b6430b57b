"""The answer to the exercise in ``rnn``."""

from collections.abc import Callable


def my_rnn_cell(
    f: Callable[[float], float],
    inputs: list[float],
    h: list[float],
    weight: list[list[float]],
    bias: list[float],
) -> list[float]:
    new_h = []  # a new list, because every neuron must see the old state
    for j, row in enumerate(weight):
        recalled = sum(w_k * h_k for w_k, h_k in zip(row, h, strict=True))
        new_h.append(f(inputs[j] + recalled + bias[j]))
    return new_h
