"""How well a model does on held-out rows, beside a naive baseline."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyneuro.backends import Array
from pyneuro.data.tables import Examples
from pyneuro.data.tables.table import counted, listed, quote
from pyneuro.models import Autoencoder
from pyneuro.training.tables.predictor import Predictor

_FEW_ROWS = 20
_FAR_WORSE = 0.25  # how far below the accuracy one class's own may be without remark


@dataclass(frozen=True)
class Score:
    """The metric is ``accuracy`` or ``rmse``, and the loss a cross-entropy or a mean square."""

    metric: str
    value: float
    loss: float
    baseline: float
    baseline_loss: float
    baseline_name: str
    actual: Array
    predicted: Array

    @property
    def beats_baseline(self) -> bool:
        return (
            self.value > self.baseline if self.metric == "accuracy" else self.value < self.baseline
        )

    def cautions(self, classes: list[str] | None) -> list[str]:
        """What the one number hides, such as a rare class that is never found."""
        notes = []
        if len(self.actual) < _FEW_ROWS:
            notes.append(f"The score rests on {counted(len(self.actual), 'row')}, so it is rough.")
        if classes:
            rows = np.bincount(self.actual, minlength=len(classes))
            found = np.bincount(self.actual[self.actual == self.predicted], minlength=len(classes))
            if absent := [classes[k] for k in np.flatnonzero(rows == 0)]:
                notes.append(f"No held-out row is {listed(absent)}, which is therefore untested.")
            worst = int(np.argmin(np.where(rows, found / np.maximum(rows, 1), 1)))
            if found[worst] < (self.value - _FAR_WORSE) * rows[worst]:
                notes.append(
                    f"The model finds only {found[worst]:,} of the "
                    f"{counted(rows[worst], 'held-out row')} of {quote(classes[worst])}."
                )
        if not self.beats_baseline:
            notes.append("The model does no better than the baseline, so do not rely on it.")
        return notes

    def results(self) -> dict[str, Any]:
        """The scores as plain values."""
        baseline = {"baseline": self.baseline, "baseline_name": self.baseline_name}
        return {self.metric: self.value, **baseline, "held_out_rows": len(self.actual)}


def score(predictor: Predictor, examples: Examples, training: Array, held_out: Array) -> Score:
    """The baseline knows only the training rows, as the model does."""
    outputs = predictor.outputs(examples.inputs, held_out)
    if isinstance(predictor.model, Autoencoder):
        # Standardised columns have a mean of 0, so guessing the mean is out by the row's length.
        blocks = predictor.encoder.blocks(examples.inputs, held_out)
        lengths = np.concatenate([np.sqrt(np.square(block).mean(axis=1)) for block in blocks])
        zeros = np.zeros(len(held_out))
        return score_numbers(zeros, outputs[:, 0], lengths, "each column's mean")

    assert examples.target is not None
    seen, actual = examples.target.values[training], examples.target.values[held_out]
    if predictor.classes is None:
        return score_numbers(actual, outputs[:, 0], seen.mean(), "the mean")
    actual, predicted = actual.astype(int), outputs.argmax(axis=1)
    shares = np.bincount(seen.astype(int)) / len(seen)
    return Score(
        metric="accuracy",
        value=float(np.mean(predicted == actual)),
        loss=float(-outputs[np.arange(len(actual)), actual].mean()),
        baseline=float(np.mean(actual == shares.argmax())),
        baseline_loss=float(-np.log(shares[actual]).mean()),
        baseline_name=f"always {quote(predictor.classes[shares.argmax()])}",
        actual=actual,
        predicted=predicted,
    )


def score_numbers(actual: Array, predicted: Array, naive: Array | float, naive_name: str) -> Score:
    """RMSE = √mean((y − ŷ)²), for the model and for a naive guess."""
    loss, naive_loss = (float(np.mean((actual - guess) ** 2)) for guess in (predicted, naive))
    rmse, naive_rmse = math.sqrt(loss), math.sqrt(naive_loss)
    return Score("rmse", rmse, loss, naive_rmse, naive_loss, naive_name, actual, predicted)
