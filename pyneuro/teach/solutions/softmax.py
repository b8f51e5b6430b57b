"""The answer to the exercise in ``softmax``."""

import math


def my_softmax(scores: list[float]) -> list[float]:
    peak = max(scores)  # subtracting it keeps exp from overflowing
    exps = [math.exp(score - peak) for score in scores]
    total = sum(exps)
    return [e / total for e in exps]
