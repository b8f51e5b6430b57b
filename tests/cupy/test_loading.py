"""Each thing that can be missing has a message of its own, from the library and from ``info``."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

import pyneuro as pn
from pyneuro.backends import switch
from pyneuro.backends.cupy import loading


def failing(error):
    def fail(*args):
        raise error

    return fail


def runtime_error(name, status, driver=13_000):
    def spoil(patch, gpu):
        runtime = gpu.cuda.runtime
        patch.setattr(runtime, name, failing(runtime.CUDARuntimeError(status)))
        runtime.driverGetVersion = lambda: driver

    return spoil


def without_library(patch, gpu):
    pathfinder = pytest.importorskip("cuda.pathfinder")
    error = pathfinder.DynamicLibNotFoundError("libcublas.so.13 was not found")
    patch.setattr(pathfinder, "load_nvidia_dynamic_lib", failing(error))
    patch.setattr(loading, "open_cublas", REAL_OPEN)


REAL_OPEN = loading.open_cublas
FAULTS = {
    "CuPy, which is not installed": lambda patch, gpu: patch.setattr(loading, "find_spec", {}.get),
    "does not load (libcudart)": lambda patch, gpu: patch.setattr(
        loading, "import_module", failing(ImportError("\n====\nlibcudart\n"))
    ),
    "or later, not 13.6.0": lambda patch, gpu: patch.setattr(gpu, "__version__", "13.6.0"),
    "found no driver": runtime_error("getDeviceCount", 35, driver=0),
    "goes up to CUDA 12.4": runtime_error("getDeviceCount", 35, driver=12_040),
    "driver but no GPU": runtime_error("getDeviceCount", 100),
    "no memory left": runtime_error("memGetInfo", 2),
    "no memory left: close": lambda patch, gpu: patch.setattr(gpu.pool, "capacity", 1000),
    "cudaErrorDevicesUnavailable": runtime_error("memGetInfo", 46),
    "this one has 6.5": lambda patch, gpu: gpu.properties.update(major=6),
    "needs cuBLAS (libcublas": without_library,
    "cannot start (no headers)": lambda patch, gpu: patch.setattr(
        gpu, "edit", failing(RuntimeError("no headers"))
    ),
}


@pytest.mark.parametrize("message", FAULTS)
def test_what_is_missing_is_named(host, monkeypatch, cli, message):
    from tests.cupy.host.cublas import Cublas
    from tests.cupy.host.cupy import Cupy

    gpu, real_import = Cupy(), loading.import_module
    modules = SimpleNamespace(cupy=gpu)
    monkeypatch.setattr(loading, "import_module", lambda n: vars(modules).get(n) or real_import(n))
    monkeypatch.setattr(loading, "open_cublas", lambda: Cublas(gpu))
    monkeypatch.setitem(switch._LOADERS, "cupy", switch._load_cupy)
    assert "GPU: host harness; compute capability: 7.5" in cli("info").out

    pn.set_backend("python")
    FAULTS[message](monkeypatch, gpu)
    with pytest.raises(pn.BackendUnavailableError) as caught:
        pn.ones(1, device="cuda")
    assert message in str(caught.value)
    assert f"missing: {caught.value}" in cli("info").out
    assert str(caught.value) in cli("info", "--backend", "cupy").mistake
    assert not pn.cuda.is_available()


def test_without_cupy_the_backend_is_not_even_imported():
    script = (
        "import sys; sys.modules['cupy'] = None; import pyneuro; "
        "assert 'cupy' not in pyneuro.available_backends(); "
        "assert 'pyneuro.backends.cupy.backend' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
