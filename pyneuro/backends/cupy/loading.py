"""Finds CuPy, cuBLAS and a GPU, or says which of them is missing and how to get it."""

import ctypes
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from pyneuro.backends.base import BackendUnavailableError

OLDEST_CUPY = (14, 3)
OLDEST_GPU = (7, 0)

INSTALL = (
    'run `python -m pip install ".[cuda13]"` in pyneuro\'s source folder, '
    'or ".[cuda12]" if nvidia-smi shows CUDA 12 or a V100'
)

# The CUDA runtime's error numbers.
NO_MEMORY, STUB_DRIVER, OLD_DRIVER, NO_DEVICE = 2, 34, 35, 100


def unavailable(cause: str) -> BackendUnavailableError:
    return BackendUnavailableError(f"the cupy backend {cause}")


def out_of_memory() -> BackendUnavailableError:
    return unavailable(
        "cannot start, because the GPU has no memory left: "
        "close the other programs that use it, which nvidia-smi lists"
    )


def first_line(error: Exception) -> str:
    """CuPy frames some of its messages with lines of = signs."""
    return next((line for line in str(error).splitlines() if line.strip("= ")), repr(error))


def import_cupy() -> Any:
    if find_spec("cupy") is None:
        raise unavailable(f"needs CuPy, which is not installed: {INSTALL}")
    try:
        cupy = import_module("cupy")
    except ImportError as error:
        cause = first_line(error.__cause__ if isinstance(error.__cause__, Exception) else error)
        raise unavailable(f"needs CuPy, which does not load ({cause}): {INSTALL}") from None
    if tuple(map(int, cupy.__version__.split(".")[:2])) < OLDEST_CUPY:
        oldest = ".".join(map(str, OLDEST_CUPY))
        raise unavailable(f"needs CuPy {oldest} or later, not {cupy.__version__}: {INSTALL}")
    return cupy


def find_gpu(runtime: Any) -> dict[str, Any]:
    """The properties of the first GPU, once it has shown that it can be used."""
    try:
        runtime.getDeviceCount()
        properties: dict[str, Any] = runtime.getDeviceProperties(0)
        if runtime.getDevice() != 0:
            raise unavailable("works on GPU 0 only: choose which that is with CUDA_VISIBLE_DEVICES")
        runtime.memGetInfo()  # the first call that takes up some of the GPU's memory
    except runtime.CUDARuntimeError as error:
        raise _explain(runtime, error) from None
    if (properties["major"], properties["minor"]) < OLDEST_GPU:
        raise unavailable(
            f"needs a GPU of compute capability 7.0 or later, and this one has "
            f"{properties['major']}.{properties['minor']}: use the cython backend"
        )
    return properties


def _explain(runtime: Any, error: Any) -> BackendUnavailableError:
    if error.status == NO_MEMORY:
        return out_of_memory()
    if error.status == NO_DEVICE:
        return unavailable(
            "found NVIDIA's driver but no GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES"
        )
    if error.status not in (STUB_DRIVER, OLD_DRIVER):
        return unavailable(f"cannot use the GPU ({first_line(error)}): check nvidia-smi")
    if error.status == STUB_DRIVER or not (version := runtime.driverGetVersion()):
        return unavailable("needs an NVIDIA GPU, and found no driver for one: install the driver")
    return unavailable(
        f"has a CuPy that is too new for this driver, which goes up to CUDA {version // 1000}."
        f"{version % 1000 // 10}: update the driver, or install the CuPy for that CUDA"
    )


def open_cublas() -> ctypes.CDLL:
    pathfinder = import_module("cuda.pathfinder")
    try:
        return ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cublas").abs_path)
    except (RuntimeError, OSError) as error:
        raise unavailable(f"needs cuBLAS ({first_line(error)}): {INSTALL}") from None
