"""The kernel contract, the backends that fulfil it, and the switch between them."""

from pyneuro.backends import cuda, cudnn, mps
from pyneuro.backends.base import Backend, BackendUnavailableError
from pyneuro.backends.contract import Array, Kernels
from pyneuro.backends.observer import Observer, host_step, observing, run
from pyneuro.backends.operators import Activation, Binary, Reduction, Unary
from pyneuro.backends.switch import (
    BACKEND_NAMES,
    available_backends,
    find_backend,
    get_backend,
    set_backend,
    standing_in,
    use_backend,
    why_missing,
)

__all__ = [
    "BACKEND_NAMES",
    "Activation",
    "Array",
    "Backend",
    "BackendUnavailableError",
    "Binary",
    "Kernels",
    "Observer",
    "Reduction",
    "Unary",
    "available_backends",
    "cuda",
    "cudnn",
    "find_backend",
    "get_backend",
    "host_step",
    "mps",
    "observing",
    "run",
    "set_backend",
    "standing_in",
    "use_backend",
    "why_missing",
]
