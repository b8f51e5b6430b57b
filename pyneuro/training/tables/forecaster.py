"""A trained autoregressive model, with how to find its series in a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pyneuro import limits
from pyneuro.autograd import Tensor, no_grad
from pyneuro.autograd.dtypes import float64
from pyneuro.autograd.factories import tensor
from pyneuro.backends import Array
from pyneuro.data.records import entry
from pyneuro.data.tables import ColumnReader, Hints, Series, Source, Table, read_series, read_table
from pyneuro.data.tables.examples import refuse_totals
from pyneuro.data.tables.numerals import NumberFormat
from pyneuro.data.tables.table import TEXT, counted, quote
from pyneuro.models import Autoregressive
from pyneuro.training.opening import Stored
from pyneuro.training.tables.predictions import Predictions
from pyneuro.training.tables.settings import Architecture

_WINDOWS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Forecaster:
    """``architecture`` names the series, the column that orders it, and the lags."""

    model: Autoregressive
    architecture: Architecture
    format: NumberFormat

    def predict(
        self,
        source: Source,
        *,
        ahead: int = 0,
        encoding: str | None = None,
        sheet: str | None = None,
        decimal: str | None = None,
        date_format: str | None = None,
        missing: Sequence[str] = (),
    ) -> Predictions:
        """Forecast each row from the earlier ones, and add ``ahead`` rows after the latest."""
        if ahead < 0:
            raise ValueError(f"ahead is {ahead}; give 0 or more")
        limits.AHEAD.check(ahead, "the forecast", "give a smaller --ahead")
        trained, lags = self.architecture, self.model.lags
        name = str(trained.target)
        table = read_table(source, [name], encoding=encoding, sheet=sheet)
        index = table.find(name, "; the model forecasts from its earlier values")
        time = trained.time if trained.time and table.has(trained.time) else None
        hints = Hints(
            ignore=list(filter(table.has, trained.ignore)),
            missing=[*trained.missing, *missing],
            decimal=decimal,
            date_format=date_format or (time and trained.date_format),
        )
        reader = ColumnReader(table, hints)
        values = reader.as_trained({index: self.format})[index].values
        refuse_totals(table, [values])
        series = read_series(reader, index, values, time)

        first, end = series.span()
        if end - first < lags:
            raise ValueError(
                f"{table.source} has {counted(end - first, 'value')} of {quote(name)}, and this "
                f"model looks {lags} back; give the latest {lags} or more"
            )
        known = series.filled()[first:end]
        future = self.future(known, len(table) - end + ahead)
        in_time = np.concatenate([np.full(first + lags, np.nan), self.one_step(known), future])
        places = np.concatenate([np.argsort(series.order), np.arange(len(table), len(in_time))])
        notes = [*table.notes, *series.notes]
        notes.append(f"The oldest {counted(first + lags, 'row')} had too short a past to forecast.")
        if not len(future):
            notes.append("To forecast beyond the last row, give --ahead N.")
        return Predictions(_extended(table, series, ahead), {"prediction": in_time[places]}, notes)

    def one_step(self, values: Array) -> Array:
        """The forecast of each value that has enough before it, from those."""
        lags, forecasts = self.model.lags, [np.empty(0)]
        with no_grad():
            for first in range(0, len(values) - lags, _WINDOWS_AT_ONCE):
                part = self._tensor(values[first : first + _WINDOWS_AT_ONCE + lags])
                forecasts.append(self.model(self.model.examples(part)[0]).numpy())
        return np.concatenate(forecasts)

    def future(self, values: Array, steps: int) -> Array:
        """The forecasts beyond the last value."""
        future = self.model.forecast(self._tensor(values[-self.model.lags :]), steps).numpy()
        if not (finite := np.isfinite(future)).all():
            raise ValueError(
                f"the forecast overflows after {finite.argmin():,} steps; give a smaller --ahead"
            )
        return future

    def _tensor(self, values: Array) -> Tensor:
        return tensor(values, backend=self.model.regression.weight.backend)

    @classmethod
    def open(cls, stored: Stored, architecture: Architecture) -> Self:
        """The forecaster of a run."""
        lags = entry(stored.record["architecture"], "lags", int)
        model = stored.model(architecture, lambda _: Autoregressive(lags, dtype=float64))
        return cls(model, architecture, entry(stored.record, "number_format", NumberFormat))


def _extended(table: Table, series: Series, ahead: int) -> Table:
    """The table with rows for the future, empty but for their times if those can be told."""
    rows = np.full((ahead, len(table.header)), "", TEXT)
    if ahead and series.clock and (times := series.next_times(ahead)):
        rows[:, table.find(series.clock.name)] = times
    return replace(table, cells=np.concatenate([table.cells, rows]))
