"""Numbers that remember what was done to them.

A definition cannot tell them from floats. So running one on them gives the answer and, with it,
the tree of every operation that led there.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any

lazy from pyneuro.teach.explanation.jobs import Share
lazy from pyneuro.teach.explanation.values import Entry
lazy from pyneuro.teach.explanation.worksheet import Call, Worksheet

ARITHMETIC = (
    *("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"),
    *("and", "or", "xor", "lshift", "rshift"),
)
COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
ON_ONE_NUMBER = ("neg", "pos", "abs", "invert")


class Number:
    """A value, with the operation and the operands that made it. A given number has neither."""

    __slots__ = (
        "call",
        "function",
        "line",
        "name",
        "operands",
        "operation",
        "serial",
        "sheet",
        "source",
        "value",
    )

    def __init__(
        self,
        sheet: Worksheet,
        value: Any,
        operation: str = "",
        operands: tuple[Any, ...] = (),
        function: Callable[..., Any] | None = None,
    ) -> None:
        self.sheet = sheet
        self.value = value
        self.operation = operation
        self.operands = operands  # Numbers, and the definition's plain constants
        self.function = function
        self.serial = -1  # the order in which results were worked out
        self.call: Call | None = None
        self.line = 0
        self.name: tuple[str, tuple[int, ...]] | None = None  # a variable, and an index into it
        self.source: Entry | Share | None = None  # where a given number comes from

    def __hash__(self) -> int:
        return hash(self.value)

    def __bool__(self) -> bool:
        return bool(self.sheet.consult(self))

    def __index__(self) -> int:
        return operator.index(self.sheet.consult(self))

    def __int__(self) -> int:
        return int(self.sheet.consult(self))

    def __float__(self) -> float:
        return float(self.sheet.consult(self))

    def __repr__(self) -> str:
        return repr(self.value)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec)


class Unneeded:
    """Stands in for an entry that cannot affect the answer. Arithmetic on it is not done."""

    def __bool__(self) -> bool:
        return False

    def __index__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return "·"


UNNEEDED = Unneeded()


def plain(number: Any) -> Any:
    """The value of a recording number, or a constant as it is."""
    return number.value if type(number) is Number else number


def ancestry(result: Number) -> list[Number]:
    """Every number that was worked out on the way to a result, in the order of working."""
    found = {number.serial: number for number in _unvisited(result) if number.operation}
    return [found[serial] for serial in sorted(found)]


def _unvisited(result: Number) -> Iterator[Number]:
    waiting, seen = [result], {id(result)}
    while waiting:  # a long sum is too deep a tree for recursion
        number = waiting.pop()
        yield number
        for operand in number.operands:
            if type(operand) is Number and id(operand) not in seen:
                seen.add(id(operand))
                waiting.append(operand)


def _define_arithmetic(name: str) -> None:
    function = getattr(operator, f"__{name}__")

    def method(*operands: Number) -> Any:
        return operands[0].sheet.calculate(name, function, operands)

    def reflected(self: Number, other: Any) -> Any:
        return self.sheet.calculate(name, function, (other, self))

    setattr(Number, f"__{name}__", method)
    setattr(Unneeded, f"__{name}__", lambda self, other=None: self)
    if name in ARITHMETIC:
        setattr(Number, f"__r{name}__", reflected)
        setattr(Unneeded, f"__r{name}__", lambda self, other: self)


def _define_comparison(name: str) -> None:
    function = getattr(operator, name)

    def method(self: Number, other: Any) -> Any:
        consult = self.sheet.consult
        return function(consult(self), consult(other) if type(other) is Number else other)

    setattr(Number, f"__{name}__", method)
    setattr(Unneeded, f"__{name}__", lambda self, other: False)


for _name in ARITHMETIC + ON_ONE_NUMBER:
    _define_arithmetic(_name)
for _name in COMPARISONS:
    _define_comparison(_name)
