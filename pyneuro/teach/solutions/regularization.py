"""The answer to the exercise in ``regularization``."""

import math
from collections.abc import Callable

from pyneuro.teach.exercises import Verdict, check_function


def my_soft_threshold(w: float, amount: float) -> float:
    if w > amount:
        return w - amount
    if w < -amount:
        return w + amount
    return 0.0


def grade(function: Callable[..., float]) -> Verdict:
    examples = [(w, amount) for amount in (1.0, 0.25) for w in (3.0, -3.0, 0.5, -0.5, 1.0, 0.0)]
    overshoots = "A weight that is smaller than the amount should stop at 0, and not cross it."
    mistakes = [
        (lambda w, amount: w - math.copysign(amount, w), overshoots),
        (lambda w, amount: w - amount * ((w > 0) - (w < 0)), overshoots),
        (lambda w, amount: max(w - amount, 0), "A negative weight should move up towards 0."),
        (lambda w, amount: max(abs(w) - amount, 0), "A negative weight should keep its sign."),
    ]
    return check_function(
        function, my_soft_threshold, examples, name="soft threshold", mistakes=mistakes
    )
