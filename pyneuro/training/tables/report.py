"""The report of a run on a table."""

import numpy as np

from pyneuro.data.tables import ColumnReader, Examples, Series
from pyneuro.data.tables.remarks import describe_inputs
from pyneuro.data.tables.table import quote
from pyneuro.data.tables.targets import Target
from pyneuro.training.run import Run
from pyneuro.training.tables.fitted import Fitted
from pyneuro.training.tables.predictor import Predictor
from pyneuro.training.tables.settings import NETWORKS, Architecture, shown_settings
lazy from pyneuro import plots
lazy from pyneuro.training.report import Report


def report_rows(
    run: Run[Architecture],
    fitted: Fitted,
    reader: ColumnReader,
    examples: Examples,
    labels: Target | None,
) -> Report:
    """For a model of rows. ``labels`` is the column that colours an autoencoder's codes."""
    predictor, score, target = fitted.predictor, fitted.score, examples.target
    assert isinstance(predictor, Predictor)
    job = f"Predicts {quote(target.name)}" if target else "Rebuilds the rows"
    summary = (
        f"{job} in {_file_name(reader.table.source)}. Of {len(examples.rows):,} rows, "
        f"{len(fitted.held_out):,} were held out at random for the score."
    )
    report = _start(run, fitted, summary)
    if classes := predictor.classes:
        counts = np.zeros((len(classes), len(classes)), int)
        np.add.at(counts, (score.actual, score.predicted), 1)
        report.figure("Held-out rows", plots.plot_confusion(counts, classes))
    elif target:
        residuals = plots.plot_residuals(score.actual, score.predicted, target.name)
        report.figure("Held-out rows", residuals, "A good fit leaves no pattern in its errors.")
    else:
        _add_codes(report, predictor, reader, examples, labels)
    _add_coefficients(report, fitted, "For a rise of one standard deviation in a column")
    _add_training(report, run, fitted)
    header = ["Column", "Read as", "Mean", "Standard deviation"]
    report.table("Columns", header, describe_inputs(predictor.encoder))
    report.facts("Settings", shown_settings(run.settings))
    return report


def report_series(run: Run[Architecture], fitted: Fitted, source: str, series: Series) -> Report:
    """For the forecaster."""
    name, (first, end) = fitted.results["target"], series.span()
    summary = (
        f"Forecasts {quote(name)} in {_file_name(source)}, one step ahead. "
        f"The last {len(fitted.held_out):,} values were held out for the score."
    )
    report = _start(run, fitted, summary)
    places = np.argsort(series.order)[fitted.held_out] - first
    forecasts = np.full(end - first, np.nan)
    forecasts[places] = fitted.score.predicted
    values, start, future = series.values[first:end], int(places[0]), fitted.results["forecast"]
    report.figure(
        "Forecast",
        plots.plot_forecast(values, start, forecasts[start:], future, name),
        "In the shaded part each prediction knows the values before it. Beyond, each builds on "
        "the last, so errors grow.",
    )
    _add_coefficients(report, fitted, "The weight of each earlier value")
    _add_training(report, run, fitted)
    report.facts("Settings", shown_settings(run.settings))
    return report


def _start(run: Run[Architecture], fitted: Fitted, summary: str) -> Report:
    if run.settings.architecture.model not in NETWORKS:
        summary += " The saved model was then fitted on all of them."
    report, score = Report(run.title(fitted.predictor.model), summary), fitted.score
    metric, better = ("Accuracy", "Higher") if score.metric == "accuracy" else ("RMSE", "Lower")
    rows = [
        [f"Guessing {score.baseline_name}", score.baseline],
        [f"This {fitted.results['model']} model", score.value],
    ]
    report.table("Scores", ["Model", metric], rows, f"On held-out data. {better} is better.")
    report.notes("Notes", fitted.notes)
    return report


def _add_coefficients(report: Report, fitted: Fitted, meaning: str) -> None:
    if "coefficients" not in fitted.results:
        return
    weights, classes = fitted.results["coefficients"], fitted.results.get("classes")
    if classes and len(classes) == 2:
        meaning += f", the change in the log-odds of {quote(classes[1])}"
        classes = None
    values = np.array([list(x.values()) if classes else [x] for x in weights.values()])
    report.figure(
        "Coefficients", plots.plot_coefficients(list(weights), values.T, classes), meaning + "."
    )
    if not classes:
        rows = sorted(weights.items(), key=lambda pair: -abs(pair[1]))
        report.table(
            "", ["Input", "Coefficient"], [("(intercept)", fitted.results["intercept"]), *rows]
        )


def _add_training(report: Report, run: Run[Architecture], fitted: Fitted) -> None:
    outcome, score = fitted.outcome, fitted.score
    caption = (
        f"{outcome.steps:,} steps in {outcome.seconds:,.1f} s "
        f"on the {fitted.results['backend']} backend."
    )
    if run.settings.architecture.model in NETWORKS:
        unit = "cross-entropy" if score.metric == "accuracy" else "mean square error"
        baselines = {"baseline": score.baseline_loss}
    else:
        unit, baselines = "with any penalty, per row", {}
        caption += " It converged." if fitted.results["converged"] else " It did not converge."
    curves = plots.plot_losses(outcome.losses, outcome.validations, baselines, unit=unit)
    report.figure("Training", curves, caption)


def _add_codes(
    report: Report,
    predictor: Predictor,
    reader: ColumnReader,
    examples: Examples,
    labels: Target | None,
) -> None:
    rows, outputs = examples.rows, predictor.outputs(examples.inputs, examples.rows)
    colours, caption = None, "Rows that are alike get codes that are near."
    if labels is not None:
        colours = labels.values
        if labels.classes:
            colours = np.array([*labels.classes, "unknown"])[
                np.nan_to_num(colours, nan=-1).astype(int)
            ]
        caption += f" The colours show {quote(labels.name)}, which the model never saw."
    report.figure("Codes", plots.plot_codes(outputs[:, 1:], colours), caption)
    worst = np.argsort(-outputs[:, 0])[:10]
    lines = zip(reader.table.lines[rows[worst]].tolist(), outputs[worst, 0].tolist(), strict=True)
    caption = "The rows that were rebuilt worst, in standard deviations."
    report.table("Unusual rows", [reader.table.unit.title(), "Error"], lines, caption)


def _file_name(source: str) -> str:
    """A report is passed around, and need not show the folders of its author's machine."""
    return source.replace("\\", "/").rsplit("/", 1)[-1]
