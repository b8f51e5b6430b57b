"""One run of the definitions on recording numbers: each operation, and the call and line it is on.

A result learns its line, and later the name of its variable, from the frame of the definition.
"""

import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

from pyneuro.backends.python.recurrent import split
from pyneuro.teach.explanation.definitions import is_plumbing
from pyneuro.teach.explanation.numbers import UNNEEDED, Number

_NEUTRAL = {"add": 0, "mul": 1}


class Call:
    """One call of a function of the definitions."""

    def __init__(self, code: CodeType, args: tuple[Any, ...], parent: Call | None, start: int):
        self.code = code
        self.args = args
        self.parent = parent
        self.called_from = 0 if parent is None else parent.follow()  # the line, in the parent
        self.start = start  # the serial number of the first result that it could have made
        self.is_plumbing = is_plumbing(code)
        self.is_inner: bool = parent is not None and (parent.is_inner or not parent.is_plumbing)
        """Whether another definition called it."""
        self.frame: FrameType | None = None
        self.line = 0
        self.result: Any = None
        self.variables: dict[tuple[str, int], Any] = {}
        """Everything that each variable has held, by the name and the object's id."""

    def stack(self) -> list[Call]:
        """The calls that led here, from the outermost to this one."""
        return [self] if self.parent is None else [*self.parent.stack(), self]

    def follow(self) -> int:
        """The line that the call is on now. On each new one, its variables are noted."""
        frame = self.frame
        if frame is None:
            frame = sys._getframe(1)
            while frame.f_code is not self.code and frame.f_back is not None:
                frame = frame.f_back
            self.frame = frame
        line = frame.f_lineno
        if line != self.line:
            self.line = line
            self.note_variables()
        return line

    def note_variables(self) -> None:
        if self.frame is not None and not self.is_plumbing:
            for name, held in self.frame.f_locals.items():
                self.variables[name, id(held)] = held


class Worksheet:
    """Does the arithmetic of recording numbers, and keeps the record."""

    def __init__(self, watch: Callable[[Number], None] | None = None) -> None:
        self.calls: list[Call] = []
        self.count = 0
        self.consulted: dict[int, Number] = {}
        """The numbers that were compared or used as positions, and so steered the run."""
        self._current: Call | None = None
        self._watch = watch

    def calculate(self, name: str, function: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
        """``apply``, less the constants that change nothing, such as the 0 of an empty sum."""
        neutral = _NEUTRAL.get(name)
        if neutral is not None:
            a, b = operands
            constant, other = (b, a) if type(a) is Number else (a, b)
            if type(constant) in (int, float) and constant == neutral:
                return other
        return self.apply(name, function, operands)

    def apply(self, name: str, function: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
        """Work out a function of single numbers, and record it as one operation."""
        values = []
        for operand in operands:
            if operand is UNNEEDED:
                return UNNEEDED
            values.append(operand.value if type(operand) is Number else operand)
        return self.record(Number(self, function(*values), name, operands, function))

    def record(self, number: Number) -> Number:
        """Note where and when a result was made."""
        number.serial = self.count
        self.count += 1
        if self._current is not None:
            number.call, number.line = self._current, self._current.follow()
        if self._watch is not None:
            self._watch(number)
        return number

    def consult(self, number: Number) -> Any:
        """The value of a number that a decision depends on."""
        self.consulted[id(number)] = number
        if self._current is not None and self._current.frame is None:
            self._current.follow()
        return number.value

    def call(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: Any) -> Any:
        """Call a function of the definitions."""
        parent = self._current
        call = self._current = Call(function.__code__, args, parent, self.count)
        self.calls.append(call)
        try:
            call.result = function(*args, **kwargs)
            call.note_variables()
            if _hides_a_choice(call):
                operands = operands_in(args)
                value = call.result.value if type(call.result) is Number else call.result
                call.result = self.record(Number(self, value, call.code.co_name, operands))
        finally:
            self._current = parent
        return call.result

    def name_the_numbers(self) -> None:
        """Give each result the name of the first variable that held it."""
        # "o[3]" says more than "gates[27]", so these name even the numbers that were given.
        gates = {
            id(gate) for call in self.calls if call.code is split.__code__ for gate in call.result
        }
        for call in reversed(self.calls):  # a function's own name for a result is the closest
            if not call.variables:
                continue
            # What a function returns is for its caller to name, unless it returns several things.
            handed_back = () if isinstance(call.result, tuple) else numbers_in(call.result)
            skipped = {id(thing) for thing in (*call.args, *handed_back)}
            for (variable, key), held in call.variables.items():
                for index, number in () if key in skipped else _indexed(held):
                    if (number.serial >= call.start or key in gates) and id(number) not in skipped:
                        number.name = number.name or (variable, index)
        for call in self.calls:
            if not (call.is_inner or call.is_plumbing):
                _name_arguments(call)


def _hides_a_choice(call: Call) -> bool:
    """Whether a call gave one number without calculating it, as ``relu`` does.

    The call itself then becomes the operation: relu(−2) = 0.
    """
    result, parent = call.result, call.parent
    if call.is_plumbing or call.frame is None or parent is None:
        return False
    if type(result) is Number:
        return result.serial < call.start and parent.is_plumbing
    return type(result) in (int, float)


def _name_arguments(call: Call) -> None:
    """Name what the plumbing worked out, and the settings, after the parameters that take them."""
    for parameter, argument in zip(call.code.co_varnames, call.args, strict=False):
        fields = argument._asdict() if hasattr(argument, "_asdict") else {}
        for name, setting in fields.items():
            if type(setting) is Number:
                setting.name = name, ()
        if type(argument) is list and len(argument) == 1:
            (argument,) = argument
        if type(argument) is Number and argument.operation:
            argument.name = argument.name or (parameter, ())


def operands_in(args: tuple[Any, ...]) -> tuple[Any, ...]:
    """The numbers among a call's arguments, with those of lists in line."""
    return tuple(
        number
        for argument in args
        for number in ([argument] if isinstance(argument, int | float) else numbers_in(argument))
    )


def numbers_in(held: Any) -> Iterator[Number]:
    """The recording numbers in something that may be a list, or a list of lists."""
    return (number for _, number in _indexed(held))


def _indexed(held: Any, index: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Number]]:
    """Likewise, each with its index. An axis that the slice has cut to one entry gets none."""
    if type(held) is Number:
        yield index, held
    elif isinstance(held, list | tuple):
        for i, item in enumerate(held):
            if item is not UNNEEDED:
                yield from _indexed(item, index if len(held) == 1 else (*index, i))
