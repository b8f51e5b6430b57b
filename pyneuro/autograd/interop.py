"""Recognising and reading PyTorch's tensors, without importing PyTorch."""

from typing import Any

from pyneuro.backends import Array


def is_torch_tensor(value: object) -> bool:
    """Whether ``value`` is a ``torch.Tensor``, or an instance of a subclass."""
    return hasattr(type(value), "__torch_function__") and hasattr(value, "numpy")


def torch_to_numpy(value: Any) -> Array:
    """The values of a ``torch.Tensor`` on any device. Floats under 32 bits widen to float32."""
    if value.is_floating_point() and value.element_size() < 4:  # NumPy has no bfloat16
        value = value.float()
    array: Array = value.numpy(force=True)
    return array


def get_type_name(value: object) -> str:
    """The type of ``value`` for an error message, where PyTorch's Tensor must differ from ours."""
    return f"torch.{type(value).__name__}" if is_torch_tensor(value) else type(value).__name__
