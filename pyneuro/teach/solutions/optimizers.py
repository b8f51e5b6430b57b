"""The answer to the exercise in ``optimizers``."""

import math
from collections.abc import Callable

from pyneuro.teach.exercises import Verdict, check_function


def my_adam(w: float, g: float, m: float, v: float, t: int, rate: float) -> tuple[float, ...]:
    m = 0.9 * m + 0.1 * g
    v = 0.999 * v + 0.001 * g**2
    m_hat = m / (1 - 0.9**t)
    v_hat = v / (1 - 0.999**t)
    return w - rate * m_hat / (math.sqrt(v_hat) + 1e-8), m, v


def grade(function: Callable[..., tuple[float, ...]]) -> Verdict:
    def keeps_corrected(
        w: float, g: float, m: float, v: float, t: int, rate: float
    ) -> tuple[float, ...]:
        w, m, v = my_adam(w, g, m, v, t, rate)
        return w, m / (1 - 0.9**t), v / (1 - 0.999**t)

    examples = [
        (1.0, 2.0, 0.0, 0.0, 1, 0.1),
        (1.0, -50.0, 0.0, 0.0, 1, 0.5),
        (0.9, 1.0, 0.2, 0.004, 2, 0.1),
        (-2.0, -3.0, 1.5, 4.0, 10, 0.5),
        (1.0, 0.0, 0.0, 0.0, 1, 0.1),  # without ε, this is 0 / 0
    ]
    mistakes = [
        (
            lambda w, g, m, v, t, rate: my_adam(w, g, m, v, 10**6, rate),
            "The bias correction is missing. Divide m by 1 - 0.9**t, and v by 1 - 0.999**t.",
        ),
        (
            lambda w, g, m, v, t, rate: my_adam(w, g, m, v, 1, rate),
            "That is right for the first step only. Raise 0.9 and 0.999 to the power t.",
        ),
        (
            lambda w, g, m, v, t, rate: my_adam(w, g, m, v, t, -rate),
            "That goes uphill. Subtract the step from w.",
        ),
        (keeps_corrected, "Use the corrected averages for the step, but return the plain ones."),
    ]
    return check_function(function, my_adam, examples, name="Adam step", mistakes=mistakes)
