"""Runs the cupy backend, with its own binding and CUDA sources, on a CPU. It is not a GPU.

The arrays are CuPy's real ones, pointed at host memory, so any method that would launch one of
CuPy's kernels or copy to the host fails. All else that the backend asks of CuPy, CUDA and cuBLAS
is played by strict stand-ins, and g++ builds the kernels with a fiber for each thread.
"""

import platform
import shutil
from importlib.util import find_spec

from pyneuro.autograd.capture.allowlist import REPLAY_SAFE
from pyneuro.backends import BackendUnavailableError

REPLAY_SAFE.add(__name__)  # it replaces CuPy, so capture must not take it for the user's code


def host_backend(**options):
    """The cupy backend on a pretend GPU, which is its ``.device.cupy``."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise BackendUnavailableError("the host harness needs Linux and the x86-64 instruction set")
    if find_spec("cupy") is None or shutil.which("g++") is None:
        raise BackendUnavailableError("the host harness needs CuPy and g++")
    from pyneuro.backends.cupy.backend import CupyBackend
    from tests.cupy.host.cublas import Cublas
    from tests.cupy.host.cupy import Cupy

    cupy = Cupy(**options)
    return CupyBackend(cupy, lambda: Cublas(cupy))
