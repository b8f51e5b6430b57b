"""Taking a recorded number apart: into its terms, and into the lines of a hand calculation."""

import math
import operator
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

from pyneuro.teach.explanation import notation
from pyneuro.teach.explanation.notation import expression, has_name, numeral
from pyneuro.teach.explanation.numbers import Number, ancestry, plain
from pyneuro.teach.explanation.pages import Row

_FEW = 4  # a variable with more entries than this shows only the one that matters most
_WIDTH = 88


def is_sum(number: Any) -> bool:
    return type(number) is Number and number.operation in ("add", "sub")


def terms_of(number: Number) -> list[Number]:
    """A sum's terms, or else the named numbers that it is made from. The largest come first.

    A quotient's divisor comes last, whatever its size: it only normalises, as a mean's count does.
    """
    found = _summands(number) if is_sum(number) else _ingredients(number.operands)
    is_quotient = number.operation in ("truediv", "divide")
    dividend = set(map(id, _ingredients(number.operands[:1]))) if is_quotient else set()
    # A number that was chosen, as by max, is the whole story.
    is_chosen = not is_sum(number) and not is_quotient and number.operation != "mul"

    def weight(term: Number) -> tuple[bool, bool, float]:
        is_nan = term.value != term.value
        leads = id(term) in dividend or (is_chosen and term.value == number.value)
        return is_nan, leads, 0 if is_nan else abs(term.value)

    return sorted(found, key=weight, reverse=True)


def _summands(number: Number) -> list[Number]:
    """Every term, each with its sign, however the sum was bracketed."""
    sheet, found = number.sheet, []
    waiting: list[tuple[Any, bool]] = [(number, False)]
    while waiting:
        item, is_negated = waiting.pop()
        if is_sum(item):
            left, right = item.operands
            waiting += [(right, is_negated != (item.operation == "sub")), (left, is_negated)]
        elif type(item) is not Number:
            found += [Number(sheet, -item if is_negated else item)] if item != 0 else []
        elif is_negated:
            found.append(Number(sheet, -item.value, "neg", (item,), operator.neg))
        else:
            found.append(item)
    return found


def _ingredients(operands: tuple[Any, ...]) -> list[Number]:
    found: dict[int, Number] = {}
    waiting, seen = list(reversed(operands)), set()
    while waiting:
        item = waiting.pop()
        if has_name(item):
            found[id(item)] = item
        elif type(item) is Number and id(item) not in seen:
            seen.add(id(item))
            waiting += reversed(item.operands)
    return list(found.values())


def featured(result: Number) -> dict[str, Number]:
    """One entry of each variable: the nearest to the result, or the one in its largest term."""
    found: dict[str, Number] = {}
    waiting = deque([result])
    while waiting:
        number = waiting.popleft()
        largest = terms_of(number)[:1] if is_sum(number) else []
        nearest = [
            n
            for term in largest
            for n in ([term] if has_name(term) else _ingredients(term.operands))
        ]
        for item in nearest + _ingredients(number.operands):
            if item.operation and item.name is not None and item.name[0] not in found:
                found[item.name[0]] = item
                waiting.append(item)
    # A calculation is easier to follow if it stays with one position throughout.
    focus = next((n.name[1] for n in found.values() if n.name and n.name[1]), None)
    return found | {n.name[0]: n for n in ancestry(result) if n.name and n.name[1] == focus}


def hand_calculation(result: Number, name: str) -> list[list[Row]]:
    """An equation for each of the definition's variables on the way, and one for the result."""
    named = [(n, n.name[0]) for n in ancestry(result) if n.name and n is not result]
    sizes = Counter(variable for _, variable in named)
    examples = featured(result)
    equations = []
    for number, variable in named:
        if sizes[variable] <= _FEW or examples.setdefault(variable, number) is number:
            note = f"   (one of {sizes[variable]})" if sizes[variable] > _FEW else ""
            equations.append(equation(number, notation.full_name(number), note))
    return [*equations, equation(result, name)]


def equation(number: Number, name: str, note: str = "") -> list[Row]:
    """name = formula = the same with numbers = value, on two rows if it is long."""

    def symbol(item: Number) -> str:
        text = notation.short_name(item)
        return f"old {text}" if text == name else text

    def fitting(write: Callable[[Number], str], most: int) -> str:
        text = expression(number, write, most)
        return text if len(name + text) <= _WIDTH - 12 or most == 3 else fitting(write, most - 1)

    sides = list(dict.fromkeys([fitting(symbol, 4), fitting(numeral, 6), numeral(number)]))
    if len(sides) == 1 or len(name) + len(" = ".join(sides) + note) <= _WIDTH:
        return [(name, "= " + " = ".join(sides) + note)]
    lines = [*_wrapped(sides[0], name), *_wrapped(" = ".join(sides[1:]) + note, name)]
    return [("" if i else name, line) for i, line in enumerate(lines)]


def _wrapped(side: str, name: str) -> list[str]:
    """One side of an equation, broken before a plus sign if it is very long."""
    first, *others = side.split(" + ")
    lines = [f"= {first}"]
    for term in others:
        if len(name + lines[-1] + term) > _WIDTH + 8:
            lines.append("   ")
        lines[-1] += f" + {term}"
    return lines


def rounding_error(result: Number, precision: float) -> float:
    """How far the result could move if every number on the way were off by this fraction."""
    errors: dict[int, float] = {}

    def error_of(item: Any) -> float:
        return errors.get(id(item), precision * abs(plain(item)))

    for number in ancestry(result):
        error, values = precision * abs(number.value), list(map(plain, number.operands))
        if number.function is None or len(values) > 2:
            error += max(filter(math.isfinite, map(error_of, number.operands)), default=0)
        elif isinstance(number.value, float):
            for i, operand in enumerate(number.operands):
                if type(operand) is Number and isinstance(operand.value, float):
                    nudged = [*values[:i], values[i] + error_of(operand), *values[i + 1 :]]
                    moved = abs(number.function(*nudged) - number.value)
                    error += moved if math.isfinite(moved) else 0
        errors[id(number)] = error if math.isfinite(error) else 0
    return error_of(result)
