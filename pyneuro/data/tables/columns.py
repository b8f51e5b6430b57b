"""Reading a table's columns as numbers, dates or categories."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyneuro import limits
from pyneuro.backends import Array
from pyneuro.data.tables.categories import Categories, read_categories
from pyneuro.data.tables.dates import date_formats, is_date_format, read_dates
from pyneuro.data.tables.numerals import NumberFormat, Survey, read_numbers
from pyneuro.data.tables.spelling import is_currency
from pyneuro.data.tables.table import Table, factorize, quote

FIX = "correct or empty the cell, or delete its row"

_DECIMAL_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_SAMPLE = 1000


@dataclass(frozen=True)
class Hints:
    """What the user says about a table, where its cells cannot."""

    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    missing: Sequence[str] = ()
    decimal: str | None = None
    date_format: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, *_DECIMAL_MARKS):
            raise ValueError(f"--decimal is {self.decimal!r}; give point or comma")
        limits.MISSING_WORDS.check(len(self.missing), "--missing", "give fewer")
        if self.date_format is not None and not is_date_format(self.date_format):
            raise ValueError(f"--date-format is {self.date_format!r}; give one such as %d/%m/%Y")


type Format = NumberFormat | str
"""How a column's numbers are written or, if it is a string, its dates."""


@dataclass(frozen=True)
class Numbers:
    """Float64 values, with NaN where one is missing. A date counts days."""

    name: str
    values: Array
    format: Format


type Column = Numbers | Categories


class ColumnReader:
    """Reads the columns of one table, which may borrow a decimal mark from one another."""

    def __init__(self, table: Table, hints: Hints | None = None) -> None:
        self.table, self.hints = table, hints or Hints()
        self.ignored = set(map(table.find, self.hints.ignore))
        self.categorical = set(map(table.find, self.hints.categorical))
        self.numeric = set(map(table.find, self.hints.numeric))
        if both := self.categorical & self.numeric:
            name = quote(table.names[min(both)])
            raise ValueError(f"{name} is both --categorical and --numeric; give only one")
        self._surveys: dict[int, Survey] = {}

    def categories(self, index: int) -> Categories:
        """A column as categories, among which the empty cell is one."""
        return read_categories(self.table.names[index], *factorize(self.cells(index).tolist()))

    def numbers(self, index: int, remedy: str = FIX) -> Numbers:
        """A column as numbers, in the format that its file shows."""
        format = self.format(index)
        values = read_numbers(self.table, index, self.survey(index), format, remedy)
        return Numbers(self.table.names[index], values, format)

    def dates(self, index: int, remedy: str = FIX) -> Numbers | None:
        """A column as dates, if most of its cells are."""
        if formats := date_formats(self.sample(index), self.hints.date_format):
            days, format = read_dates(self.table, index, self.cells(index), formats, remedy)
            return Numbers(self.table.names[index], days, format)
        return None

    def as_trained(self, formats: Mapping[int, Format]) -> dict[int, Numbers]:
        """Columns in the formats of the training file, unless this file plainly has others."""
        foreign = any(
            self.survey(index).shown_decimal() not in (None, format.decimal)
            for index, format in formats.items()
            if isinstance(format, NumberFormat)
        )
        columns = {}
        for index, format in formats.items():
            if isinstance(format, str):
                known = self.hints.date_format or format
                choices = date_formats(self.sample(index), known) or [known]
                values, _ = read_dates(self.table, index, self.cells(index), choices, FIX)
            else:
                decimal = format.decimal
                if foreign or self.hints.decimal or not decimal:
                    decimal = self._decimal(index)
                now = NumberFormat(decimal, _unit(self.survey(index).usual_unit(), format.unit))
                values = read_numbers(self.table, index, self.survey(index), now, FIX)
            columns[index] = Numbers(self.table.names[index], values, format)
        return columns

    def cells(self, index: int, step: int = 1) -> Array:
        """A column's cells, with those emptied that the user says are missing."""
        cells = np.strings.strip(self.table.cells[::step, index])
        for word in self.hints.missing:
            if whole := re.fullmatch(r"(-?\d+)([.,]0*)?", word):  # -999 may be saved as -999.0
                word, bare = whole[1], np.strings.rstrip(cells, "0")
                cells[(bare == f"{word}.") | (bare == f"{word},")] = ""
            cells[cells == word] = ""
        return cells

    def survey(self, index: int) -> Survey:
        """How a column's cells are spelled."""
        if index not in self._surveys:
            self._surveys[index] = Survey(self.cells(index))
        return self._surveys[index]

    def format(self, index: int) -> NumberFormat:
        """The format that most of a column's numbers have."""
        return NumberFormat(self._decimal(index), self.survey(index).usual_unit())

    def sample(self, index: int) -> list[str]:
        """Some cells that are not missing, from all down a column."""
        cells, survey = self._glance(index)
        texts: list[str] = cells[survey.where(lambda each: not each.missing)][:_SAMPLE].tolist()
        return texts

    def has_numbers(self, index: int) -> bool:
        """Whether any cell of the sample is a number."""
        return any(each.marks for each in self._glance(index)[1].spellings)

    def _glance(self, index: int) -> tuple[Array, Survey]:
        """A long column of free text has too many shapes to examine, so look at a part first."""
        if len(self.table) > 2 * _SAMPLE:
            cells = self.cells(index, step=len(self.table) // _SAMPLE | 1)
            survey = Survey(cells)
            if not all(each.missing for each in survey.spellings):
                return cells, survey
        return self.cells(index), self.survey(index)

    def _decimal(self, index: int) -> str | None:
        """A column's decimal mark: as told, as shown, as its file's, or else None."""
        if self.hints.decimal:
            return _DECIMAL_MARKS[self.hints.decimal]
        survey = self.survey(index)
        if mark := survey.shown_decimal() or self._decimal_of_file:
            return mark
        if self.table.separator != ",":
            return None
        # Only cells such as 1.234 are left. Where commas part the cells, a point is a decimal
        # one, and "1,234" beside 987 is a thousand.
        commas = (np.strings.find(self.cells(index), ",") >= 0).any()
        small = survey.where(lambda each: each.marks and not each.punctuated).any()
        return "." if small or not commas else None

    @cached_property
    def _decimal_of_file(self) -> str | None:
        if self.table.separator is None:
            return None  # a sheet's true numbers say nothing about those that were typed as text
        marks = set()
        for index in set(range(len(self.table.names))) - self.ignored - self.categorical:
            if self.has_numbers(index):
                survey = self.survey(index)
                if all(each.marks or each.missing for each in survey.spellings):
                    marks.add(survey.shown_decimal())
        marks.discard(None)
        return marks.pop() if len(marks) == 1 else None


def _unit(found: str, trained: str) -> str:
    """The unit to hold new cells to. A bare 12 is 12 kg, but it may be 12% or 1,200%."""
    understood = trained != "%" if not found else is_currency(found) and not trained
    return found if understood else trained
