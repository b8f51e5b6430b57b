"""The backend switch: which backends exist, and which one new tensors go to."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from pyneuro.backends.base import Backend, BackendUnavailableError


def _load_python() -> Backend:
    from pyneuro.backends.python import kernels

    return Backend("python", kernels)


def _load_cython() -> Backend:
    from pyneuro.backends.cython.backend import CythonBackend

    return CythonBackend()


def _load_cupy() -> Backend:
    from pyneuro.backends.cupy import loading

    cupy = loading.import_cupy()  # first, so that its absence costs no other import
    from pyneuro.backends.cupy.backend import CupyBackend

    return CupyBackend(cupy, loading.open_cublas)


_LOADERS: dict[str, Callable[[], Backend]] = {
    "python": cache(_load_python),
    "cython": cache(_load_cython),
    "cupy": cache(_load_cupy),
}
BACKEND_NAMES = tuple(_LOADERS)

_everywhere: Backend | None = None
_here: ContextVar[Backend | None] = ContextVar("backend", default=None)
_stand_in: ContextVar[Backend | None] = ContextVar("stand_in", default=None)


def find_backend(name: str | Backend | None = None) -> Backend:
    """The backend called ``name``. None is the current one; "cpu" and "cuda" are as in PyTorch."""
    if (stand_in := _stand_in.get()) is not None:
        return stand_in
    if name is None:
        return _here.get() or _everywhere or _start_up()
    if name == "cpu":
        choices = (find_backend(), _everywhere)
        return next((b for b in choices if b and not b.on_gpu), None) or _best_for_cpu()
    if isinstance(name, Backend):
        return name
    return _load("cupy" if name in ("cuda", "cuda:0") else name)


def _load(name: str) -> Backend:
    if name not in _LOADERS:
        raise ValueError(f"unknown backend {name!r}; the backends are {', '.join(BACKEND_NAMES)}")
    return _LOADERS[name]()


def _start_up() -> Backend:
    """Choose the first current backend, when the first tensor needs one."""
    global _everywhere
    if name := os.environ.get("PYNEURO_BACKEND"):
        try:
            _everywhere = _load(name)
        except ValueError as error:
            raise ValueError(f"PYNEURO_BACKEND: {error}") from None
        return _everywhere
    if reason := why_missing("cython"):
        print(f"pyneuro: using the slow python backend, because {reason}", file=sys.stderr)
    _everywhere = _best_for_cpu()
    return _everywhere


def _best_for_cpu() -> Backend:
    return _load("python" if why_missing("cython") else "cython")


def why_missing(name: str) -> str | None:
    """Why a backend cannot run here and how to get it, or None if it can run."""
    try:
        _load(name)
    except BackendUnavailableError as error:
        return str(error)
    return None


def available_backends() -> list[str]:
    """The names of the backends that can run here."""
    return [name for name in BACKEND_NAMES if why_missing(name) is None]


def get_backend() -> str:
    """The name of the backend that new tensors go to."""
    return find_backend().name


def set_backend(name: str) -> None:
    """Send new tensors to this backend in every thread, or to the end of a ``use_backend``."""
    global _everywhere
    if _here.get() is None:
        _everywhere = find_backend(name)
    else:
        _here.set(find_backend(name))


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Send new tensors to this backend inside a ``with`` block, for this thread or task only."""
    token = _here.set(find_backend(name))
    try:
        yield
    finally:
        _here.reset(token)


@contextmanager
def standing_in(backend: Backend) -> Iterator[None]:
    """Make every name, and the default, mean this backend inside a ``with`` block."""
    token = _stand_in.set(backend)
    try:
        yield
    finally:
        _stand_in.reset(token)
