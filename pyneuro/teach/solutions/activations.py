"""The answer to the exercise in ``activations``."""

import math


def my_gelu(z: float) -> float:
    gate = (1 + math.erf(z / math.sqrt(2))) / 2
    return z * gate
