"""Training an MLP or an autoencoder on a table, through the training loop."""

from dataclasses import replace

import numpy as np

from pyneuro import limits
from pyneuro.autograd import Tensor
from pyneuro.autograd.factories import empty, tensor
from pyneuro.backends import Array, host_step
from pyneuro.data.tables import Encoder, Examples, hold_out
from pyneuro.data.tables.split import shuffled
from pyneuro.nn import Module
from pyneuro.nn import functional as F
from pyneuro.training.loop import Outcome, Task
from pyneuro.training.recipe import Recipe
from pyneuro.training.run import Run
from pyneuro.training.tables.fitted import Fitted
from pyneuro.training.tables.predictor import Predictor
from pyneuro.training.tables.scores import score
from pyneuro.training.tables.settings import Architecture

_VALIDATION_SHARE, _MOST_VALIDATION_ROWS = 0.15, 5000


class Rows(Task):
    """The task of predicting y from x, a batch of rows at a time. Integer y are classes."""

    def __init__(self, x: Array, y: Array, split: tuple[Array, Array], recipe: Recipe) -> None:
        self.x, self.y, self.seed = x, y, recipe.seed
        self.training, self.validation = split
        self.batch_size = min(recipe.batch_size, len(self.training))
        self._epoch, self._order = -1, self.training

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """Each epoch's order depends only on the seed, so resuming needs no memory."""
        host_step("fetching a batch")
        epoch, place = divmod(step, len(self.training) // self.batch_size)
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = self.training[shuffled(len(self.training), self.seed, epoch)]
        rows = self._order[place * self.batch_size : (place + 1) * self.batch_size]
        return tensor(self.x[rows]), tensor(self.y[rows])

    def loss(self, model: Module, x: Tensor, y: Tensor) -> Tensor:
        return F.mse_loss(model(x), y) if y.is_floating_point() else F.cross_entropy(model(x), y)

    def empty_loss(self, model: Module) -> Tensor:
        """The loss of the largest batch, with only its shape, for a model in outline."""
        rows = max(self.batch_size, len(self.validation))
        x, y = (empty(rows, *each.shape[1:], dtype=each.dtype) for each in (self.x, self.y))
        return self.loss(model, x, y)

    def validation_loss(self, model: Module, quick: bool) -> float:
        x, y = tensor(self.x[self.validation]), tensor(self.y[self.validation])
        return float(self.loss(model, x, y).item())


def fit_network(
    run: Run[Architecture], examples: Examples, split: tuple[Array, Array], encoder: Encoder
) -> Fitted:
    """The weights to keep are chosen on a part of the training rows, never on the held-out ones."""
    training, held_out = split
    architecture, recipe, target = run.settings.architecture, run.settings.recipe, examples.target
    job = f"encoding {len(training):,} rows of {encoder.width:,} features"
    remedy = "use fewer rows, or --ignore some columns"
    limits.require_memory(job, remedy, host=4 * len(training) * encoder.width)
    x = encoder.encode(examples.inputs, training, np.float32)
    classes, mean, scale = None, 0.0, 1.0
    if target is None:
        y = x
    elif classes := target.classes:
        y = target.values[training].astype(np.int64)
    else:
        values = target.values[training]
        mean, scale = float(values.mean()), float(values.std()) or 1.0
        y = ((values[:, None] - mean) / scale).astype(np.float32)

    share = min(_VALIDATION_SHARE, _MOST_VALIDATION_ROWS / len(x))
    parts = hold_out(np.arange(len(x)), recipe.seed, share, originals=examples.originals[training])
    task = Rows(x, y, parts, recipe)
    model = run.build(lambda sizes: sizes.build(encoder.width, classes), task.empty_loss)
    predictor = Predictor(model, encoder, classes, mean, scale, architecture.missing)
    data = f"{len(task.training):,} rows of {encoder.width:,} features"
    outcome = run.train(model, task, predictor.to_record(), data, task.batch_size)
    model.eval()

    held_out_score = score(predictor, examples, training, held_out)
    outcome = replace(_in_units(outcome, scale**2), val_loss=held_out_score.loss)
    note = (
        f"Kept the weights of step {outcome.best_step:,}, chosen on {len(task.validation):,} "
        "of the training rows that were set aside for that."
    )
    return Fitted(predictor, outcome, held_out_score, held_out, [note])


def _in_units(outcome: Outcome, variance: float) -> Outcome:
    """Squared errors of a standardised target, as those of the target itself."""
    return replace(
        outcome,
        train_loss=outcome.train_loss * variance,
        losses=[loss * variance for loss in outcome.losses],
        validations=[(step, loss * variance) for step, loss in outcome.validations],
    )
