"""The one training loop. It knows nothing of the model but what a ``Task`` tells it."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, SupportsFloat

from pyneuro.autograd import Tensor
from pyneuro.autograd.capture import capture
from pyneuro.models.evaluation import evaluating
from pyneuro.nn import Module
from pyneuro.nn.utils import clip_grad_norm_
from pyneuro.optim import Optimizer
from pyneuro.training.checkpoints import Checkpoints
from pyneuro.training.parallel import DataParallel, RankStopped, current_job
from pyneuro.training.progress import ProgressBar
from pyneuro.training.recipe import Recipe
from pyneuro.training.state import Snapshot, TrainingState

VALIDATIONS = 20  # in a run
MOST_SHAPES = 256  # of batch, each with a recording of the step: sentences come in many lengths


class Task(Protocol):
    """The data, and what counts as doing well on it."""

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """The inputs and targets of a step; the same ones whenever that step is asked for."""

    def loss(self, model: Module, x: Tensor, y: Tensor) -> Tensor:
        """The number to make small."""

    def terms(self, y: Tensor) -> float:
        """How much the loss of these rows counts for, when ranks share a batch."""
        return len(y)

    def validation_loss(self, model: Module, quick: bool) -> float:
        """The loss on the held-out data or, if ``quick``, on a fixed small part of it."""


@dataclass(frozen=True)
class Outcome:
    """How a run went. ``val_loss`` is that of the weights kept, which are ``best_step``'s."""

    steps: int
    best_step: int
    seconds: float
    train_loss: float
    val_loss: float
    losses: list[float]
    validations: list[tuple[int, float]]


def make_train_step(
    model: Module, task: Task, optimizer: Optimizer, clip: float
) -> Callable[[Tensor, Tensor], Tensor]:
    """One step of learning, as a function of the batch that does nothing but call kernels."""
    parameters = list(model.parameters())
    optimizer.zero_grad()

    def train_step(x: Tensor, y: Tensor) -> Tensor:
        loss = task.loss(model, x, y)
        loss.backward()
        clip_grad_norm_(parameters, clip)
        optimizer.step()
        optimizer.zero_grad()  # last, so that a recording of the step keeps no gradients
        return loss.detach()

    return train_step


def _make_shared_step(
    model: Module, task: Task, optimizer: Optimizer, clip: float
) -> Callable[[Tensor, Tensor], float]:
    """The same step, for which this rank works out only its own rows."""
    parameters, parallel = list(model.parameters()), DataParallel(model)
    optimizer.zero_grad()

    def own_gradients(x: Tensor, y: Tensor) -> tuple[Tensor, list[bool]]:
        loss = task.loss(model, x, y)
        loss.backward()
        return loss.detach(), parallel.pack_gradients()

    captured = capture(own_gradients, most_recordings=MOST_SHAPES)

    def train_step(x: Tensor, y: Tensor) -> float:
        x, y = parallel.share(x, y)
        own_loss, exist = captured(x, y)
        loss = parallel.average_packed(own_loss.item(), exist, task.terms(y))
        clip_grad_norm_(parameters, clip)
        optimizer.step()
        optimizer.zero_grad()
        return loss

    return train_step


def train(
    model: Module,
    task: Task,
    recipe: Recipe,
    *,
    save: Callable[[Snapshot], None] | None = None,
    resume: Snapshot | None = None,
    validations: int = VALIDATIONS,
    pretrained: bool = False,
) -> Outcome:
    """Train ``model``, and leave it with the weights that did best in validation.

    ``save`` gets a snapshot now and then, at the end, and on Ctrl-C. Given one of those as
    ``resume``, training goes on exactly as it would have. There are about ``validations`` along
    the way. If the model is ``pretrained``, the weights that it starts with compete too.
    """
    state = TrainingState(model.train(), recipe.make_optimizer(model))
    if resume is not None:
        state.restore(resume)
        del resume  # it is several times the model's size
    checkpoints = Checkpoints(state, save)
    try:
        if pretrained and not state.validations:
            state.record_validation(_validate(state, task, quick=True))
        with ProgressBar() as progress:
            _take_steps(state, task, recipe, validations, checkpoints, progress)
        checkpoints.save_now()
        model.load_state_dict(state.best_weights or model.state_dict())
        val_loss = _validate(state, task, quick=False)
    except KeyboardInterrupt:
        checkpoints.save_snapshot()
        advice = "; go on with --resume" if checkpoints.saved_step else ""
        raise KeyboardInterrupt(f"stopped; {checkpoints.describe()}{advice}") from None
    except RankStopped as error:
        checkpoints.save_snapshot()
        raise RankStopped(f"{error}; {checkpoints.describe()}") from None
    except FloatingPointError as error:
        raise FloatingPointError(
            f"training stopped because {error}; {checkpoints.describe()}; "
            f"start again with a --lr below {recipe.lr:g}"
        ) from None
    return Outcome(
        state.step,
        state.best_step,
        state.seconds,
        state.recent_loss,
        val_loss,
        state.losses,
        state.validations,
    )


def _take_steps(
    state: TrainingState,
    task: Task,
    recipe: Recipe,
    validations: int,
    checkpoints: Checkpoints,
    progress: ProgressBar,
) -> None:
    job, parts = current_job(), (state.model, task, state.optimizer, recipe.clip)
    train_step: Callable[[Tensor, Tensor], SupportsFloat]
    if job.size == 1:
        train_step = capture(make_train_step(*parts), most_recordings=MOST_SHAPES)
    else:
        train_step = _make_shared_step(*parts)
    started = time.perf_counter() - state.seconds
    total = recipe.total_steps(state.step, state.seconds)
    while state.step < total:
        for group in state.optimizer.param_groups:
            group["lr"] = recipe.rate(state.step, total)
        x, y = task.batch(state.step)
        loss = float(train_step(x, y))
        _require_finite(loss, f"the loss at step {state.step + 1:,}")

        state.losses.append(loss)
        state.seconds = job.gather(time.perf_counter() - started)[0]  # all go by rank 0's clock
        total = recipe.total_steps(state.step, state.seconds)
        validation_gap = min(max(total / validations, 10), 250)
        if state.steps_since_validation >= validation_gap or state.step >= total:
            state.record_validation(_validate(state, task, quick=True))
        checkpoints.after_step()
        progress.update(state, total)


def _validate(state: TrainingState, task: Task, quick: bool) -> float:
    with evaluating(state.model):
        loss = task.validation_loss(state.model, quick)
    _require_finite(loss, f"the validation loss after step {state.step:,}")
    return loss


def _require_finite(loss: float, what: str) -> None:
    if not math.isfinite(loss):
        raise FloatingPointError(f"{what} was {'NaN' if math.isnan(loss) else 'infinite'}")
