"""Opening a run that was trained on a table."""

from pathlib import Path

from pyneuro.data.records import entry
from pyneuro.training.opening import open_run
from pyneuro.training.tables.forecaster import Forecaster
from pyneuro.training.tables.predictor import Predictor
from pyneuro.training.tables.settings import Architecture


def load_table_model(path: str | Path) -> Predictor | Forecaster:
    """A run folder's model, on the current backend and ready to ``predict``."""
    with open_run(path, "table") as stored:
        architecture = entry(stored.record, "architecture", Architecture)
        return (Forecaster if architecture.model == "ar" else Predictor).open(stored, architecture)
