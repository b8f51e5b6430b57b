"""How to train: for how long, with which optimiser, and at what rate."""

import math
from dataclasses import dataclass

from pyneuro import limits
from pyneuro.nn import Module
from pyneuro.optim import AdamW


@dataclass(frozen=True)
class Recipe:
    """Training ends after ``steps`` or ``minutes``, whichever is set and comes first."""

    steps: int | None = 2000
    minutes: float | None = None
    batch_size: int = 12
    lr: float = 1e-3
    warmup: int = 100
    floor: float = 0.1
    beta1: float = 0.9
    beta2: float = 0.99
    weight_decay: float = 0.1
    clip: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.steps is None and self.minutes is None:
            raise ValueError("training would never end; give steps or minutes")
        for name in ("steps", "minutes", "batch_size", "lr", "clip"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise ValueError(f"{name} is {value}; give a number above 0")
        if not 0 <= self.weight_decay < math.inf:
            raise ValueError(f"weight_decay is {self.weight_decay}; give a number of 0 or more")
        for name in ("floor", "beta1", "beta2"):
            if not 0 <= getattr(self, name) <= 1:
                raise ValueError(f"{name} is {getattr(self, name)}; give a number from 0 to 1")
        if self.warmup < 0:
            raise ValueError(f"warmup is {self.warmup}; give a number of 0 or more")
        limits.STEPS.check(self.steps or 0, "the run", "give fewer --steps")

    def make_optimizer(self, model: Module) -> AdamW:
        """AdamW, with weight decay on matrices but not on biases and norms' gains."""
        matrices = [p for p in model.parameters() if p.ndim >= 2]
        vectors = [p for p in model.parameters() if p.ndim < 2]
        groups = [
            {"params": matrices, "weight_decay": self.weight_decay},
            {"params": vectors, "weight_decay": 0.0},
        ]
        return AdamW(groups, lr=self.lr, betas=(self.beta1, self.beta2))

    def total_steps(self, step: int, seconds: float) -> float:
        """How many steps the run will have, if it keeps the pace of ``step`` in ``seconds``."""
        by_count = self.steps or math.inf
        if self.minutes is None or step == 0 or seconds == 0:
            return by_count
        return min(by_count, step * 60 * self.minutes / seconds)

    def rate(self, step: int, total: float) -> float:
        """The learning rate: a straight climb to ``lr``, then half a cosine down to floor · lr."""
        warmup = min(self.warmup, (self.steps or total) / 10)
        if step < warmup:
            return self.lr * (step + 1) / (warmup + 1)
        angle = math.pi * (step - warmup) / (total - warmup)
        return self.lr * (self.floor + (1 - self.floor) * (1 + math.cos(angle)) / 2)
