"""Dropout: noise in training that keeps units from relying on one another."""

from typing import Unpack

from pyneuro.autograd import Tensor
from pyneuro.autograd.checks import check_probability
from pyneuro.nn import functional as F
from pyneuro.nn.layer import Layer, Placement


class Dropout(Layer):
    """In training, y = 0 with probability p and x / (1 − p) otherwise. After ``eval()``, y = x."""

    def __init__(
        self, p: float = 0.5, inplace: bool = False, **placement: Unpack[Placement]
    ) -> None:
        super().__init__(**placement)
        check_probability("Dropout", "p", p)
        self.p = p
        self.inplace = inplace

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout(input, self.p, self.training, self.inplace)

    def extra_repr(self) -> str:
        return f"p={self.p}, inplace={self.inplace}"
