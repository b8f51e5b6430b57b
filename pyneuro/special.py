"""Special functions, under the path that PyTorch gives them."""

from typing import TYPE_CHECKING

from pyneuro.autograd.ops import entr, xlogy
from pyneuro.missing import explain_missing

__all__ = ["entr", "xlogy"]


if not TYPE_CHECKING:
    __getattr__ = explain_missing(__name__)
