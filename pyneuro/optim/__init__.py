"""Optimisers and learning-rate schedules, under PyTorch's names."""

from typing import TYPE_CHECKING

from pyneuro.missing import explain_missing
from pyneuro.optim import lr_scheduler
from pyneuro.optim.adam import Adam, AdamW
from pyneuro.optim.adaptive import Adadelta, Adagrad, RMSprop
from pyneuro.optim.optimizer import Optimizer
from pyneuro.optim.sgd import SGD

__all__ = ["SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Optimizer", "RMSprop", "lr_scheduler"]

if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists
    __getattr__ = explain_missing(__name__)
