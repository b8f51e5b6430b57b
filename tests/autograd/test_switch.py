"""Choosing a backend, and moving between them."""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import pyneuro as pn


def run_python(code, backend):
    return subprocess.run(
        [sys.executable, "-c", f"import pyneuro as pn\n{code}"],
        env={**os.environ, "PYNEURO_BACKEND": backend},
        cwd=Path(pn.__file__).parent.parent,
        capture_output=True,
        text=True,
    )


def test_the_environment_chooses_the_first_backend(backend, pytestconfig):
    if pytestconfig.getoption("--host-gpu") and backend == "cupy":
        pytest.skip("needs a GPU, for a new process has no harness")
    assert run_python("print(pn.ones(1).backend)", backend).stdout == f"{backend}\n"


def test_an_unknown_backend_in_the_environment():
    assert "PYNEURO_BACKEND: unknown backend 'fast'" in run_python("pn.ones(1)", "fast").stderr


def test_set_backend_reaches_every_thread(fast_backend):
    code = (
        "import threading; pn.set_backend('python')\n"
        "threading.Thread(target=lambda: print(pn.ones(1).backend)).start()"
    )
    assert run_python(code, "cython").stdout == "python\n"


def test_use_backend_belongs_to_one_thread_or_task(fast_backend):
    async def make(name):
        with pn.use_backend(name):
            await asyncio.sleep(0)
            return pn.ones(1).backend

    async def both():
        return await asyncio.gather(make("python"), make("cython"))

    assert asyncio.run(both()) == ["python", "cython"]
    with ThreadPoolExecutor(1) as pool:
        usual = pool.submit(pn.get_backend).result()
        with pn.use_backend("python" if usual == "cython" else "cython"):
            assert pool.submit(pn.get_backend).result() == usual != pn.get_backend()


def test_every_factory_takes_the_same_options(fast_backend):
    x = pn.ones(2)
    for make, *args in [
        (pn.tensor, [1]), (pn.as_tensor, [1]), (pn.from_numpy, x.numpy()), (pn.zeros, 2),
        (pn.ones, 2), (pn.empty, 2), (pn.full, (2,), 1), (pn.arange, 2), (pn.linspace, 0, 1, 2),
        (pn.eye, 2), (pn.rand, 2), (pn.randn, 2), (pn.randint, 2, (2,)), (pn.randperm, 2),
        (pn.zeros_like, x), (pn.ones_like, x), (pn.empty_like, x), (pn.full_like, x, 1),
        (pn.rand_like, x), (pn.randn_like, x), (pn.randint_like, x, 2), (x.new_tensor, [1]),
    ]:  # fmt: skip
        for place in ({"backend": "python"}, {"device": x.to("python").device}):
            made = make(*args, dtype=pn.float64, requires_grad=True, **place)
            assert (made.backend, made.dtype, made.requires_grad) == ("python", pn.float64, True)
            assert made.is_leaf


def test_gradients_cross_backends(fast_backend):
    x = pn.tensor([1.0, 2.0], requires_grad=True, backend="python")
    moved = x.to("cython", pn.float64)
    (moved * moved).sum().backward()
    assert (moved.backend, moved.dtype) == ("cython", pn.float64)
    assert (x.grad.backend, x.grad.dtype, x.grad.tolist()) == ("python", pn.float32, [2, 4])


def test_cpu_means_the_current_backend_unless_there_already(fast_backend):
    x = pn.ones(1, backend="python")
    assert x.to("cpu") is x.cpu() is x.to(pn.device("cpu")) is x
    assert pn.zeros_like(x).backend == "python"
    assert pn.ones(1, device="cpu").backend == "cython"
    assert x.device == pn.device("cpu") != pn.device("cuda")
    assert x.device != pn.ones(1).device


def test_mixing_backends_names_both(fast_backend):
    a, b = pn.ones(2, 2), pn.ones(2, 2, backend="python")
    for mix in (pn.add, pn.matmul, pn.eq, pn.Tensor.add_, lambda a, b: pn.cat([a, b])):
        with pytest.raises(RuntimeError, match="cython and python"):
            mix(a, b)
    with pytest.raises(ValueError, match="disagree"):
        pn.ones(1, backend="python", device="cython")


def test_unknown_and_missing_backends():
    for ask in (pn.set_backend, pn.device, pn.ones(1).to, lambda name: pn.ones(1, backend=name)):
        with pytest.raises(ValueError, match=r"unknown .*'numba'.*python, cython"):
            ask("numba")
    assert pn.cuda.is_available() == ("cupy" in pn.available_backends())
    if not pn.cuda.is_available():
        with pytest.raises(pn.BackendUnavailableError, match="cupy"):
            pn.ones(1).to("cuda")
