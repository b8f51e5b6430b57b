"""Rates as functions of the step t. lr₀ is the rate that the optimiser was given.

All but ``LambdaLR`` work from the current rate, so two on one optimiser combine their effects.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from inspect import isroutine
from typing import Any

from pyneuro.optim.lr_scheduler.base import LRScheduler
from pyneuro.optim.optimizer import Optimizer


class LambdaLR(LRScheduler):
    """lr = lr₀ · f(t), with one function f, or a list with one for each group."""

    _not_saved = ("optimizer", "lr_lambdas")

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | list[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        self._attach_optimizer(optimizer)  # the groups are counted before any rate is set
        self.lr_lambdas: list[Callable[[int], float]] = self._broadcast_to_groups(
            "lr_lambda", lr_lambda
        )
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        pairs = zip(self.base_lrs, self.lr_lambdas, strict=True)
        return [rate * f(self.last_epoch) for rate, f in pairs]

    def state_dict(self) -> dict[str, Any]:
        """Functions are not saved, but the attributes of callable objects are."""
        saved = [None if isroutine(f) else deepcopy(vars(f)) for f in self.lr_lambdas]
        return {**super().state_dict(), "lr_lambdas": saved}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        super().load_state_dict(state_dict)
        for f, attributes in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=True):
            if attributes:
                vars(f).update(deepcopy(attributes))


class _ScalingLR(LRScheduler):
    """A schedule that multiplies the current rate by something at each step."""

    def _ratio(self, t: int) -> float:
        """The rate at step t over the rate before it."""
        raise NotImplementedError

    def _factor(self, t: int) -> float:
        """The rate at step t over lr₀."""
        raise NotImplementedError

    def get_lr(self) -> list[float]:
        if self._is_initial and self.last_epoch > 0:
            return self._get_rates()  # the optimiser's saved rate includes this step's ratio
        return [rate * self._ratio(self.last_epoch) for rate in self._get_rates()]

    def _get_closed_form_lr(self) -> list[float]:
        return [rate * self._factor(self.last_epoch) for rate in self.base_lrs]


class StepLR(_ScalingLR):
    """lr = lr₀ · γ^⌊t / step_size⌋."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self._require(step_size >= 1, "step_size ≥ 1", step_size)
        self.step_size = step_size
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _ratio(self, t: int) -> float:
        return self.gamma if t > 0 and t % self.step_size == 0 else 1.0

    def _factor(self, t: int) -> float:
        return self.gamma ** (t // self.step_size)


class MultiStepLR(_ScalingLR):
    """lr = lr₀ · γⁿ, where n is the number of milestones reached."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones = dict(Counter(milestones))
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _ratio(self, t: int) -> float:
        return self.gamma ** self.milestones.get(t, 0)

    def _factor(self, t: int) -> float:
        return self.gamma ** sum(count for step, count in self.milestones.items() if step <= t)


class ExponentialLR(_ScalingLR):
    """lr = lr₀ · γᵗ."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _ratio(self, t: int) -> float:
        return self.gamma if t > 0 else 1.0

    def _factor(self, t: int) -> float:
        return self.gamma**t


class _RampLR(_ScalingLR):
    """lr = lr₀ · factor(t), where the factor stops changing at ``total_iters``."""

    total_iters: int

    def _ratio(self, t: int) -> float:
        if t == 0:
            return self._factor(0)
        return self._factor(t) / self._factor(t - 1) if t <= self.total_iters else 1.0


class ConstantLR(_RampLR):
    """lr = lr₀ · factor until step ``total_iters``, and lr₀ from then on."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self._require(0 < factor <= 1, "a factor in (0, 1]", factor)
        self.factor = factor
        self.total_iters = total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, t: int) -> float:
        return self.factor if t < self.total_iters else 1.0


class LinearLR(_RampLR):
    """lr = lr₀ · (start + (end − start) · min(t / total_iters, 1)): a warm-up, or a decay."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self._require(0 < start_factor <= 1, "a start_factor in (0, 1]", start_factor)
        self._require(0 <= end_factor <= 1, "an end_factor in [0, 1]", end_factor)
        self.start_factor = start_factor
        self.end_factor = end_factor
        self.total_iters = total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, t: int) -> float:
        if t >= self.total_iters:
            return self.end_factor
        return self.start_factor + (self.end_factor - self.start_factor) * t / self.total_iters


class CosineAnnealingLR(LRScheduler):
    """lr = η_min + (lr₀ − η_min) · (1 + cos(π t / T_max)) / 2. After T_max it rises again."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self._require(T_max >= 1, "T_max ≥ 1", T_max)
        self.T_max = T_max
        self.eta_min = eta_min
        super().__init__(optimizer, last_epoch)

    def _height(self, t: int) -> float:
        """(1 + cos 2θ) / 2 as cos² θ, which keeps its digits near the bottom of the curve."""
        return math.cos(math.pi * t / self.T_max / 2) ** 2

    def get_lr(self) -> list[float]:
        t, floor = self.last_epoch, self.eta_min
        if t == 0:
            return self._get_rates()
        if self._is_initial:
            return self._get_closed_form_lr()
        if (t - 1) % (2 * self.T_max) == self.T_max:  # at the bottom there is no height to scale
            pairs = zip(self._get_rates(), self.base_lrs, strict=False)
            return [rate + (base - floor) * self._height(t) for rate, base in pairs]
        ratio = self._height(t) / self._height(t - 1)
        return [floor + (rate - floor) * ratio for rate in self._get_rates()]

    def _get_closed_form_lr(self) -> list[float]:
        height = self._height(self.last_epoch)
        return [self.eta_min + (base - self.eta_min) * height for base in self.base_lrs]
