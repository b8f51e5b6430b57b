"""Deciding what a column holds: numbers, dates, categories, or nothing to learn from."""

import re
from typing import NamedTuple

import numpy as np

from pyneuro.backends import Array
from pyneuro.data.tables.categories import read_categories
from pyneuro.data.tables.columns import FIX, Column, ColumnReader, Numbers
from pyneuro.data.tables.table import factorize

REMEDY = f"{FIX}; or give --missing, --categorical or --ignore"

_CODE_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|zip|zipcode|postcode|code))|.*[a-z](Id|ID)|.*(番号|コード|[^A-Za-z]ID)"
)
_COUNTER_NAME = re.compile(r"(?i)index|idx|row ?(names?|number)?|(.* )?(no\.?|nr\.?|#|№)|連番|項番")
_NO_NAME = re.compile(r"(Unnamed: [\d.]+)?")  # pandas's name for an index that it has read back
_LONG_COUNT = 30  # a shorter 1, 2, 3, … is as likely to be hours or years
_FEW = 12  # so few distinct values may be categories, even if most of them are numbers


class Unused(NamedTuple):
    """Why a model is better off without a column."""

    reason: str


def read_column(reader: ColumnReader, index: int) -> Column | Unused:
    """A column as what it appears to hold. A cell that does not fit that is an error."""
    name = reader.table.names[index]
    if index in reader.ignored:
        return Unused("as asked")
    if _NO_NAME.fullmatch(name):
        return Unused("for want of a name")
    reader.table.find(name)  # refuses two columns of one name, which no later file could match
    if index in reader.categorical:
        return reader.categories(index)
    if index in reader.numeric:
        return reader.numbers(index, REMEDY)

    numbers = holds_numbers(reader, index)
    if not numbers and not reader.sample(index):
        return Unused("as empty")
    if (not numbers or reader.hints.date_format) and (dates := reader.dates(index, REMEDY)):
        return dates
    if numbers and not _holds_codes(reader, index):
        return reader.numbers(index, REMEDY)

    codes, spellings = factorize(reader.cells(index).tolist())
    if len(spellings) == len(codes) or len(spellings) > max(len(codes) / 2, 2 * _FEW):
        return Unused("as identifiers or free text, since few rows share a value")
    return read_categories(name, codes, spellings)


def gives_away_order(
    reader: ColumnReader, index: int, column: Column | Unused, classes: Array
) -> bool:
    """Whether a column, of any name, only numbers the rows of a file that is sorted by class."""
    lone = len(reader.table.names) == 2
    if not isinstance(column, Numbers) or index in reader.numeric or lone:
        return False
    if len(classes) < _LONG_COUNT or not (np.diff(column.values) == 1).all():
        return False
    known = classes[~np.isnan(classes)]
    return bool(np.count_nonzero(np.diff(known)) < len(np.unique(known)))


def holds_numbers(reader: ColumnReader, index: int) -> bool:
    """Whether a column was meant to be numbers, even if some of its cells are not."""
    if not reader.has_numbers(index):
        return False
    survey = reader.survey(index)
    odd = survey.misfits(reader.format(index))
    if not odd.any():
        return True
    cells, numbers = reader.cells(index), survey.where(lambda each: each.marks)
    distinct_numbers = len(set(cells[numbers].tolist()))
    distinct_words = len(set(cells[odd & ~numbers].tolist()))
    if distinct_words > distinct_numbers or len(survey.tally(lambda each: each.unit)) > 4:
        return False
    if odd.sum() == 1 or odd.mean() < 0.05:
        return True
    # Many odd cells are no slip. 1, 2 and 3+ are categories, and 21171 and PC 17599 are tickets.
    tickets = distinct_words > _FEW and not survey.shown_decimal()
    return distinct_numbers + distinct_words > _FEW and not tickets


def _holds_codes(reader: ColumnReader, index: int) -> bool:
    """Whether a column's digits name things and do not measure them."""
    name, survey = reader.table.names[index], reader.survey(index)
    widths = {each.width for each in survey.spellings if not each.missing}
    if 0 in widths:
        return False
    padded = survey.where(lambda each: each.padded)
    slips = 1 if max(widths) < 4 else 0  # a lone 07 is a way to type 7, but 01234 is a postcode
    if padded.mean() > 0.5 or (len(widths) == 1 and padded.sum() > slips):
        return True
    if _COUNTER_NAME.fullmatch(name):
        return len(set(reader.cells(index).tolist())) == len(reader.table)
    return max(widths) > 15 or bool(_CODE_NAME.fullmatch(name))
