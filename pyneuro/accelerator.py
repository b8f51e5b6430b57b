"""PyTorch's way to ask for whatever accelerator there is. Here that can only be a CUDA GPU."""

from pyneuro.autograd.devices import device
from pyneuro.cuda import device_count, is_available, synchronize

__all__ = ["current_accelerator", "device_count", "is_available", "synchronize"]


def current_accelerator(check_available: bool = False) -> device | None:
    """The GPU, or None if there is none to use. That is always checked."""
    return device("cuda") if is_available() else None
