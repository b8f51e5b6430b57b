"""Lowering the rate when a measure of progress stalls."""

import math
from collections.abc import Mapping
from typing import Any, SupportsFloat

from pyneuro.backends import host_step
from pyneuro.optim.lr_scheduler.base import LRScheduler
from pyneuro.optim.optimizer import Optimizer


class ReduceLROnPlateau(LRScheduler):
    """lr ← max(lr · factor, min_lr), after more than ``patience`` steps without a new best.

    A new best beats the old by ``threshold``: a share of it with "rel", an amount with "abs".
    For ``cooldown`` steps after a cut nothing is counted. A cut smaller than ``eps`` is not made.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | list[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        self._attach_optimizer(optimizer)
        self._require(0 <= factor < 1, "a factor in [0, 1)", factor)
        self.factor = factor
        self.patience = patience
        self.cooldown = cooldown
        self.default_min_lr = None if isinstance(min_lr, list | tuple) else min_lr
        self.min_lrs: list[float] = self._broadcast_to_groups("min_lr", min_lr)
        self.eps = eps
        self.last_epoch = 0
        self._init_is_better(mode, threshold, threshold_mode)
        self._reset()

    # The underscored methods are PyTorch's, which subclasses override and call.

    def _init_is_better(self, mode: str, threshold: float, threshold_mode: str) -> None:
        self._require(mode in ("min", "max"), "the mode 'min' or 'max'", mode)
        self._require(threshold_mode in ("rel", "abs"), "'rel' or 'abs'", threshold_mode)
        self.mode = mode
        self.mode_worse = math.inf if mode == "min" else -math.inf
        self.threshold = threshold
        self.threshold_mode = threshold_mode

    def _reset(self) -> None:
        self.best = self.mode_worse
        self.num_bad_epochs = 0
        self.cooldown_counter = 0

    @property
    def in_cooldown(self) -> bool:
        """Whether the rate was reduced within the last ``cooldown`` steps."""
        return self.cooldown_counter > 0

    def step(self, metrics: SupportsFloat, epoch: int | None = None) -> None:  # type: ignore[override]
        """Record the latest value of the metric, usually the validation loss."""
        host_step("a scheduler's step")
        metric = float(metrics)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self._is_better(metric, self.best):
            self.best = metric
            self.num_bad_epochs = 0
        else:
            self.num_bad_epochs += 1
        if self.in_cooldown:
            self.cooldown_counter -= 1
            self.num_bad_epochs = 0
        if self.num_bad_epochs > self.patience:
            self._reduce_lr(self.last_epoch)
            self.cooldown_counter = self.cooldown
            self.num_bad_epochs = 0
        self._last_lr = self._get_rates()

    def _is_better(self, a: float, best: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bound = best * (1 + margin) if self.threshold_mode == "rel" else best + margin
        return a < bound if self.mode == "min" else a > bound

    def _reduce_lr(self, epoch: int) -> None:
        # Groups may have been added since the schedule was made.
        floors = self.min_lrs if self.default_min_lr is None else self.default_min_lr
        self.min_lrs = self._broadcast_to_groups("min_lr", floors)
        for group, floor in zip(self.optimizer.param_groups, self.min_lrs, strict=True):
            lowered = max(group["lr"] * self.factor, floor)
            if group["lr"] - lowered > self.eps:
                group["lr"] = lowered

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self._init_is_better(self.mode, self.threshold, self.threshold_mode)
