"""How numbers are spelled: 1,234.5 or 1.234,5; −7, (7) or 7-; $3, 3 kg or ３.

Cells are sorted by shape, which is the text with every digit from 1 up turned into a 9. A million
cells have only a few shapes, so each shape can be examined at leisure.
"""

import re
from functools import lru_cache
from typing import NamedTuple

_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN = _FULL_WIDTH | str.maketrans("−–▲△\u00a0\u202f\u2009\u3000’￥", "----    '¥")
_NINES = str.maketrans("12345678", "99999999")

_MISSING = {
    *("", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "-", "--", "—", "?", "."),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", r"\n", "欠損"),
}
_CURRENCY = r"[A-Z]{0,2}[$€£¥₩₹₽]|USD|EUR|GBP|JPY|CHF|円|\\"  # Shift_JIS spells ¥ as a backslash
_NUMBER = re.compile(
    rf"""(?P<before>[-+(]?\ ?(?P<currency>{_CURRENCY})?\ ?[-(]?)
    (?P<digits>[.,]?[09](?:[09.,'\ ]*[09])?\.?)(?P<exponent>[eE][-+]?[09]+)?
    (?P<after>\ ?(?P<unit>(?:[^\W\d_]|[%‰°℃℉㎀-㏟$€£¥₩₹₽/]){{1,10}}\.?)?[-)]?)""",
    re.VERBOSE,
)
_DIGITS = {
    ".": re.compile(r"([09]*|9[09]{0,2}([,' ][09]{3})+|9[09]?(,[09]{2})+,[09]{3})(\.[09]*)?"),
    ",": re.compile(r"([09]*|9[09]{0,2}([.' ][09]{3})+)(,[09]*)?"),
}
_LONGEST = 400


class Spelling(NamedTuple):
    """What a shape says. ``marks`` has the decimal marks with which it is a number, if any."""

    missing: bool = False
    marks: str = ""
    punctuated: bool = False  # it has a point or a comma
    negative: bool = False
    unit: str = ""
    trimmings: str = ""  # the characters around the digits, unless they are just a leading sign
    width: int = 0  # the count of digits, if it has nothing else
    padded: bool = False  # it is such as 007
    zero: bool = False


def plain(text: str) -> str:
    """The text with ASCII digits, signs and spaces."""
    return text if text.isascii() else text.translate(_PLAIN)


def shapes_of(cells: list[str]) -> list[str]:
    """Each cell's shape. Only a leading zero tells anything, so most others become nines too."""
    joined = plain("\0".join(cells)).translate(_NINES)
    return joined.replace("900", "999").replace("90", "99").split("\0")


def is_number(cell: str) -> bool:
    """Whether one cell is a number, with either decimal mark."""
    return bool(spelling_of(shapes_of([cell.strip()])[0]).marks)


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or one of the usual ways to write that there is no number."""
    return cell.lower() in _MISSING


def is_currency(unit: str) -> bool:
    """Whether a unit is money's, which people leave out freely."""
    return bool(re.fullmatch(_CURRENCY, unit))


@lru_cache(maxsize=2**14)
def spelling_of(shape: str) -> Spelling:
    """Examine one shape."""
    if is_missing(shape):
        return Spelling(missing=True)
    found = _NUMBER.fullmatch(shape) if len(shape) <= _LONGEST else None
    if found is None or (found["currency"] and found["unit"]):
        return Spelling()
    digits, trimmings = found["digits"], found["before"] + found["after"]
    signs = "".join(sign for sign in trimmings if sign in "+-()")
    if signs not in ("", "+", "-", "()"):
        return Spelling()
    return Spelling(
        marks="".join(mark for mark, form in _DIGITS.items() if form.fullmatch(digits)),
        punctuated="." in digits or "," in digits,
        negative=signs in ("-", "()"),
        unit=found["currency"] or found["unit"] or "",
        trimmings="" if trimmings == found["before"] == signs else trimmings,
        width=len(shape) if shape.isdecimal() else 0,
        padded=shape.isdecimal() and len(shape) > 1 and shape[0] == "0",
        zero="9" not in digits,
    )
