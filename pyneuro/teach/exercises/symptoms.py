"""Recognising what is wrong with a function from its answers, so as to say what to do.

A small input can fit many explanations by luck. So an explanation has to fit a whole set of
attempts, the evidence, and at least one of those has to be a wrong answer.
"""

import itertools
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from pyneuro.backends.python.matmul import transpose
from pyneuro.teach.exercises.attempts import Arguments, Attempt, Function, Marker, parameter_names
from pyneuro.teach.exercises.mistakes import Mistake
from pyneuro.teach.exercises.values import Fault, agree, is_matrix, numbers_in, plain, show


def recognise(marker: Marker, evidence: Sequence[Attempt], known: Sequence[Mistake]) -> str | None:
    """The advice for the first mistake that explains the evidence, if there is one."""
    wrong = [attempt for attempt in evidence if attempt.fault is not None]
    if not wrong:
        return None
    answered = [attempt for attempt in evidence if attempt.answered]
    if not any(attempt.answered for attempt in wrong):  # errors alone all look alike
        return _first_that_fits(marker, evidence, known) if answered else None
    suspects = itertools.chain(known, _general_mistakes(marker.reference, wrong[0]))
    advice = _first_that_fits(marker, answered, suspects)
    if advice is None and all(attempt.fault in (None, Fault.VALUE) for attempt in answered):
        return _constant_factor(marker, answered) or _ignored_argument(marker, answered)
    return advice


def _first_that_fits(
    marker: Marker, evidence: Sequence[Attempt], suspects: Iterable[Mistake]
) -> str | None:
    for function, advice in suspects:
        if all(marker.imitates(function, attempt) for attempt in evidence):
            return advice
    return None


def _general_mistakes(reference: Function, example: Attempt) -> Iterator[Mistake]:
    """The mistakes that any function can have, such as two things swapped or a loop cut short."""
    names = parameter_names(reference, len(example.arguments))
    several = isinstance(example.expected, tuple)
    results = example.expected if several else (example.expected,)

    def with_arguments(change: Function) -> Function:
        return lambda *arguments: reference(*change(arguments))

    def with_results(change: Function) -> Function:
        if several:
            return lambda *arguments: change(plain(reference(*arguments)))
        return lambda *arguments: change((plain(reference(*arguments)),))[0]

    for i, result in enumerate(results):
        if is_matrix(result):
            which = f"Result number {i + 1}" if several else "Your result"
            yield Mistake(
                with_results(partial(_transposed, i)),
                f"{which} is transposed: the numbers are right, but its rows should be its "
                "columns. Swap the two indices, so that what you put at [i][j] goes to [j][i].",
            )
    for i, argument in enumerate(example.arguments):
        if is_matrix(argument):
            yield Mistake(
                with_arguments(partial(_transposed, i)),
                f"You are using {names[i]} transposed, with its rows and columns mixed up. Swap "
                f"the two indices of {names[i]}[i][j], or add or remove a transpose({names[i]}).",
            )
    for i, j in itertools.combinations(range(len(example.arguments)), 2):
        yield Mistake(
            with_arguments(partial(_swapped, i, j)),
            f"You have {names[i]} and {names[j]} the wrong way round. The arguments come in this "
            f"order: {', '.join(names)}.",
        )
    for i, j in itertools.combinations(range(len(results)), 2):
        yield Mistake(
            with_results(partial(_swapped, i, j)),
            f"Your results are right, but in the wrong order: swap number {i + 1} and {j + 1}.",
        )
    for lists in (len(names), 1):  # a loop goes through all the lists together, or the first alone
        yield Mistake(
            with_arguments(partial(_cut, lists, slice(1))),
            "Only the first turn of your loop counts. Is `return` indented so that it is inside "
            "the loop? Move it left, to come after the loop has finished.",
        )
        yield Mistake(
            with_arguments(partial(_cut, lists, slice(-1, None))),
            "Only the last turn of your loop counts. Accumulate: start the total or the list "
            "before the loop, and add to it with `total += …`. Plain `total = …` replaces it.",
        )
    for digits in range(1, 5):
        yield Mistake(
            with_results(partial(_rounded, digits)),
            "Your result is right, but rounded. Return every digit, and round only to print.",
        )


def _cut(lists: int, kept: slice, items: Arguments) -> Arguments:
    return tuple(x[kept] if i < lists and isinstance(x, list) else x for i, x in enumerate(items))


def _rounded(digits: int, item: Any) -> Any:
    if isinstance(item, list | tuple):
        return type(item)(_rounded(digits, x) for x in item)
    return round(item, digits)


def _transposed(i: int, items: Arguments) -> Arguments:
    return _replaced(items, i, transpose(items[i]))


def _swapped(i: int, j: int, items: Arguments) -> Arguments:
    return _replaced(_replaced(items, i, items[j]), j, items[i])


def _replaced(items: Arguments, i: int, item: Any) -> Arguments:
    return *items[:i], item, *items[i + 1 :]


def _constant_factor(marker: Marker, evidence: Sequence[Attempt]) -> str | None:
    expected = numbers_in([attempt.expected for attempt in evidence])
    actual = numbers_in([attempt.actual for attempt in evidence])
    if len({abs(number) for number in expected} - {0}) < 2:  # any one number is a multiple
        return None
    if any(abs(number) > sys.float_info.max for number in actual):
        return None
    right, yours = max(zip(expected, actual, strict=True), key=lambda pair: abs(pair[0]))
    factor = yours / right
    if factor == 0 or not agree([factor * x for x in expected], actual, marker.tolerance):
        return None
    if math.isclose(factor, -1, rel_tol=marker.tolerance):
        return (
            "Every sign is the wrong way round. Look for a lost minus, or a reversed subtraction."
        )
    return f"Every number is {show(factor)} times what it should be. Look for a stray factor."


def _ignored_argument(marker: Marker, evidence: Sequence[Attempt]) -> str | None:
    """Find an argument that changes the right answer, but never the student's."""
    example = evidence[0].arguments
    names = parameter_names(marker.reference, len(example))
    parts = [(i, None) for i in range(len(example))]
    fields = [(i, field) for i, x in enumerate(example) for field in getattr(x, "_fields", ())]
    ignored = []
    for i, field in [*parts, *fields]:
        matters = False
        for first, second in itertools.pairwise(evidence):
            other = second.arguments[i]
            if field is not None:
                other = first.arguments[i]._replace(**{field: getattr(other, field)})
            try:
                changed = marker.attempt(_replaced(first.arguments, i, other))
            except Exception:  # the two inputs do not fit together, even for the reference
                continue
            if not changed.answered or not agree(first.actual, changed.actual, 0):
                break
            matters |= not agree(first.expected, changed.expected, marker.tolerance)
        else:
            if matters:
                ignored.append(names[i] if field is None else f"{names[i]}.{field}")
    if not ignored:
        return None
    advice = f"Your result does not depend on {' or '.join(ignored)}, but it should."
    if len(ignored) == 1 and ignored[0].startswith("grad") and "backward" in str(marker.reference):
        advice += f" By the chain rule, the slope is multiplied by {ignored[0]}."
    return advice
