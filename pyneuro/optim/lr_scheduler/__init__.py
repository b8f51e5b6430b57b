"""Schedules that change an optimiser's learning rate as training goes on."""

from typing import TYPE_CHECKING

from pyneuro.missing import explain_missing
from pyneuro.optim.lr_scheduler.base import LRScheduler
from pyneuro.optim.lr_scheduler.plateau import ReduceLROnPlateau
from pyneuro.optim.lr_scheduler.schedules import (
    ConstantLR,
    CosineAnnealingLR,
    ExponentialLR,
    LambdaLR,
    LinearLR,
    MultiStepLR,
    StepLR,
)
from pyneuro.optim.lr_scheduler.sequential import SequentialLR

__all__ = [
    "ConstantLR",
    "CosineAnnealingLR",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
]

_LRScheduler = LRScheduler  # the name that older PyTorch scripts subclass

if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists
    __getattr__ = explain_missing(__name__)
