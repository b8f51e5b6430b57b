"""Reading a column of dates, as days since 1 January 1970."""

import re
from itertools import product

import numpy as np
lazy import pandas as pd

from pyneuro.backends import Array
from pyneuro.data.tables.spelling import is_missing, plain
from pyneuro.data.tables.table import Table, factorize

_ISO = "ISO8601"
_DAYS = [
    *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d", "%Y年%m月%d日"),
    *("%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d.%m.%y", "%d-%b-%y", "%d-%b-%Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
]
_MONTHS = ["%m/%Y", "%Y/%m", "%Y年%m月", "%b %Y", "%B %Y", "%b-%Y", "%b-%y"]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_FORMATS = [_ISO, *_MONTHS, *map("".join, product(_DAYS, _TIMES))]
_LIKE_A_DATE = re.compile(
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|(1[6-9]|2[01])\d\d[-/年]\d\d?(?!\d)|\d\d?/\d{4}$"
    r"|(\d\d?[- ])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ]\d",
    re.IGNORECASE,
)
_SAMPLE = 24
_LONGEST_FORMAT = 100


def is_date_format(format: str) -> bool:
    """Whether ``strptime`` would know what to do with it."""
    if len(format) > _LONGEST_FORMAT:
        return False
    try:
        _parse(["x"], format)
    except ValueError, re.error:
        return False
    return format == _ISO or "%" in format


def date_formats(sample: list[str], known: str | None = None) -> list[str]:
    """The formats that fit most of some cells, if any do. ``known`` has the first try."""
    sample = [plain(cell) for cell in sample[:: 1 + len(sample) // _SAMPLE]]
    if known and _parse(sample, known)[1] > len(sample) / 2:
        return [known]
    sample = [cell if _LIKE_A_DATE.match(cell) else "" for cell in sample]
    if 2 * sum(map(bool, sample)) <= len(sample):
        return []  # without so much as importing pandas
    return [format for format in _FORMATS if _parse(sample, format)[1] > len(sample) / 2]


def read_dates(
    table: Table, index: int, column: Array, formats: list[str], remedy: str
) -> tuple[Array, str]:
    """A column as float64 with NaN where it is missing, and the one format that fits it."""
    codes, distinct = factorize(plain("\0".join(column.tolist())).split("\0"))
    cells = np.array(distinct, object)
    absent = np.fromiter(map(is_missing, distinct), bool)
    cells[absent] = ""

    readings = {format: _parse(cells.tolist(), format) for format in formats}
    best = max(readings, key=lambda format: readings[format][1])
    days, count = readings[best]
    if (odd := np.isnan(days) & ~absent).any():
        raise table.mistake(index, odd[codes], f"is not a date like the column's others; {remedy}")
    for other, (other_days, other_count) in readings.items():
        if other_count == count and (differ := (other_days != days) & ~absent).any():
            raise table.mistake(
                index,
                differ[codes],
                f"could be read in two ways; give --date-format {best!r} or {other!r}",
            )
    return days[codes], best


def spell_dates(days: Array) -> list[str]:
    """Days since 1970 in ISO 8601, with the time of day if any has one."""
    moments = np.round(days * 86_400).astype("datetime64[s]")
    texts: list[str] = np.datetime_as_string(moments, "s" if (days % 1).any() else "D").tolist()
    return texts


def _parse(cells: list[str], format: str) -> tuple[Array, int]:
    """The days, with NaN where the format does not fit, and how many cells it fits."""
    moments = pd.to_datetime(cells, format=format, errors="coerce", utc=True).tz_localize(None)
    days = (moments.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    return days, int(np.isfinite(days).sum())
