"""The answer to the exercise in ``decoding``."""

from collections.abc import Callable

from pyneuro.teach.exercises import Verdict, check_function


def my_top_p(probs: list[float], p: float) -> list[float]:
    kept = [0.0] * len(probs)
    total = 0.0
    for i in sorted(range(len(probs)), key=lambda i: -probs[i]):
        kept[i] = probs[i]
        total += probs[i]
        if total >= p:
            break
    return [share / total for share in kept]


def grade(function: Callable[..., list[float]]) -> Verdict:
    def not_rescaled(probs: list[float], p: float) -> list[float]:
        return [old if new else 0 for old, new in zip(probs, my_top_p(probs, p), strict=True)]

    def stops_short(probs: list[float], p: float) -> list[float]:
        kept = [x if sum(y for y in probs if y >= x) <= p else 0 for x in probs]
        return [share / sum(kept) for share in kept]

    examples = [
        ([0.75, 0.25], 0.9),
        ([0.75, 0.25], 0.5),
        ([0.25, 0.75], 0.5),
        ([0.75, 0.25], 0.75),
        ([0.40, 0.35, 0.25], 0.7),
        ([0.1, 0.6, 0.3], 0.8),
        ([0.125, 0.5, 0.0625, 0.3125], 1.0),
        ([0.05, 0.3, 0.15, 0.4, 0.1], 0.8),
    ]
    one_more = "Keep the token that takes the total past p, too."
    mistakes = [
        (not_rescaled, "Divide what you keep by its sum, so that it adds up to 1 again."),
        (stops_short, one_more),
        (lambda probs, p: stops_short(probs, max(p, *probs)), one_more),  # spares the likeliest
        (
            lambda probs, p: sorted(my_top_p(probs, p), reverse=True),
            "Put each probability back in the place that it came from.",
        ),
        (
            lambda probs, p: my_top_p(probs, p + 1e-9),
            "A total of exactly p has reached p: compare with >= and stop there.",
        ),
    ]
    return check_function(function, my_top_p, examples, name="top_p", mistakes=mistakes)
