"""One call of a student's function, judged against the reference."""

import copy
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyneuro.teach.exercises.values import Difference, Fault, agree, differences, plain

type Function = Callable[..., Any]
type Arguments = tuple[Any, ...]


@dataclass
class Attempt:
    """What happened. ``fault`` is None if the answer was right."""

    arguments: Arguments
    expected: Any
    actual: Any = None
    fault: Fault | None = None
    error: Exception | None = None
    difference: Difference | None = None
    """Where the result is wrong, or where an argument was changed."""

    @property
    def answered(self) -> bool:
        """Whether there is a result to look at, right or wrong."""
        return self.error is None and self.actual is not None


@dataclass(frozen=True)
class Marker:
    """Tries a function beside its reference. Each gets its own copy of the arguments."""

    function: Function
    reference: Function
    tolerance: float

    def attempt(self, arguments: Arguments) -> Attempt:
        attempt = Attempt(arguments, plain(self.reference(*copy.deepcopy(arguments))))
        given = copy.deepcopy(arguments)
        before = plain(given)
        try:
            with np.errstate(all="ignore"):  # the verdict says more than NumPy's warning would
                attempt.actual = plain(self.function(*given))
        except Exception as error:
            unwritten = isinstance(error, NotImplementedError)
            attempt.fault, attempt.error = Fault.UNWRITTEN if unwritten else Fault.EXCEPTION, error
            return attempt

        if attempt.actual is ...:
            attempt.fault = Fault.UNWRITTEN
        elif attempt.actual is None and attempt.expected is not None:
            attempt.fault = Fault.NONE
        elif change := next(differences(before, plain(given), 0), None):
            attempt.fault, attempt.difference = Fault.CHANGED_INPUT, change
        elif found := list(differences(attempt.expected, attempt.actual, self.tolerance)):
            attempt.difference = min(found, key=lambda difference: difference.fault.value)
            attempt.fault = attempt.difference.fault
        return attempt

    def imitates(self, suspect: Function, attempt: Attempt) -> bool:
        """Whether another function does just what the student's did."""
        try:
            result = plain(suspect(*copy.deepcopy(attempt.arguments)))
        except Exception as error:
            return type(error) is type(attempt.error)
        return attempt.error is None and agree(result, attempt.actual, self.tolerance)


def parameter_names(function: Function, number: int = 0) -> list[str]:
    """The names of a function's positional arguments, made up where it has too few to tell."""
    signature = _signature(function)
    parameters = signature.parameters.values() if signature else ()
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return names + [f"argument {i + 1}" for i in range(len(names), number)]


def accepts(function: Function, arguments: Sequence[Any]) -> bool:
    """Whether a call could start. With no signature to read, only trying it will tell."""
    signature = _signature(function)
    try:
        if signature is not None:
            signature.bind(*arguments)
    except TypeError:
        return False
    return True


def _signature(function: Function) -> inspect.Signature | None:
    try:
        return inspect.signature(function, follow_wrapped=False)
    except TypeError, ValueError:  # a compiled function may have none
        return None


def check_callable(caller: str, function: object) -> None:
    if not callable(function):
        raise TypeError(
            f"{caller}: expected a function, but got a value of type {type(function).__name__}; "
            "pass the function's name without brackets, as in my_softmax and not my_softmax(x)"
        )
