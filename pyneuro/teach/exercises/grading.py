"""``check_kernel`` and ``check_function``: find the smallest input on which a function is wrong."""

import inspect
from collections.abc import Iterable
from dataclasses import replace

from pyneuro.teach.exercises.advice import general_advice
from pyneuro.teach.exercises.attempts import (
    Arguments,
    Attempt,
    Function,
    Marker,
    accepts,
    check_callable,
    parameter_names,
)
from pyneuro.teach.exercises.cases import cases, roundest, square_cases
from pyneuro.teach.exercises.catalogue import Exercise, find_exercise
from pyneuro.teach.exercises.inputs import HUGE, MASKED
from pyneuro.teach.exercises.mistakes import MISTAKES, Mistake
from pyneuro.teach.exercises.symptoms import recognise
from pyneuro.teach.exercises.values import TOLERANCE, Fault, agree, count, numbers_in, plain
from pyneuro.teach.exercises.verdict import Verdict, line_of, problem_of

_SHIFT = (
    "It is right on ordinary scores, but not on large ones: exp overflows above about 709, and is "
    "0 far below zero. Subtract the largest score, max(scores), from every score before taking "
    "exp. That changes no probability."
)
_NO_LOG_OF_P = (
    " And do not take the log of a probability, which may have rounded to 0: "
    "log(p) is (score − max) − log(total)."
)
_RULED_OUT = (
    "A score of -inf rules its choice out: exp gives 0 for it, and the other choices share the "
    "whole probability. Subtracting max(scores) before exp handles this too."
)


def check_kernel(name: str, function: Function) -> Verdict:
    """Grade your own version of a definition in ``pyneuro/backends/python/``.

    It takes the same arguments as the definition, which are plain numbers and lists. The verdict
    is true if it passed, and ``print(verdict)`` shows the smallest input on which it did not.
    """
    exercise = find_exercise("check_kernel", name)
    check_callable("check_kernel", function)
    marker = Marker(function, exercise.definition, TOLERANCE)
    tried = 0
    for case in cases(exercise):
        tried += 1
        attempt = marker.attempt(case.arguments())
        if attempt.fault is None:
            continue
        if (verdict := _not_started(name, marker, attempt)) is not None:
            return verdict
        failure = roundest(case, attempt, marker)
        if case.scores is HUGE:
            takes_logs = name in ("log_softmax", "cross_entropy")
            hint: str | None = _SHIFT + (_NO_LOG_OF_P if takes_logs else "")
        else:
            hint = _RULED_OUT if case.scores is MASKED else _recognise(exercise, marker, failure)
        formula = " ".join((inspect.getdoc(exercise.definition) or "").split())
        return _failed(name, marker, tried, failure, hint, f"Compare with the formula. {formula}")
    return Verdict(name, True, tried)


def check_function(
    function: Function,
    reference: Function,
    examples: Iterable[Arguments],
    *,
    name: str | None = None,
    hint: str = "",
    mistakes: Iterable[tuple[Function, str]] = (),
    tolerance: float = TOLERANCE,
) -> Verdict:
    """Grade any function against a reference, on examples that are tuples of arguments.

    ``mistakes`` pairs wrong functions with the advice for a student whose function acts like one.
    ``hint`` is added for every wrong answer. Numbers may differ by ``tolerance``, which
    is relative for those above 1.
    """
    check_callable("check_function", function)
    check_callable("check_function", reference)
    examples = list(examples)
    if not examples or not all(isinstance(example, tuple) for example in examples):
        raise TypeError(
            "check_function: examples must be one or more tuples of arguments, such as "
            "[(1, 2), (3, 4)]; with one argument, keep the comma: [(1,), (3,)]"
        )
    if name is None:
        name = getattr(function, "__name__", "<lambda>").replace("<lambda>", "function")
    marker = Marker(function, reference, tolerance)
    ascending = sorted(examples, key=lambda example: len(numbers_in(plain(example))))
    attempts = [marker.attempt(example) for example in ascending]
    failure = next((attempt for attempt in attempts if attempt.fault is not None), None)
    if failure is None:
        return Verdict(name, True, len(attempts))
    if (verdict := _not_started(name, marker, failure)) is not None:
        return verdict
    advice = recognise(marker, attempts, [Mistake(*mistake) for mistake in mistakes])
    verdict = _failed(name, marker, len(attempts), failure, advice, "")
    return replace(verdict, hint=f"{verdict.hint} {hint}".strip())


def _recognise(exercise: Exercise, marker: Marker, failure: Attempt) -> str | None:
    evidence = [marker.attempt(arguments) for arguments in square_cases(exercise, 3, 12)]
    known = MISTAKES.get(exercise.name, ())
    return recognise(marker, evidence, known) or recognise(marker, [failure, *evidence], known)


def _not_started(name: str, marker: Marker, failure: Attempt) -> Verdict | None:
    """The verdict, if there is one, on a function that no input could get an answer from."""
    names = parameter_names(marker.reference, len(failure.arguments))[: len(failure.arguments)]
    heading = f"def {getattr(marker.function, '__name__', name)}({', '.join(names)}):"
    heading = heading.replace("<lambda>", name)
    if not accepts(marker.function, failure.arguments):
        problem = f"must take {count(len(names), 'argument')}."
        return Verdict(name, False, 1, problem, hint=f"Its first line should be `{heading}`")
    if failure.fault == Fault.UNWRITTEN:
        hint = f"Fill in the body of `{heading}` and return the result."
        return Verdict(name, False, 1, "has not been written.", hint=hint)
    return None


def _failed(
    name: str, marker: Marker, tried: int, failure: Attempt, advice: str | None, otherwise: str
) -> Verdict:
    names = parameter_names(marker.reference, len(failure.arguments))
    if failure.fault in (Fault.NONE, Fault.CHANGED_INPUT):
        advice = None  # these come before whatever else is wrong
    elif failure.answered and not agree(failure.actual, marker.attempt(failure.arguments).actual):
        advice = (
            "It gives another answer each time for the same input. Create totals and lists inside "
            "the function, and not outside it or as the default value of an argument."
        )
    return Verdict(
        name,
        False,
        tried,
        problem_of(failure, names),
        dict(zip(names, failure.arguments, strict=False)),
        failure.expected,
        failure.actual,
        failure.error,
        line_of(failure.error, marker.function),
        advice or general_advice(failure) or otherwise,
    )
