"""How many bits of its factors a float32 matrix product must use."""

from pyneuro.backends import Backend
from pyneuro.backends.observer import prevent_replay


def set_float32_matmul_precision(precision: str) -> None:
    """Let a GPU round the factors of large float32 matrix products, to use its tensor cores.

    "highest", the default, keeps all 24 significant bits. "high" keeps 11 (TF32), and "medium" 8
    (bfloat16), or 11 (float16) on a GPU without bfloat16. Sums are always in float32.
    """
    if precision not in ("highest", "high", "medium"):
        raise ValueError(
            "set_float32_matmul_precision: expected 'highest', 'high' or 'medium', "
            f"got {precision!r}"
        )
    prevent_replay("the step sets the matmul precision; set it before the call")
    Backend.matmul_precision = precision


def get_float32_matmul_precision() -> str:
    """What ``set_float32_matmul_precision`` last set."""
    return Backend.matmul_precision
