"""Private copies of the definitions that report to a worksheet.

A twin has the very code of its original. Only the names around it mean something else: ``exp`` or
``max`` records one operation, and calling another definition is noted. The originals are never
touched, so nothing else slows down, and whatever they are changed to is what gets explained.
"""

import builtins
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from pyneuro.backends import Array, splitmix
from pyneuro.backends.python import lists, scalar
from pyneuro.teach.exercises.rebinding import names_used
from pyneuro.teach.explanation.numbers import Number, plain
from pyneuro.teach.explanation.worksheet import Worksheet


class Entries(np.ndarray[Any, np.dtype[Any]]):
    """An array of recording numbers, which claims the dtype of the values that they stand for."""

    claimed: np.dtype[Any]

    def __array_finalize__(self, source: Any) -> None:
        self.claimed = getattr(source, "claimed", np.dtype(object))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.claimed


class Twins:
    """Makes the twins for one worksheet.

    ``replacements`` are a student's versions of some definitions, and get twins like the rest.
    ``shortcuts`` give the answers of definitions that need not be run.
    """

    def __init__(
        self, sheet: Worksheet, replacements: Mapping[Any, Any], shortcuts: Mapping[Any, Any]
    ) -> None:
        self._sheet = sheet
        self._replacements = replacements
        self._made = {id(old): new for old, new in {**_FOR_ENTRIES, **shortcuts}.items()}

    def of(self, thing: Any) -> Any:
        """What a twin sees in place of a function, a table of functions or a module."""
        if isinstance(thing, dict):
            return {key: self.of(item) for key, item in thing.items()}
        if isinstance(thing, ModuleType):
            is_ours = thing.__name__.startswith(scalar.__package__ or "")
            return _Module(thing, self) if is_ours or thing in (math, operator) else thing
        if not callable(thing) or isinstance(thing, type):
            return thing
        if id(thing) not in self._made:
            self._made[id(thing)] = thing  # a replacement may call what it replaces
            function = self._replacements.get(thing, thing)
            twin = self._made[id(thing)] = self._of_function(function)
            if twin is not function:  # a variable that holds it is shown by this name
                twin.__name__ = getattr(function, "__name__", "…")
        return self._made[id(thing)]

    def _of_function(self, function: Callable[..., Any]) -> Callable[..., Any]:
        sheet, module = self._sheet, getattr(function, "__module__", None)
        if function is splitmix.random_bits:
            return lambda key, i: _random_bits(sheet, key, i)
        if function in (max, min):
            return partial(_best, sheet, function)
        if module == "_operator":
            return lambda *operands: sheet.apply(function.__name__.rstrip("_"), function, operands)
        if module in (scalar.__name__, "math") or function in (pow, round, abs):
            return partial(_one_operation, sheet, function)
        if isinstance(function, FunctionType):
            copy = self._copy(function)
            return lambda *args, **kwargs: sheet.call(copy, args, kwargs)
        return function

    def _copy(self, function: FunctionType) -> FunctionType:
        known = vars(builtins) | function.__globals__
        used = {
            name: self.of(known[name]) for name in names_used(function.__code__) if name in known
        }
        cells = tuple(CellType(self.of(cell.cell_contents)) for cell in function.__closure__ or ())
        copy = FunctionType(function.__code__, used, None, function.__defaults__, cells)
        copy.__kwdefaults__ = function.__kwdefaults__
        return copy


class _Module:
    def __init__(self, module: ModuleType, twins: Twins) -> None:
        self._module, self._twins = module, twins

    def __getattr__(self, name: str) -> Any:
        return self._twins.of(getattr(self._module, name))


def _one_operation(sheet: Worksheet, function: Callable[..., Any], *operands: Any) -> Any:
    if any(isinstance(operand, list | Iterator) for operand in operands):  # such as math.fsum
        items = tuple(operands[0])
        return sheet.apply(function.__name__, lambda *values: function(values), items)
    if function.__name__.startswith("is"):  # a question, not a calculation
        return function(*(sheet.consult(x) if type(x) is Number else 0.0 for x in operands))
    if all(isinstance(operand, int | float) for operand in operands):
        return function(*operands)
    return sheet.apply(function.__name__, function, operands)


def _best(sheet: Worksheet, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    items = tuple(args[0]) if len(args) == 1 else args
    if kwargs or not any(type(item) is Number for item in items):
        return function(items, **kwargs)
    return sheet.apply(function.__name__, lambda *values: function(values), items)


def _random_bits(sheet: Worksheet, key: Any, i: int) -> Number:
    bits = Number(sheet, splitmix.random_bits(plain(key), i))
    bits.name = "bits", ()
    return bits


# The functions of lists.py that would turn a recording number back into a plain one.


def _store(out: Array, values: Any) -> None:
    out[...] = np.array(values, object).reshape(out.shape)


def _is_float(x: Any) -> bool:
    return x.dtype.kind == "f" if isinstance(x, Entries) else lists.is_float(x)


def _broadcast(x: Any, shape: tuple[int, ...], number: type[float] | None = None) -> list[Any]:
    if number is None or not isinstance(x, Entries):
        return lists.broadcast(x, shape, number)
    for entry in x.flat:
        entry.value = number(entry.value)
    return lists.broadcast(x, shape)


_FOR_ENTRIES: dict[Any, Callable[..., Any]] = {
    lists.store: _store,
    lists.is_float: _is_float,
    lists.broadcast: _broadcast,
}
