"""Reading a column of numbers, all at once."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress

import numpy as np

from pyneuro.backends import Array
from pyneuro.data.tables.spelling import Spelling, is_currency, plain, shapes_of, spelling_of
from pyneuro.data.tables.table import Table, factorize, quote

LARGEST = 1e100  # so that sums of squares stay finite


@dataclass(frozen=True)
class NumberFormat:
    """A column's decimal mark, if its file showed one, and the unit that its cells carry."""

    decimal: str | None = None
    unit: str = ""

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"a decimal mark cannot be {quote(self.decimal)}")


class Survey:
    """Some cells, sorted by how they are spelled."""

    def __init__(self, cells: Array) -> None:
        self._codes, shapes = factorize(shapes_of(cells.tolist()))
        self.spellings = list(map(spelling_of, shapes))
        self._counts: list[int] = np.bincount(self._codes).tolist()

    def where(self, test: Callable[[Spelling], object]) -> Array:
        """A mask of the cells whose spelling passes the test."""
        return np.array([bool(test(each)) for each in self.spellings])[self._codes]

    def tally(self, aspect: Callable[[Spelling], str]) -> Counter[str]:
        """How many of the numbers have each value of an aspect."""
        counts: Counter[str] = Counter()
        for spelling, count in zip(self.spellings, self._counts, strict=True):
            if spelling.marks:
                counts[aspect(spelling)] += count
        return counts

    def shown_decimal(self) -> str | None:
        """The decimal mark of most cells that leave no doubt, as 1.5 does and 1.500 does not."""
        marks = self.tally(lambda each: each.marks)
        return max(".,", key=marks.__getitem__) if marks["."] or marks[","] else None

    def usual_unit(self) -> str:
        """The commonest unit. A currency sign is often typed on only a few cells."""
        units = self.tally(lambda each: each.unit).most_common()
        return next((unit for unit, _ in units if is_currency(unit)), units[0][0] if units else "")

    def misfits(self, format: NumberFormat) -> Array:
        """A mask of the cells that are neither missing nor numbers in this format."""

        def fits(each: Spelling) -> bool:
            bare = not each.unit and (each.zero or is_currency(format.unit))
            return (format.decimal or ".") in each.marks and (each.unit == format.unit or bare)

        return self.where(lambda each: not each.missing and not fits(each))


def read_numbers(
    table: Table, index: int, survey: Survey, format: NumberFormat, remedy: str
) -> Array:
    """A column as float64, with NaN where it is missing. Any other cell is an error."""
    if (odd := survey.misfits(format)).any():
        unit = f"in {quote(format.unit)}" if format.unit else "without a unit"
        mark = "comma" if format.decimal == "," else "point"
        problem = f"is not like the column's other numbers ({unit}, with a decimal {mark})"
        raise table.mistake(index, odd, f"{problem}; {remedy}")
    if format.decimal is None and (unclear := survey.where(lambda each: each.punctuated)).any():
        raise table.mistake(
            index,
            unclear,
            "could have a decimal mark or a thousands separator; "
            "give --decimal point or --decimal comma",
        )

    present = survey.where(lambda each: each.marks)
    values = np.full(len(table), np.nan)
    if present.any():
        text = plain("\0".join(compress(table.column(index).tolist(), present.tolist())))
        trimmings = {char for each in survey.spellings for char in each.trimmings}
        if trimmings:
            # NumPy's own strip goes wrong when it is given characters beyond ASCII, such as € or ².
            ends, starts = "".join(trimmings), "".join(trimmings - {"."})
            text = "\0".join([cell.rstrip(ends).lstrip(starts) for cell in text.split("\0")])
        for separator in " '" + ("." if format.decimal == "," else ","):
            text = text.replace(separator, "")
        values[present] = np.abs(np.array(text.replace(",", ".").split("\0"), np.float64))
        values[survey.where(lambda each: each.negative)] *= -1
    if (huge := np.abs(values) > LARGEST).any():
        raise table.mistake(index, huge, f"is over the limit of {LARGEST:g}; {remedy}")
    return values
