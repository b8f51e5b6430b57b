"""The answer to the exercise in ``losses``."""

import math


def my_cross_entropy(logits: list[float], label: list[float]) -> float:
    peak = max(logits)
    log_total = math.log(sum(math.exp(z - peak) for z in logits))
    log_probs = [z - peak - log_total for z in logits]
    return -sum(y * log_p for y, log_p in zip(label, log_probs, strict=True))
