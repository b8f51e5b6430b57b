"""From a table and some options to a trained model, its score and its report."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from pyneuro.data.records import entry
from pyneuro.data.tables import ColumnReader, Encoder, Source, read_examples, read_table
from pyneuro.data.tables.remarks import describe_gaps, describe_kinds
from pyneuro.data.tables.table import listed
from pyneuro.data.tables.targets import read_target
from pyneuro.training.opening import open_run
from pyneuro.training.progress import note
from pyneuro.training.run import Run, digest
from pyneuro.training.settings import Settings
from pyneuro.training.tables.convex import fit_convex
from pyneuro.training.tables.fitted import Fitted
from pyneuro.training.tables.network import fit_network
from pyneuro.training.tables.predictor import Predictor
from pyneuro.training.tables.report import report_rows, report_series
from pyneuro.training.tables.series import find_series, fit_series
from pyneuro.training.tables.settings import (
    NETWORKS,
    Architecture,
    check_options,
    default_settings,
)

type Start = Callable[[Settings[Architecture], str], Run[Architecture]]
"""Makes the run, once the data has given it its defaults and a fingerprint."""

_CLASSIFIES = {"logistic": True, "linear": False, "ridge": False, "lasso": False}
_LISTS = ("ignore", "categorical", "numeric", "missing")


def train_table(
    source: Source,
    options: Mapping[str, Any],
    out: str | Path | None = None,
    *,
    encoding: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Fitted:
    """Train on a file or a DataFrame. ``options`` are the command's, such as ``target``."""
    options = {name: _listed(x) if name in _LISTS else x for name, x in options.items()}
    asked = _asked(options, out if resume and not overwrite else None)
    expected = [] if asked.target is None else [asked.target]
    table = read_table(source, expected, encoding=encoding, sheet=asked.sheet)
    if (target := options.get("target")) and not table.has(target) and os.path.isfile(target):
        raise ValueError("--target names a column; for a file of translations, give --target-file")
    reader = ColumnReader(table, asked.hints())

    def start(defaults: Settings[Architecture], fingerprint: str) -> Run[Architecture]:
        check_options(defaults.architecture.model, options)
        how = {"resume": resume, "overwrite": overwrite}
        return runs.enter_context(Run("table", defaults, options, fingerprint, out, **how))

    with ExitStack() as runs:
        return (_train_series if asked.model == "ar" else _train_rows)(reader, asked, start)


def _asked(options: Mapping[str, Any], resumed: str | Path | None) -> Architecture:
    """What is known before the table is read: the options, or the settings of a resumed run."""
    fields = asdict(Architecture())
    if resumed is not None:
        with open_run(resumed, "table") as stored:
            fields = asdict(entry(stored.record, "architecture", Architecture))
        if fields["model"] not in NETWORKS:
            raise ValueError(
                f"{fields['model']} is fitted in one go, so there is nothing to resume; "
                "give --overwrite to fit it again"
            )
        return Architecture(**fields)
    if "model" in options:
        check_options(options["model"], options)
    return Architecture(**{name: options[name] for name in fields if name in options})


def _train_rows(reader: ColumnReader, asked: Architecture, start: Start) -> Fitted:
    if asked.target is None and asked.model != "autoencoder":
        raise ValueError(
            f"give --target, the column to predict: {listed(reader.table.names, 12)}; "
            "or give --model autoencoder to predict none, or --model gpt to read the file as text"
        )
    labels = None
    if asked.model == "autoencoder" and asked.target is not None:
        place = reader.table.find(asked.target)
        labels = read_target(reader, place)  # they only colour the report's picture
        reader.ignored.add(place)
    target_name = asked.target if labels is None else None
    examples = read_examples(reader, target_name, _CLASSIFIES.get(asked.model))
    target = examples.target
    model = asked.model or ("logistic" if target and target.classes else "ridge")

    run = start(
        default_settings(model, len(examples.rows), len(examples.inputs)), examples.fingerprint()
    )
    split = examples.split(examples.rows, run.settings.recipe.seed)
    # A rare category would be a huge number once standardised, which unsettles a network.
    network = model in NETWORKS
    encoder = Encoder.fit(examples.inputs, split[0] if network else examples.rows, not network)
    notes = [*examples.notes, *describe_kinds(encoder, examples.inputs)]
    notes += describe_gaps(encoder, examples.inputs, examples.rows)
    for line in notes:
        note(line)

    if network:
        fitted = fit_network(run, examples, split, encoder)
    else:
        fitted = fit_convex(run, examples, split, encoder.width)
    assert isinstance(fitted.predictor, Predictor)
    about: dict[str, Any] = {"target": target and target.name, "rows": len(examples.rows)}
    if fitted.predictor.classes:
        about["classes"] = fitted.predictor.classes
    fitted = _complete(run, fitted, notes, about)
    run.finish(fitted.results, partial(report_rows, run, fitted, reader, examples, labels))
    return fitted


def _train_series(reader: ColumnReader, asked: Architecture, start: Start) -> Fitted:
    index, series = find_series(reader, asked)
    run = start(default_settings("ar"), digest(series.values.tobytes().decode("latin-1")))
    name, notes = reader.table.names[index], [*reader.table.notes, *series.notes]
    fitted = fit_series(run, name, reader.format(index), series)
    for line in notes:
        note(line)
    fitted = _complete(run, fitted, notes, {"target": name, "rows": len(series.values)})
    run.finish(fitted.results, partial(report_series, run, fitted, reader.table.source, series))
    return fitted


def _complete(
    run: Run[Architecture], fitted: Fitted, told: list[str], about: dict[str, Any]
) -> Fitted:
    """Gather the results, and tell the user what there is still to tell."""
    notes = [*fitted.notes, *fitted.score.cautions(about.get("classes"))]
    for line in notes:
        note(line)
    notes = told + notes
    results = run.results(fitted.predictor.model, fitted.outcome) | about | fitted.score.results()
    return replace(fitted, notes=notes, results=results | fitted.results | {"notes": notes})


def _listed(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value)
