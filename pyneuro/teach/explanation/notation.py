"""Numbers, arrays and arithmetic, written as on paper."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyneuro.backends import Array
from pyneuro.teach.explanation.labels import subscript
from pyneuro.teach.explanation.numbers import UNNEEDED, Number, plain
from pyneuro.teach.explanation.trail import best_name
from pyneuro.teach.explanation.values import Entry

LOOK_UP = "look up"
"""The operation of a result that is its first operand, unchanged."""

_SUM, _PRODUCT, _POWER, _ATOM = 1, 2, 3, 4  # how tightly each binds
_INFIX = {
    "lt": ("<", 0),
    "le": ("≤", 0),
    "gt": (">", 0),
    "ge": ("≥", 0),
    "eq": ("==", 0),
    "ne": ("≠", 0),
    "and": ("&", 0),
    "or": ("|", 0),
    "xor": ("xor", 0),
    "lshift": ("<<", 0),
    "rshift": (">>", 0),
    "add": ("+", _SUM),
    "sub": ("−", _SUM),
    "mul": ("×", _PRODUCT),
    "truediv": ("/", _PRODUCT),
    "divide": ("/", _PRODUCT),
    "floordiv": ("//", _PRODUCT),
    "mod": ("mod", _PRODUCT),
    "pow": ("^", _POWER),
    "power": ("^", _POWER),
}
_FUNCTIONS = {"log": "ln", "sqrt": "√"}
_SMALL_ARRAY = 12


def numeral(x: Any, digits: int = 3) -> str:
    """Three decimals, or as many more as it takes to show three digits."""
    x = plain(x)
    if isinstance(x, int) and (abs(x) < 10**12 or digits > 3):
        text = str(x)
    elif not math.isfinite(x):
        text = "NaN" if math.isnan(x) else "∞" if x > 0 else "-∞"
    elif x == 0:
        text = "0"
    elif 0.1 <= abs(x) < 1e6:
        text = f"{x:.{digits}f}".rstrip("0").rstrip(".")
    else:
        text = f"{x:.{digits}g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")
    return text.replace("-", "−")


def shortened[T](items: Sequence[T], most: int) -> list[T | None]:
    """The first few and the last, with None for the gap."""
    return list(items) if len(items) <= most else [*items[: most - 2], None, items[-1]]


def some_of(names: Sequence[str], most: int = 4) -> str:
    """Such as "a, b, …, z"."""
    return ", ".join(name or "…" for name in shortened(names, most))


def listed(held: Any, most: int = 8, most_rows: int = 4) -> str:
    """A number, or nested lists of numbers, with the middle of long ones left out."""
    if hasattr(held, "_asdict"):
        return ", ".join(f"{name}={listed(item)}" for name, item in held._asdict().items())
    if isinstance(held, list | tuple):
        if held and isinstance(held[0], list | tuple) and len(held) > 1:
            most = most_rows
        items = (
            "…" if item is None else listed(item, most, most_rows) for item in shortened(held, most)
        )
        return f"[{', '.join(items)}]"
    if isinstance(held, Number | int | float):
        return numeral(held)
    return repr(held) if held is None or held is UNNEEDED else getattr(held, "__name__", "…")


def shape_text(shape: tuple[int, ...]) -> str:
    """Such as "12×64×128"."""
    return "×".join(map(str, shape)) or "1"


def array_text(array: Array) -> str:
    """A small array in full, and a large one as its shape and range."""
    if array.size == 0:
        return f"no numbers ({shape_text(array.shape)})"
    if array.size <= _SMALL_ARRAY:
        return listed(
            array.tolist() if array.size > 1 else array.item(), _SMALL_ARRAY, _SMALL_ARRAY
        )
    missing = np.isnan(array)
    known = array[~missing] if missing.any() else array
    text = f"{shape_text(array.shape)} numbers"
    if known.size:
        low, high = numeral(known.min().item()), numeral(known.max().item())
        text += f", all {low}" if low == high else f" from {low} to {high}"
    return text + (f", {missing.sum()} of them NaN" if missing.any() else "")


# An expression is written out as far as the numbers that have names.


def has_name(number: Any) -> bool:
    return type(number) is Number and (number.name is not None or not number.operation)


def full_name(number: Number) -> str:
    """Such as "exps[1]" or "model.head.weight[3, 5]"."""
    if number.name is not None:
        return subscript(*number.name)
    source = number.source
    name = best_name(source) if isinstance(source, Entry) else source and source.name
    return name or numeral(number)


def short_name(number: Number) -> str:
    """Likewise, without the path of a parameter's layer."""
    name = full_name(number)
    return name if number.source is None or name == numeral(number) else without_path(name)


def without_path(name: str) -> str:
    """Such as "weight.grad[3]" for "model.head.weight.grad[3]"."""
    parts = name.split(".")
    return name if name.startswith("‖") else ".".join(parts[-1 - parts[-1].startswith("grad") :])


def array_title(number: Number) -> str:
    """The name of the whole array that a number is from."""
    return number.source.value.title if isinstance(number.source, Entry) else full_name(number)


def expression(number: Number, write: Callable[[Number], str], most: int = 6) -> str:
    """The arithmetic that made a number. ``write`` gives the named ones: as names, or as values."""
    return _written(number, write, most, is_top=True)[0]


def _written(
    number: Any, write: Callable[[Number], str], most: int, is_top: bool = False
) -> tuple[str, int]:
    """The text, and how tightly it holds together."""
    if type(number) is not Number:
        return numeral(number), _ATOM
    if not number.operation or (has_name(number) and not is_top):
        return write(number), _ATOM

    def operand(item: Any, tightness: int, is_first: bool = False) -> str:
        text, binds = _written(item, write, most)
        return f"({text})" if binds < tightness or (text[0] == "−" and not is_first) else text

    operation, operands = number.operation, number.operands
    if operation == LOOK_UP:
        return _written(operands[0], write, most)
    if _is_negation(number):
        return f"−{operand(operands[-1], _PRODUCT)}", _PRODUCT
    if operation not in _INFIX or len(operands) != 2:
        items = ("…" if x is None else operand(x, 0, True) for x in shortened(operands, most))
        return f"{_FUNCTIONS.get(operation, operation)}({', '.join(items)})", _ATOM
    symbol, binds = _INFIX[operation]
    if binds == _POWER:
        return f"{operand(operands[0], _ATOM)}^{operand(operands[1], _ATOM)}", binds

    links: list[tuple[str, Any]] = []  # a + b + c is ((a + b) + c), and may be thousands deep
    while not links or _continues(number, binds):
        links.append((_INFIX[number.operation][0], number.operands[1]))
        number = number.operands[0]
    text = operand(number, binds or _SUM, is_first=True)
    for link in shortened(links[::-1], most - 1):
        text += f" {symbol} …" if link is None else f" {link[0]} {operand(link[1], binds + 1)}"
    return text, binds


def _continues(number: Any, binds: int) -> bool:
    if type(number) is not Number or has_name(number) or binds == 0:
        return False
    return _INFIX.get(number.operation, ("", -1))[1] == binds and not _is_negation(number)


def _is_negation(number: Number) -> bool:
    """Whether it is −x, which a definition may also write as 0.0 − x."""
    if number.operation == "sub":
        return type(number.operands[0]) is float and number.operands[0] == 0
    return number.operation == "neg"
