"""The tensors that training changes."""

from typing import Any, Self

from pyneuro.autograd import Tensor
from pyneuro.autograd.factories import empty
from pyneuro.autograd.interop import get_type_name


class Parameter(Tensor):
    """A leaf tensor that a module finds among its attributes and hands to an optimiser.

    It shares ``data``'s memory, and wants a gradient unless told otherwise.
    """

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        if data is None:
            data = empty(0)
        if not isinstance(data, Tensor):
            raise TypeError(
                f"Parameter: got {get_type_name(data)}; make it a tensor first, with pyneuro.tensor"
            )
        self._adopt(data)
        self.requires_grad = requires_grad

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A copied model starts without gradients, or its first ``backward`` would add to them."""
        twin = super().__deepcopy__(memo)
        twin.grad = None
        return twin

    def _copy_data(self, memo: dict[int, Any]) -> Tensor:
        """As in PyTorch, each parameter's copy has memory of its own."""
        return self.detach().clone()

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
