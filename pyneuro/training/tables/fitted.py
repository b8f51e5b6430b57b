"""What training on a table gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pyneuro.backends import Array
from pyneuro.training.loop import Outcome
from pyneuro.training.tables.forecaster import Forecaster
from pyneuro.training.tables.predictions import Predictions
from pyneuro.training.tables.predictor import Predictor
from pyneuro.training.tables.scores import Score


@dataclass(frozen=True)
class Fitted:
    """``held_out`` has the places, counted from 0, of the rows that gave the ``score``."""

    predictor: Predictor | Forecaster
    outcome: Outcome
    score: Score
    held_out: Array
    notes: list[str]
    results: dict[str, Any] = field(default_factory=dict)

    @property
    def predict(self) -> Callable[..., Predictions]:
        """The predictor's ``predict``."""
        return self.predictor.predict
