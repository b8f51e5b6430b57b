"""Most tests here run twice: on the host harness, and on a GPU if there is one."""

import pytest

from pyneuro.backends import switch, use_backend
from tests.capture.conftest import runs  # noqa: F401
from tests.cli.conftest import cli, text_file, training  # noqa: F401
from tests.cupy.host import host_backend
from tests.kernels.conftest import CUDA_BACKENDS, load, make_oracle, python  # noqa: F401


def _as_current(monkeypatch, backend):
    monkeypatch.setitem(switch._LOADERS, "cupy", lambda: backend)
    with use_backend("cupy"):
        yield backend
    backend.synchronize()


@pytest.fixture(params=CUDA_BACKENDS)
def cuda(request, monkeypatch):
    """The backend that the name cupy means meanwhile, and the current one."""
    yield from _as_current(monkeypatch, load(CUDA_BACKENDS[request.param]))


@pytest.fixture
def host(monkeypatch):
    """Likewise for a new harness alone, whose pretend GPU counts what it is asked to do."""
    yield from _as_current(monkeypatch, load(host_backend))
