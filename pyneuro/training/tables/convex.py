"""Fitting a convex model twice: on most rows for its score, and then on all of them to keep."""

import time
from functools import partial
from typing import Any

from pyneuro import limits
from pyneuro.autograd import no_grad
from pyneuro.autograd.factories import from_numpy
from pyneuro.backends import Array
from pyneuro.data.tables import Encoder, Examples
from pyneuro.models import Lasso
from pyneuro.models.fitting import ConvexModel, Fit
from pyneuro.training.forecast import warn_if_long
from pyneuro.training.loop import Outcome
from pyneuro.training.progress import ProgressBar
from pyneuro.training.run import Run
from pyneuro.training.tables.fitted import Fitted
from pyneuro.training.tables.predictor import Predictor
from pyneuro.training.tables.scores import score
from pyneuro.training.tables.settings import Architecture

_ROWS_FOR_ALPHA = 20_000
_OPERATIONS_A_CELL = 100  # two fits, of a dozen passes forward and back at the least
_BYTES_AN_INPUT = 20  # counted twice, for the encoded matrix and the solver's float64 copies
_BYTES_AN_OUTPUT = 80  # the logits, their probabilities, and gradients of both
_BYTES_A_COEFFICIENT = 400  # in the solver, and by name in the results


def fit_convex(
    run: Run[Architecture], examples: Examples, split: tuple[Array, Array], features: int
) -> Fitted:
    """The kept model's scaling is learned from all rows too, since all are its training rows."""
    started, notes = time.perf_counter(), []
    training, held_out = split
    architecture = run.settings.architecture
    assert examples.target is not None
    classes = len(examples.target.classes or ())
    check_fitting(len(examples.rows), features, classes if classes > 2 else 1)
    warn_if_long(_OPERATIONS_A_CELL * len(examples.rows) * len(examples.inputs))
    if architecture.model == "lasso" and architecture.alpha is None:
        alpha = _choose_alpha(examples, training, run.settings.recipe.seed)
        notes.append(f"Chose --alpha {alpha:g}, which did best on a part of the training rows.")
        run.settings = run.settings.changed({"alpha": alpha})
        architecture = run.settings.architecture

    scored, first_fit = _fit(architecture, examples, training, "fit 1/2, on the training rows")
    held_out_score = score(scored, examples, training, held_out)
    train_loss = score(scored, examples, training, training).loss
    kept, fit = _fit(architecture, examples, examples.rows, "fit 2/2, on all rows")

    steps, seconds = len(fit.losses), time.perf_counter() - started
    run.keep(kept.model, kept.to_record(), steps, seconds)
    outcome = Outcome(steps, steps, seconds, train_loss, held_out_score.loss, fit.losses, [])
    assert isinstance(kept.model, ConvexModel)
    results = coefficients(kept.model, kept.encoder.features, kept.classes)
    results |= {"alpha": kept.model.alpha, "converged": first_fit.converged and fit.converged}
    return Fitted(kept, outcome, held_out_score, held_out, notes, results)


def check_fitting(rows: int, features: int, outputs: int) -> None:
    """Refuse a fit that this machine has no room for."""
    limits.require_memory(
        f"fitting {rows:,} rows of {features:,} features",
        "use fewer rows, or --ignore some columns",
        host=_BYTES_AN_INPUT * rows * features + _BYTES_A_COEFFICIENT * features * outputs,
        tensors=_BYTES_AN_INPUT * rows * features + _BYTES_AN_OUTPUT * rows * outputs,
    )


def coefficients(
    model: ConvexModel, features: list[str], classes: list[str] | None = None
) -> dict[str, Any]:
    """Each feature's weight, and the intercept. With over two classes, each is by class."""
    assert model.bias is not None

    def by_class(values: list[float]) -> float | dict[str, float]:
        return values[0] if len(values) == 1 else dict(zip(classes or [], values, strict=True))

    weights = dict(zip(features, map(by_class, model.weight.T.tolist()), strict=True))
    return {"coefficients": weights, "intercept": by_class(model.bias.tolist())}


def _fit(
    architecture: Architecture, examples: Examples, rows: Array, title: str
) -> tuple[Predictor, Fit]:
    assert examples.target is not None
    encoder, classes = Encoder.fit(examples.inputs, rows), examples.target.classes
    model = architecture.build(encoder.width, classes)
    assert isinstance(model, ConvexModel)
    x, y = encoder.encode(examples.inputs, rows), examples.target.values[rows]
    with ProgressBar() as progress:
        fit = model.fit(
            from_numpy(x), from_numpy(y), on_step=partial(progress.update_solver, title)
        )
    return Predictor(model, encoder, classes, missing=architecture.missing), fit


def _choose_alpha(examples: Examples, training: Array, seed: int) -> float:
    """Halve alpha, from where every weight is zero, for as long as that helps on unseen rows.

    No one default could do, since the lasso's alpha is in the units of the target.
    """
    assert examples.target is not None
    rows = training[:: 1 + len(training) // _ROWS_FOR_ALPHA]
    encoder, values = Encoder.fit(examples.inputs, training), examples.target.values
    (x, y), (x_unseen, y_unseen) = (
        (from_numpy(encoder.encode(examples.inputs, part)), from_numpy(values[part]))
        for part in examples.split(rows, seed, share=0.25)
    )
    highest = ((y - y.mean()) @ x).abs().max().item() / len(y)
    errors: dict[float, float] = {}
    for halvings in range(1, 11):
        model = Lasso(x.shape[1], float(f"{highest / 2**halvings:.2g}"))
        model.fit(x, y)
        with no_grad():
            errors[model.alpha] = (model(x_unseen) - y_unseen).square().mean().item()
        if errors[model.alpha] > 1.02 * min(errors.values()):
            break
    return min(errors, key=errors.__getitem__)
