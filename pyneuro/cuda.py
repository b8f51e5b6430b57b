"""What PyTorch scripts ask about the GPU. pyneuro uses one, whose number is 0."""

from typing import TYPE_CHECKING, cast

from pyneuro.autograd.devices import gpu_called
from pyneuro.autograd.generator import default_generator
from pyneuro.backends import find_backend, why_missing
from pyneuro.backends.observer import prevent_replay
from pyneuro.missing import explain_missing
lazy from pyneuro.backends.cupy.backend import CupyBackend

if not TYPE_CHECKING:
    __getattr__ = explain_missing(__name__)

__all__ = [
    "current_device",
    "device_count",
    "empty_cache",
    "get_device_name",
    "is_available",
    "is_bf16_supported",
    "manual_seed",
    "manual_seed_all",
    "memory_allocated",
    "memory_reserved",
    "synchronize",
]

manual_seed = manual_seed_all = default_generator.manual_seed  # one generator serves every backend


def is_available() -> bool:
    """Whether the cupy backend can run here."""
    return why_missing("cupy") is None


def is_bf16_supported() -> bool:
    """Never: the float dtypes are float32 and float64."""
    return False


def device_count() -> int:
    """1 if there is a GPU to use, or else 0."""
    return int(is_available())


def current_device() -> int:
    """The number of the GPU in use."""
    _gpu()
    return 0


def get_device_name(device: str | int | None = None) -> str:
    """The GPU's model."""
    return _gpu(device).device.name


def synchronize(device: str | int | None = None) -> None:
    """Wait until the GPU has done all that it was given. Call this before reading a clock."""
    _gpu(device).synchronize()


def memory_allocated(device: str | int | None = None) -> int:
    """The bytes that arrays take up on the GPU, CuPy's own among them."""
    return int(_gpu(device).device.pool.used_bytes())


def memory_reserved(device: str | int | None = None) -> int:
    """Those bytes, and the freed ones that are being kept for the next arrays."""
    return int(_gpu(device).device.pool.total_bytes())


def empty_cache() -> None:
    """Give the freed memory back, for other programs to use."""
    if is_available():
        _gpu().device.pool.free_all_blocks()


def _gpu(name: str | int | None = None) -> CupyBackend:
    prevent_replay("the step queries the GPU; do that outside the captured function")
    return cast("CupyBackend", find_backend(gpu_called(name)))
