"""``pyneuro predict``."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from pyneuro.backends import get_backend
from pyneuro.cli import options, table_options
from pyneuro.cli.printing import print_json
from pyneuro.training.progress import note
from pyneuro.training.tables import load_table_model
from pyneuro.training.tables.forecaster import Forecaster


def predict(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that train has saved to.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV, TSV or xlsx table.")],
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add each class's probability.")
    ] = False,
    ahead: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="For ar: add N rows of the future."),
    ] = None,
    sheet: table_options.Sheet = None,
    missing: table_options.Missing = None,
    decimal: table_options.Decimal = None,
    date_format: table_options.DateFormat = None,
    encoding: options.Encoding = None,
    backend: options.Backend = None,
    as_json: options.Json = False,
) -> None:
    """Print a table as CSV, with a column of predictions added."""
    reading: dict[str, Any] = {
        "encoding": encoding,
        "sheet": sheet,
        "missing": missing or (),
        "decimal": decimal,
        "date_format": date_format,
    }
    if run.is_file() and file.is_dir():
        raise ValueError(f"the run comes first: pyneuro predict {file} {run}")
    with options.chosen_backend(backend):
        model = load_table_model(run)
        if isinstance(model, Forecaster):
            if probabilities:
                raise ValueError("ar predicts no classes; leave --probabilities out")
            predictions = model.predict(file, ahead=ahead or 0, **reading)
        elif ahead is not None:
            raise ValueError("only ar forecasts; leave --ahead out")
        else:
            predictions = model.predict(file, probabilities=probabilities, **reading)
        used = get_backend()

    for line in predictions.notes:
        note(line)
    if as_json:
        columns = {name: predictions.tolist(name) for name in predictions.columns}
        found = {"predictions": columns.pop("prediction"), "columns": columns}
        print_json({"backend": used, **found, "notes": predictions.notes})
    else:
        predictions.write_csv(sys.stdout)
