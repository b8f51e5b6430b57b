"""Fitting the autoregressive forecaster, and scoring it on the last part of its series."""

import math
import time
from dataclasses import asdict

import numpy as np

from pyneuro import limits
from pyneuro.autograd.dtypes import float64
from pyneuro.autograd.factories import from_numpy
from pyneuro.backends import Array
from pyneuro.data.tables import ColumnReader, Series, read_series
from pyneuro.data.tables.columns import Numbers
from pyneuro.data.tables.examples import refuse_totals
from pyneuro.data.tables.kinds import holds_numbers
from pyneuro.data.tables.numerals import NumberFormat
from pyneuro.data.tables.table import counted, listed, quote
from pyneuro.data.tables.targets import read_target
from pyneuro.models import Autoregressive
from pyneuro.models.fitting import Fit
from pyneuro.training.loop import Outcome
from pyneuro.training.run import Run
from pyneuro.training.tables.convex import check_fitting, coefficients
from pyneuro.training.tables.fitted import Fitted
from pyneuro.training.tables.forecaster import Forecaster
from pyneuro.training.tables.scores import score_numbers
from pyneuro.training.tables.settings import Architecture

MIN_VALUES = 10
_LAGS = (1, 2, 3, 4, 5, 8, 13, 25, 53)  # one more than a year's quarters, a week's days, and so on
_VALUES_FOR_LAGS = 2000


def find_series(reader: ColumnReader, architecture: Architecture) -> tuple[int, Series]:
    """The target's column, which need not be named if no other holds numbers, and its series."""
    table = reader.table
    if architecture.target is not None:
        index = table.find(architecture.target)
    else:
        places = [i for i in range(len(table.names)) if holds_numbers(reader, i)]
        if len(places) != 1:
            raise ValueError(f"give --target, the column to forecast: {listed(table.names, 12)}")
        index = places[0]
    values = read_target(reader, index, classify=False).values
    refuse_totals(table, [values])
    return index, read_series(reader, index, values, architecture.time)


def fit_series(run: Run[Architecture], name: str, format: NumberFormat, series: Series) -> Fitted:
    """Score forecasts one step ahead over the last fifth, and then refit on the whole."""
    started, notes = time.perf_counter(), []
    first, end = series.span()
    values, known = series.filled()[first:end], ~np.isnan(series.values[first:end])
    if known.sum() < MIN_VALUES:
        raise ValueError(
            f"{quote(name)} has {counted(known.sum(), 'value')}; a series needs {MIN_VALUES}"
        )
    if not known.all():
        gaps = counted((~known).sum(), "gap")
        notes.append(
            f"Filled {gaps} in {quote(name)} with the value before, and did not score them."
        )
    split = int(np.flatnonzero(known)[known.sum() * 4 // 5])

    if (lags := run.settings.architecture.lags) is None:
        lags = _choose_lags(values[:split][-_VALUES_FOR_LAGS:])
        notes.append(f"Chose --lags {lags} by Akaike's criterion, on the training part.")
    most = min(int(known[:split].sum() - 1) // 2, limits.WINDOW_VALUES.most // len(values))
    if lags > most:
        raise ValueError(f"a series of {len(values):,} values can have {most:,} --lags at most")
    check_fitting(len(values), lags, 1)
    settled = {"target": name, "lags": lags, **_clock_settings(series)}
    run.settings = run.settings.changed(settled)

    def fit(stop: int) -> tuple[Forecaster, Fit]:
        model = Autoregressive(lags, dtype=float64)
        x, y = model.examples(from_numpy(values[:stop]))
        rows = from_numpy(known[lags:stop])  # a filled gap may be an input, but never a target
        fit = model.regression.fit(*((x, y) if known.all() else (x[rows], y[rows])))
        return Forecaster(model, run.settings.architecture, format), fit

    scored, first_fit = fit(split)
    forecasts = np.concatenate([np.full(lags, np.nan), scored.one_step(values)])
    places = np.flatnonzero(known)
    training, held = places[(places >= lags) & (places < split)], places[places >= split]
    score = score_numbers(values[held], forecasts[held], values[held - 1], "the value before")
    train_loss = float(np.mean((values[training] - forecasts[training]) ** 2))

    kept, last_fit = fit(len(values))
    steps, seconds = len(last_fit.losses), time.perf_counter() - started
    run.keep(kept.model, {"number_format": asdict(format)}, steps, seconds)
    outcome = Outcome(steps, steps, seconds, train_loss, score.loss, last_fit.losses, [])
    results = coefficients(kept.model.regression, [f"{name}[t-{i + 1}]" for i in range(lags)])
    results |= {"lags": lags, "converged": first_fit.converged and last_fit.converged}
    results["forecast"] = kept.future(values, min(len(held), max(12, lags))).tolist()
    return Fitted(kept, outcome, score, series.order[first + held], notes, results)


def _clock_settings(series: Series) -> dict[str, str]:
    """What orders a later file in the same way, even one too short to show its date format."""
    if series.clock is None:
        return {}
    if isinstance(series.clock, Numbers) and isinstance(series.clock.format, str):
        return {"time": series.clock.name, "date_format": series.clock.format}
    return {"time": series.clock.name}


def _choose_lags(values: Array) -> int:
    """The least n · ln(mean square error) + 2k · n / (n − k − 1), where k = lags + 2."""
    choices = [lags for lags in _LAGS if lags <= (len(values) - 2) // 3] or [1]
    n = len(values) - choices[-1]  # every choice must forecast the same values
    rounding = 1e-12 * values.var() or 1.0

    def criterion(lags: int) -> float:
        fit = Autoregressive(lags).fit(from_numpy(values[-n - lags :]))
        k = lags + 2
        return n * math.log(fit.losses[-1] + rounding) + 2 * k * n / (n - k - 1)

    return min(choices, key=criterion)
