"""Everything that changes as a model trains, and copies of it from which training can go on."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pyneuro.autograd import Tensor
from pyneuro.autograd.factories import tensor
from pyneuro.autograd.random import default_generator
from pyneuro.data.records import entry
from pyneuro.nn import Module
from pyneuro.optim import Optimizer

_NOISE = 1.005  # validation losses within this ratio are a tie, and the later weights win it
_ADAM_STATE = ("step", "exp_avg", "exp_avg_sq")


class Snapshot(NamedTuple):
    """Training as it stood between two steps. ``contents`` never depends on the clock."""

    step: int
    seconds: float
    contents: dict[str, Any]


class TrainingState:
    """The model and its optimiser, the losses so far, and the best weights seen."""

    def __init__(self, model: Module, optimizer: Optimizer) -> None:
        self.model = model
        self.optimizer = optimizer
        self.seconds = 0.0
        self.losses: list[float] = []
        self.validations: list[tuple[int, float]] = []
        self.best_weights: dict[str, Tensor] | None = None
        self.best_step = 0

    @property
    def step(self) -> int:
        """How many steps have been taken."""
        return len(self.losses)

    @property
    def steps_since_validation(self) -> int:
        """How many steps the last validation is out of date by."""
        return self.step - (self.validations[-1][0] if self.validations else 0)

    @property
    def recent_loss(self) -> float:
        """The mean over the last twentieth of the steps, at most 100: one batch is too noisy."""
        return float(np.mean(self.losses[-min(100, 1 + self.step // 20) :]))

    def record_validation(self, loss: float) -> None:
        """Note the present weights' validation loss, and keep them unless they have got worse."""
        self.validations.append((self.step, loss))
        limit = _NOISE * min(earlier for _, earlier in self.validations)
        first_step, first_loss = self.validations[0]
        if first_step == 0:  # weights that were worth scoring untrained win any tie
            limit = min(limit, first_loss)
        if loss <= limit:
            self.best_weights = None  # so that there are never two
            self.best_weights = self._copy_of_weights()
            self.best_step = self.step

    def _copy_of_weights(self) -> dict[str, Tensor]:
        """Tied weights are copied once, and stay tied."""
        state = self.model.state_dict(keep_vars=True)
        distinct = {id(weight): weight for weight in state.values()}
        copies = {key: weight.detach().clone() for key, weight in distinct.items()}
        return {name: copies[id(weight)] for name, weight in state.items()}

    def snapshot(self) -> Snapshot:
        """A copy that later steps leave alone. Weights that are not finite are refused."""
        for name, parameter in self.model.named_parameters():
            if not _is_finite(parameter):
                raise FloatingPointError(f"{name} held NaN or infinity after step {self.step:,}")
        is_best = self.best_weights is not None and self.best_step == self.step
        weights = self.best_weights if is_best else self._copy_of_weights()
        # By name, so that a later version may list its parameters in another order.
        optimizer = {
            name: {key: state[key].clone() for key in _ADAM_STATE}
            for name, parameter in self.model.named_parameters()
            if (state := self.optimizer.state.get(parameter))
        }
        contents = {
            "model": self.best_weights or weights,
            "best_step": self.best_step,
            "latest_model": weights,
            "optimizer": optimizer,
            "random": default_generator.get_state(),
            "losses": tensor(np.array(self.losses)),
            "validations": [list(pair) for pair in self.validations],
        }
        return Snapshot(self.step, self.seconds, contents)

    def restore(self, snapshot: Snapshot) -> None:
        """Go back to a snapshot. The recipe, not the snapshot, has the optimiser's settings."""
        contents = snapshot.contents
        self.model.load_state_dict(contents["latest_model"])
        names = {parameter: name for name, parameter in self.model.named_parameters()}
        in_order = (names[p] for group in self.optimizer.param_groups for p in group["params"])
        states = contents["optimizer"]
        numbered = {number: states[name] for number, name in enumerate(in_order) if name in states}
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": numbered})
        default_generator.set_state(contents["random"])
        self.seconds = snapshot.seconds
        self.losses = contents["losses"].tolist()
        self.validations = [(step, loss) for step, loss in contents["validations"]]
        self.best_step = contents["best_step"]
        self.best_weights = contents["model"] if self.validations else None


def check_snapshot(model: Module, snapshot: Snapshot) -> None:
    """Refuse a snapshot, which may be a stranger's, unless training this model could give it."""
    contents, parameters = snapshot.contents, dict(model.named_parameters())
    for name in ("model", "latest_model"):
        check_weights(model, entry(contents, name, dict))
    for name, state in entry(contents, "optimizer", dict).items():
        if name not in parameters or state.keys() != set(_ADAM_STATE):
            raise ValueError(f"the optimiser's state of {name!r} is not AdamW's of a weight")
        _check_tensor(state, "step", (), "i")
        for average in _ADAM_STATE[1:]:
            _check_tensor(state, average, parameters[name].shape, "f")
    _check_tensor(contents, "random", (2,), "i")
    _check_tensor(contents, "losses", (snapshot.step,), "f")
    steps = [step for step, _ in entry(contents, "validations", list[list[float]])]
    for step in (*steps, entry(contents, "best_step", int)):
        if not 0 <= step <= snapshot.step:
            raise ValueError(f"it speaks of step {step}, and has had {snapshot.step:,}")


def check_weights(model: Module, weights: Mapping[str, Any]) -> None:
    """Refuse stored weights that are not this model's, or that training would not have saved."""
    wanted = model.state_dict()
    if odd := wanted.keys() ^ weights.keys():
        raise ValueError(f"the model and its weights disagree about {min(map(repr, odd))}")
    for name, own in wanted.items():
        _check_tensor(weights, name, own.shape, own.dtype.kind)


def _check_tensor(holder: Mapping[str, Any], name: str, shape: tuple[int, ...], kind: str) -> None:
    """``kind`` is NumPy's letter for a kind of dtype."""
    stored = entry(holder, name, Tensor)
    if stored.shape != shape:
        raise ValueError(f"{name} has the shape {stored.shape}, not {shape}")
    if stored.dtype.kind != kind:
        raise ValueError(f"{name} cannot be {stored.dtype}")
    if not _is_finite(stored):
        raise ValueError(f"{name} holds NaN or infinity")


def _is_finite(values: Tensor) -> bool:
    return bool(np.isfinite(values.detach().numpy()).all())
