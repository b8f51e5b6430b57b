"""Results as plain numbers and lists: how they are compared, described and shown."""

import math
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from numbers import Real
from typing import Any, NamedTuple

TOLERANCE = 1e-5
"""Wide enough for float32 arithmetic, and narrow enough to tell GELU from its approximation."""


class Fault(Enum):
    """The ways in which an answer can be wrong."""

    UNWRITTEN = auto()
    EXCEPTION = auto()
    CHANGED_INPUT = auto()
    NONE = auto()
    SHAPE = auto()
    NAN = auto()
    VALUE = auto()


class Difference(NamedTuple):
    """The first place at which two results disagree."""

    fault: Fault
    path: tuple[Any, ...]
    expected: Any
    actual: Any


def plain(value: Any) -> Any:
    """A copy in Python's own types, whether it was made of arrays, tensors or generators."""
    if value is None or type(value) in (float, int, bool) or isinstance(value, str | bytes):
        return value
    if hasattr(value, "tolist") and not isinstance(value, type):
        return value.tolist()
    if isinstance(value, Real):
        return float(value)
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(plain, value))  # a named tuple has _make
    if isinstance(value, Sequence | Iterator):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return value


def is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def is_list(value: Any) -> bool:
    """A tuple is as good as a list."""
    return isinstance(value, list | tuple)


def is_matrix(value: Any) -> bool:
    return isinstance(value, list) and len(shape(value) or ()) == 2


def numbers_in(value: Any) -> list[float]:
    """Every number in nested lists, row after row."""
    if is_list(value):
        return [number for item in value for number in numbers_in(item)]
    return [value] if is_number(value) else []


def shape(value: Any) -> tuple[int, ...] | None:
    """The size of each axis, or None if this is not a block of numbers."""
    if not is_list(value):
        return () if is_number(value) else None
    inner = {shape(item) for item in value} or {()}
    first = inner.pop()
    return None if inner or first is None else (len(value), *first)


def differences(
    expected: Any, actual: Any, tolerance: float, path: tuple[Any, ...] = ()
) -> Iterator[Difference]:
    """Every place at which ``actual`` is not what was expected."""
    if is_list(expected) and is_list(actual) and len(expected) == len(actual):
        for i, pair in enumerate(zip(expected, actual, strict=True)):
            yield from differences(*pair, tolerance, (*path, i))
    elif (
        isinstance(expected, dict) and isinstance(actual, dict) and expected.keys() == actual.keys()
    ):
        for key in expected:
            yield from differences(expected[key], actual[key], tolerance, (*path, key))
    elif is_number(expected) and is_number(actual):
        if not _close(expected, actual, tolerance):
            yield Difference(Fault.NAN if actual != actual else Fault.VALUE, path, expected, actual)
    elif is_list(expected) or type(expected) is not type(actual):
        yield Difference(Fault.SHAPE, path, expected, actual)
    elif expected != actual:
        yield Difference(Fault.VALUE, path, expected, actual)


def _close(expected: float, actual: float, tolerance: float) -> bool:
    if isinstance(expected, int):  # a count or a position has no rounding to forgive
        tolerance = 0 if isinstance(actual, int) else tolerance
    if expected != expected:
        return actual != actual
    try:
        return math.isclose(expected, actual, rel_tol=tolerance, abs_tol=tolerance)
    except OverflowError:  # an integer too large for a float
        return expected == actual


def agree(expected: Any, actual: Any, tolerance: float = TOLERANCE) -> bool:
    return next(differences(expected, actual, tolerance), None) is None


def describe(value: Any) -> str:
    """What sort of thing a value is, such as "2 rows of 3 numbers"."""
    if isinstance(value, tuple):
        return f"{count(len(value), 'result')} ({'; '.join(map(describe, value))})"
    match shape(value):
        case ():
            return "one number"
        case (length,):
            return f"a list of {count(length, 'number')}"
        case (rows, columns):
            return f"{count(rows, 'row')} of {count(columns, 'number')}"
    if isinstance(value, list):
        kinds = dict.fromkeys(map(describe, value))
        return f"a list of {count(len(value), 'item')} ({'; '.join(kinds)})"
    return "None" if value is None else f"a value of type {type(value).__name__}"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def show(value: Any) -> str:
    """A value as a student would type it, with no more digits than matter."""
    if isinstance(value, float):
        return f"{value + 0.0:.7g}"  # adding 0 turns −0 into 0
    if hasattr(value, "_fields"):
        fields = zip(value._fields, map(show, value), strict=True)
        return f"{type(value).__name__}({', '.join(f'{name}={text}' for name, text in fields)})"
    if is_list(value):
        items = ", ".join(map(show, value))
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {show(item)}" for key, item in value.items()) + "}"
    return name_of(value) if callable(value) else repr(value)


def name_of(function: Any) -> str:
    """What to call a function in a message."""
    name = getattr(function, "__name__", "<lambda>")
    return "your function" if name == "<lambda>" else name
