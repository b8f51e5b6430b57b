"""The answer to the exercise in ``dance``."""

from collections.abc import Callable

from pyneuro.teach.exercises import Verdict, check_function


def my_allowed(query: int, key: int, T: int) -> bool:
    query_stream, query_step = divmod(query, T)
    key_stream, key_step = divmod(key, T)
    return key_step <= query_step and key_stream <= query_stream


def grade(function: Callable[..., bool]) -> Verdict:
    examples = [(q, k, T) for T in (1, 2, 4) for q in range(3 * T) for k in range(3 * T)]
    mistakes = [
        (
            lambda q, k, T: k <= q,
            "That is the plain causal mask: it shows a code the later steps of earlier streams.",
        ),
        (lambda q, k, T: k % T <= q % T, "That is the full form. Hide the later streams too."),
        (lambda q, k, T: k // T <= q // T, "Compare the steps too: a token's step is token % T."),
        (
            lambda q, k, T: k % T < q % T and k // T <= q // T,
            "A token may look at its own step as well.",
        ),
    ]
    return check_function(function, my_allowed, examples, name="allowed", mistakes=mistakes)
