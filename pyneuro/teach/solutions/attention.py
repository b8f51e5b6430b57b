"""The answer to the exercise in ``attention``."""

import math
from collections.abc import Callable

from pyneuro.backends.python.attention import attention_weights
from pyneuro.backends.python.lists import Matrix
from pyneuro.teach.exercises import Verdict, check_function


def my_causal_weights(Q: list[list[float]], K: list[list[float]]) -> list[list[float]]:
    rows = []
    for i, query in enumerate(Q):
        dots = [sum(q * k for q, k in zip(query, key, strict=True)) for key in K[: i + 1]]
        scores = [dot / math.sqrt(len(query)) for dot in dots]
        peak = max(scores)
        exps = [math.exp(score - peak) for score in scores]
        rows.append([e / sum(exps) for e in exps] + [0.0] * (len(K) - i - 1))
    return rows


def grade(function: Callable[..., Matrix]) -> Verdict:
    def weights(Q: Matrix, K: Matrix, diagonal: int | None = 0, divisor: float = 0) -> Matrix:
        no_mask = [[0.0] * len(K) for _ in Q]
        return attention_weights(Q, K, no_mask, diagonal, 1 / (divisor or math.sqrt(len(K[0]))))

    def zeroed_afterwards(Q: Matrix, K: Matrix) -> Matrix:
        rows = enumerate(weights(Q, K, diagonal=None))
        return [[w * (j <= i) for j, w in enumerate(row)] for i, row in rows]

    examples = [
        ([[1.0]], [[2.0]]),
        ([[1.0], [2.0]], [[1.0], [0.0]]),
        ([[1.0, 0.0], [1.0, 2.0]], [[0.0, 1.0], [1.0, -1.0]]),
        ([[0.0, 2.0], [1.0, 0.0], [3.0, 0.0]], [[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]]),
        ([[1.0, 0.0, 2.0, 1.0], [0.5, 1.0, -1.0, 2.0]], [[1.0] * 4, [2.0, 0.0, 1.0, -1.0]]),
    ]
    mistakes = [
        (lambda Q, K: weights(Q, K, diagonal=None), "Hide the keys that come after the query."),
        (lambda Q, K: weights(Q, K, diagonal=-1), "Query i may see key i: hide only later keys."),
        (lambda Q, K: weights(Q, K, divisor=1), "Divide each score by √dₖ before softmax."),
        (lambda Q, K: weights(Q, K, divisor=len(K[0])), "Divide by the square root of dₖ."),
        (
            lambda Q, K: weights(Q, K, divisor=math.sqrt(len(K))),
            "dₖ is the length of one key, len(K[0]), and not the number of keys.",
        ),
        (lambda Q, K: weights(K, Q), "Row i compares query i with each key, not the other way."),
        (
            zeroed_afterwards,
            "Hide the later keys before softmax, so that each row still adds up to 1.",
        ),
    ]
    return check_function(
        function, my_causal_weights, examples, name="causal_weights", mistakes=mistakes
    )
