"""One column as a series, oldest first, however its file is sorted."""

import re
from dataclasses import dataclass

import numpy as np

from pyneuro.backends import Array
from pyneuro.data.tables.categories import Categories
from pyneuro.data.tables.columns import FIX, Column, ColumnReader, Numbers
from pyneuro.data.tables.dates import read_dates, spell_dates
from pyneuro.data.tables.kinds import holds_numbers
from pyneuro.data.tables.table import quote

_TIME_NAME = re.compile(  # a group for each span of time, the longest first
    r"(?i)t|(?:.*[ _])?(?:(year|年|年度)|(quarter|四半期)|(month|年月|月)|(week|週)"
    r"|(date|day|日|日付)|(hour|時)|(time|timestamp|datetime|period|step|日時|時刻))"
)
_RUN_TOGETHER = {"%Y%m": r"(19|20)\d\d(0[1-9]|1[0-2])", "%Y%m%d": r"(19|20)\d\d[01]\d[0-3]\d"}
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_REMEDY = "or give --ignore with this column, to take the rows in the order of the file"


@dataclass(frozen=True)
class Series:
    """``values[i]`` comes from the table's row ``order[i]``. ``clock`` is what set that order."""

    values: Array
    order: Array
    clock: Column | None
    notes: list[str]

    def span(self) -> tuple[int, int]:
        """Where the values start and end, without the empty cells before and after them."""
        known = np.flatnonzero(~np.isnan(self.values))
        return (int(known[0]), int(known[-1]) + 1) if len(known) else (0, 0)

    def filled(self) -> Array:
        """The values with each gap filled by the last before it, which gives away no future."""
        places = np.where(np.isnan(self.values), 0, np.arange(len(self.values)))
        return self.values[np.maximum.accumulate(places)]

    def next_times(self, count: int) -> list[str] | None:
        """What the clock will show in the coming steps, if it keeps a plain pace."""
        if not isinstance(self.clock, Numbers) or len(self.order) < 2:
            return None
        times, steps = self.clock.values[self.order], np.arange(1, count + 1)
        dated = isinstance(self.clock.format, str)
        if dated and not (times % 1).any():
            # Months differ in length. A month's last day is the day before a first.
            for shift in (0, 1):
                days = (times + shift).astype("datetime64[D]")
                months = days.astype("datetime64[M]")
                gaps, into = np.unique(np.diff(months)), np.unique(days - months)
                if len(gaps) == len(into) == 1 and into[0].astype(int) < 28:
                    future = months[-1] + gaps[0] * steps + into[0]
                    return spell_dates(future.astype(float) - shift)
        pace = (times[-1] - times[0]) / (len(times) - 1)
        if not pace or not np.allclose(np.diff(times), pace, rtol=1e-5, atol=0):
            return None
        future = times[-1] + pace * steps
        return spell_dates(future) if dated else [f"{time:.12g}" for time in future]


def read_series(reader: ColumnReader, index: int, values: Array, time: str | None) -> Series:
    """Order a column's values by the column ``time``, or else by one that looks like a clock."""
    table = reader.table
    place, clock = _find_clock(reader, index) if time is None else _named_clock(reader, time)
    if clock is None:
        note = "Took the rows as oldest first; if they are not, name a column with --time."
        return Series(values, np.arange(len(table)), None, [note])

    times = _times(clock)
    if (unknown := np.isnan(times)).any():
        raise table.mistake(place, unknown, f"gives its row no time; fill it in, {_REMEDY}")
    order = np.arange(len(table))[:: -1 if times[0] > times[-1] else 1]
    keys = (
        [times] if len(np.unique(times)) == len(times) else _calendar(reader, index, place, times)
    )
    moments = np.stack(keys)
    order = order[np.lexsort(moments[::-1, order])]
    gaps, ties = np.diff(times[order]), (np.diff(moments[:, order]) == 0).all(axis=0)
    dated = isinstance(clock, Numbers) and isinstance(clock.format, str)
    if ties.any() and (dated or len(keys) > 1):
        repeated = times == times[order][ties.argmax()]
        problem = f"is in several rows; give one series with a row for each time, {_REMEDY}"
        raise table.mistake(place, repeated, problem)

    moved = (np.diff(order) < 0).any()
    notes = [f"{'Sorted' if moved else 'Took'} the rows by {quote(clock.name)}, oldest first."]
    if len(gaps) and gaps.min() > 0 and gaps.max() > 1.5 * gaps.min():
        notes.append("The times are unevenly spaced, but each row counts as one step.")
    return Series(values[order], order, clock, notes)


