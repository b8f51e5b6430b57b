"""Gradient clipping and packed sequences, under the paths that PyTorch gives them."""

from typing import TYPE_CHECKING

from pyneuro.missing import explain_missing
from pyneuro.nn.utils import rnn
from pyneuro.nn.utils.clip_grad import clip_grad_norm_, clip_grad_value_

__all__ = ["clip_grad_norm_", "clip_grad_value_", "rnn"]

if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists
    __getattr__ = explain_missing(__name__)
