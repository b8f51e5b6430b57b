"""Tensors, and reverse-mode differentiation of the operations on them.

Read ``ops/elementwise.py`` to see a derivative beside its function, ``graph.py`` for how it is
recorded, and ``engine.py`` for the backward pass.
"""

from typing import TYPE_CHECKING

from pyneuro.autograd.anomaly import detect_anomaly, is_anomaly_enabled, set_detect_anomaly
from pyneuro.autograd.engine import backward, grad
from pyneuro.autograd.function import Function, FunctionCtx
from pyneuro.autograd.grad_mode import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    no_grad,
    set_grad_enabled,
)
from pyneuro.autograd.gradcheck import GradcheckError, gradcheck
from pyneuro.autograd.offence import AnomalyError
from pyneuro.autograd.tensor import Tensor
from pyneuro.missing import explain_missing

__all__ = [
    "AnomalyError",
    "Function",
    "FunctionCtx",
    "GradcheckError",
    "Tensor",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "grad",
    "gradcheck",
    "inference_mode",
    "is_anomaly_enabled",
    "is_grad_enabled",
    "no_grad",
    "set_detect_anomaly",
    "set_grad_enabled",
]

if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists
    __getattr__ = explain_missing(__name__)
