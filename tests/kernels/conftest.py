"""The backends that the table runs on. To add one, give it a line in ``FAST_BACKENDS``."""

from functools import cache, partial
from importlib.util import find_spec

import pytest

from pyneuro.backends import BackendUnavailableError, find_backend
from pyneuro.backends.cython.backend import INSTRUCTION_SETS, CythonBackend
from tests.conftest import require
from tests.cupy.host import host_backend
from tests.kernels.running import CythonOracle, Oracle


def on_gpu():
    require("cupy")
    return find_backend("cupy")


FAST_BACKENDS = {f"cython-{simd}": partial(CythonBackend, simd) for simd in INSTRUCTION_SETS}
CUDA_BACKENDS = {"host-harness": cache(host_backend), "cupy": on_gpu}
FAST_BACKENDS |= CUDA_BACKENDS


def load(make, **settings):
    try:
        return make(**settings)
    except BackendUnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture
def python():
    """The definitions."""
    return find_backend("python")


@pytest.fixture(params=FAST_BACKENDS)
def fast(request):
    """Each backend that is tested against the definitions."""
    return load(FAST_BACKENDS[request.param])


@pytest.fixture(params=["python", *FAST_BACKENDS])
def any_backend(request, python):
    return python if request.param == "python" else load(FAST_BACKENDS[request.param])


@pytest.fixture(params=CUDA_BACKENDS)
def cuda(request):
    """The CUDA kernels: on the host, and on a GPU."""
    return load(CUDA_BACKENDS[request.param])


@pytest.fixture(params=INSTRUCTION_SETS)
def with_threads(request):
    """Makes the cython backend with a number of threads, for each instruction set."""
    return lambda threads: load(CythonBackend, simd=request.param, threads=threads)


@pytest.fixture(scope="session")
def make_oracle(request):
    """The class that checks large cases on the CUDA kernels: PyTorch's, where it is installed."""
    return partial(Oracle, request.getfixturevalue("torch")) if find_spec("torch") else CythonOracle
