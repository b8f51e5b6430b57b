"""A trained model with what turns cells into its input, and its output into an answer."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from pyneuro import limits
from pyneuro.autograd import Tensor, no_grad, ops
from pyneuro.autograd.factories import tensor
from pyneuro.backends import Array
from pyneuro.data.records import entry
from pyneuro.data.tables import ColumnReader, Encoder, Hints, Source, read_table
from pyneuro.data.tables.columns import Column
from pyneuro.data.tables.remarks import describe_gaps
from pyneuro.data.tables.table import TEXT
from pyneuro.models import Autoencoder
from pyneuro.nn import Module
from pyneuro.training.opening import Stored
from pyneuro.training.tables.predictions import Predictions
from pyneuro.training.tables.settings import Architecture

_ROWS_AT_ONCE = 4096
_VALUES_AT_ONCE = 10_000_000  # in the widest layer
_BYTES_AN_ANSWER = 80  # as a number, and as text


@dataclass(frozen=True)
class _Output:
    classes: list[str] | None
    mean: float
    scale: float


@dataclass(frozen=True)
class Predictor:
    """A number that the model gives is ``scale`` × its output + ``mean``."""

    model: Module
    encoder: Encoder
    classes: list[str] | None = None
    mean: float = 0.0
    scale: float = 1.0
    missing: Sequence[str] = ()

    def predict(
        self,
        source: Source,
        *,
        probabilities: bool = False,
        encoding: str | None = None,
        sheet: str | None = None,
        decimal: str | None = None,
        date_format: str | None = None,
        missing: Sequence[str] = (),
    ) -> Predictions:
        """A prediction for each row of a file or DataFrame, whose columns may be in any order."""
        if probabilities and not self.classes:
            raise ValueError("this model predicts no classes; leave --probabilities out")
        names = [each.name for each in self.encoder.inputs]
        table = read_table(source, names, encoding=encoding, sheet=sheet)
        hints = Hints(missing=[*self.missing, *missing], decimal=decimal, date_format=date_format)
        columns, rows = self.encoder.read(ColumnReader(table, hints)), np.arange(len(table))
        notes = [*table.notes, *describe_gaps(self.encoder, columns, rows)]

        self._check_room(len(rows), probabilities)
        outputs = self.outputs(columns, rows)
        if self.classes:
            found = {"prediction": np.array(self.classes, TEXT)[outputs.argmax(axis=1)]}
            if probabilities:
                names = [f"probability of {label}" for label in self.classes]
                found |= dict(zip(names, np.exp(outputs).T, strict=True))
        else:
            found = {"prediction": outputs[:, 0]}
            found |= {f"code {i}": outputs[:, i] for i in range(1, outputs.shape[1])}
        if isinstance(self.model, Autoencoder):
            notes.append("The prediction is the error in rebuilding a row: large if it is unusual.")
        return Predictions(table, found, notes)

    def _check_room(self, rows: int, probabilities: bool) -> None:
        classes = self.classes or []
        if isinstance(self.model, Autoencoder):
            columns = 1 + self.model.encoder.head.out_features
        else:
            columns = 1 + len(classes) * probabilities
        longest_label = 4 * max(map(len, classes), default=0)
        a_row = _BYTES_AN_ANSWER * columns + 16 * len(classes) + 3 * longest_label
        limits.require_memory(
            f"predicting {rows:,} rows", "give fewer at a time", host=rows * a_row
        )

    def outputs(self, columns: Sequence[Column], rows: Array) -> Array:
        """For each row: its classes' log-probabilities, its number, or its error and its code."""
        with no_grad():
            return np.concatenate(list(self._batches(columns, rows)))

    def _batches(self, columns: Sequence[Column], rows: Array) -> Iterator[Array]:
        # In float64, a row's answer is the same to many digits in any batch and on any backend.
        model = deepcopy(self.model).double().eval()
        backend = next(model.parameters()).backend
        widest = max(len(parameter) for parameter in model.parameters())
        at_once = min(_ROWS_AT_ONCE, 1 + _VALUES_AT_ONCE // widest)
        for block in self.encoder.blocks(columns, rows):
            for first in range(0, len(block), at_once):
                x = tensor(block[first : first + at_once], backend=backend)
                yield self._answer(model, x).numpy()

    def _answer(self, model: Module, x: Tensor) -> Tensor:
        if isinstance(model, Autoencoder):
            codes = model.encoder(x)
            errors = (model.decoder(codes) - x).square().mean(1, keepdim=True).sqrt()
            return ops.cat([errors, codes], dim=1)
        outputs: Tensor = model(x).reshape(len(x), -1)
        if not self.classes:
            return self.scale * outputs + self.mean
        if outputs.shape[1] == 1:  # σ(z) is the second of softmax(0, z)
            outputs = ops.cat([outputs.new_zeros(len(x), 1), outputs], dim=1)
        return outputs.log_softmax(1)

    def to_record(self) -> dict[str, Any]:
        """What ``open`` needs beside the architecture and the weights."""
        output = _Output(self.classes, self.mean, self.scale)
        return {**self.encoder.to_record(), "output": asdict(output)}

    @classmethod
    def open(cls, stored: Stored, architecture: Architecture) -> Self:
        """The predictor of a run."""
        encoder, output = (
            Encoder.from_record(stored.record),
            entry(stored.record, "output", _Output),
        )
        limits.CLASSES.check(len(output.classes or ()), "the model", "use another")
        numbers_only = architecture.model not in ("logistic", "mlp")
        if output.classes is not None and (len(output.classes) < 2 or numbers_only):
            raise ValueError(f"{architecture.model} cannot predict the classes {output.classes}")
        model = stored.model(architecture, lambda each: each.build(encoder.width, output.classes))
        return cls(model, encoder, output.classes, output.mean, output.scale, architecture.missing)
