"""Warning of a very long run before its first step, which may itself take minutes."""

import time

from pyneuro.autograd.factories import ones
from pyneuro.backends import get_backend
from pyneuro.training.progress import duration, note

LONG_SECONDS = 600


def warn_if_long(operations: float) -> None:
    """Say how long this many additions and multiplications will take, if that is very long."""
    if (seconds := _seconds_for(operations)) > LONG_SECONDS:
        note(
            f"This run will take at least {duration(seconds)} on the {get_backend()} backend. "
            "A smaller model, a shorter text or fewer steps would be quicker, and "
            "`pyneuro info` lists the backends."
        )


def _seconds_for(operations: float) -> float:
    """Time ever larger matrix products: a fast backend shows its speed only on large ones."""
    for n in (16, 32, 64, 128, 256, 512):
        elapsed = min(_time_product(n) for _ in range(3))  # one hiccup must not raise the alarm
        seconds = operations * elapsed / (2 * n**3)
        if seconds <= LONG_SECONDS or elapsed > 0.02:
            break
    return seconds


def _time_product(n: int) -> float:
    matrix = ones(n, n)
    started = time.perf_counter()
    (matrix @ matrix)[0, 0].item()
    return time.perf_counter() - started
