"""Datasets and loaders, under the path that PyTorch gives them."""

from typing import TYPE_CHECKING

from pyneuro.missing import explain_missing
from pyneuro.utils import data

__all__ = ["data"]

if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists
    __getattr__ = explain_missing(__name__)
