"""The answer to the exercise in ``transformer``."""

import math


def my_layer_norm(
    x: list[float], weight: list[float], bias: list[float], eps: float
) -> list[float]:
    mean = sum(x) / len(x)
    variance = sum((x_i - mean) ** 2 for x_i in x) / len(x)
    spread = math.sqrt(variance + eps)
    return [weight[i] * (x[i] - mean) / spread + bias[i] for i in range(len(x))]
