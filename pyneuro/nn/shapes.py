"""Layers that pass their values on unchanged."""

from collections.abc import Sequence
from typing import Any, Unpack

from pyneuro.autograd import Tensor, ops
from pyneuro.nn.layer import Layer, Placement


class Identity(Layer):
    """y = x. It can stand in for any layer, so it takes any layer's arguments."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input


class Flatten(Layer):
    """Merge the axes from ``start_dim`` to ``end_dim``: by default (B, C, H, W) → (B, C·H·W)."""

    def __init__(
        self, start_dim: int = 1, end_dim: int = -1, **placement: Unpack[Placement]
    ) -> None:
        super().__init__(**placement)
        self.start_dim = start_dim
        self.end_dim = end_dim

    def forward(self, input: Tensor) -> Tensor:
        return ops.flatten(input, self.start_dim, self.end_dim)

    def extra_repr(self) -> str:
        return f"start_dim={self.start_dim}, end_dim={self.end_dim}"


class Unflatten(Layer):
    """Divide axis ``dim`` into axes of the sizes ``unflattened_size``."""

    def __init__(
        self, dim: int, unflattened_size: Sequence[int], **placement: Unpack[Placement]
    ) -> None:
        super().__init__(**placement)
        self.dim = dim
        self.unflattened_size = unflattened_size

    def forward(self, input: Tensor) -> Tensor:
        return ops.unflatten(input, self.dim, self.unflattened_size)

    def extra_repr(self) -> str:
        return f"dim={self.dim}, unflattened_size={self.unflattened_size}"