def _calendar(reader: ColumnReader, target: int, clock: int, times: Array) -> list[Array]:
    """The clock's times with those of columns such as the month, the longest span first."""
    found: list[tuple[int, Array | None]] = []
    for place, name in enumerate(reader.table.names):
        match = _TIME_NAME.fullmatch(name)
        span = (match.lastindex or 0) if match else 0
        if place == clock:
            found.append((span, times))
        elif match and place != target and place not in reader.ignored:
            found.append((span, _calendar_numbers(reader, place)))
    keys = [key for _, key in sorted(found, key=lambda each: each[0]) if key is not None]
    return [keys[0], _unwrapped(keys[0], keys[1]), *keys[2:]] if len(keys) > 1 else keys


def _calendar_numbers(reader: ColumnReader, place: int) -> Array | None:
    """Numbers, names of months, or labels such as Q1, in a form that can be sorted."""
    if holds_numbers(reader, place):
        return reader.numbers(place).values
    column = reader.categories(place)
    starts = [label[:3].lower() for label in column.labels]
    if set(starts) <= set(_MONTHS):
        return np.array([_MONTHS.index(start) for start in starts])[column.codes]
    return column.codes if all(re.fullmatch(r"\D*\d\D*", x) for x in column.labels) else None


def _unwrapped(years: Array, months: Array) -> Array:
    """A school or fiscal year passes from December to January, so count its months as they come."""
    steps = np.diff(months)[np.diff(years) == 0]
    wraps = np.abs(steps) == np.ptp(months)
    directions = set(np.sign(steps[~wraps]).tolist()) - {0}
    if not wraps.any() or len(directions) != 1:
        return months
    counted: Array = np.cumsum(np.diff(months, prepend=months[0]) != 0) * directions.pop()
    return counted


def _named_clock(reader: ColumnReader, name: str) -> tuple[int, Column]:
    place = reader.table.find(name)
    if dates := reader.dates(place) or _dates_as_digits(reader, place):
        return place, dates
    if holds_numbers(reader, place):
        return place, reader.numbers(place)
    labels = reader.categories(place)
    if not _runs_one_way(labels):
        raise ValueError(
            f"column {quote(name)} holds neither dates nor numbers, nor text that is in order; "
            "give --date-format, or another --time"
        )
    return place, labels


def _find_clock(reader: ColumnReader, target: int) -> tuple[int, Column | None]:
    """A column of dates, or else one that is named like a time and runs one way."""
    others = sorted(set(range(len(reader.table.names))) - reader.ignored - {target})
    for place in others:
        if dates := reader.dates(place, f"{FIX}, {_REMEDY}"):
            return place, dates
    for place in others:
        if _TIME_NAME.fullmatch(reader.table.names[place]):
            if dates := _dates_as_digits(reader, place):
                return place, dates
            numbers = holds_numbers(reader, place)
            column = reader.numbers(place) if numbers else reader.categories(place)
            if _runs_one_way(column):
                return place, column
    return target, None


def _dates_as_digits(reader: ColumnReader, place: int) -> Numbers | None:
    """In a column that tells the time, 202412 is a month, and 202501 is the next."""
    sample = reader.sample(place)
    for format, shape in _RUN_TOGETHER.items():
        if sample and all(re.fullmatch(shape, cell) for cell in sample):
            remedy = f"{FIX}, {_REMEDY}"
            days, _ = read_dates(reader.table, place, reader.cells(place), [format], remedy)
            return Numbers(reader.table.names[place], days, format)
    return None


def _times(clock: Column) -> Array:
    return clock.codes.astype(float) if isinstance(clock, Categories) else clock.values


def _runs_one_way(column: Column) -> bool:
    gaps = np.diff(_times(column))
    return bool((gaps >= 0).all() != (gaps <= 0).all()) or not len(gaps)
