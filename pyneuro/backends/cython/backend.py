"""Finds the compiled kernels, and chooses the build that suits this processor."""

import os
import platform
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import cast

from pyneuro.backends.base import Backend, BackendUnavailableError
from pyneuro.backends.contract import Kernels
from pyneuro.backends.cython import sorting
from pyneuro.backends.cython.cores import default_threads
from pyneuro.backends.cython.forks import import_watching_forks
from pyneuro.backends.cython.replay import native_program
from pyneuro.backends.cython.stamp import source_stamp
from pyneuro.backends.program import Program, Script

_X86 = platform.machine().lower() in ("x86_64", "amd64")
INSTRUCTION_SETS = ("avx512", "avx2", "baseline") if _X86 else ("baseline",)
"""Best first. The baseline is SSE2 on x86-64, and NEON on Arm."""

_BUILD = "run `python -m pip install .` in pyneuro's source folder"


class CythonBackend(Backend):
    """The kernels of ``ext/`` for one instruction set; by default the best that runs here."""

    def __init__(self, simd: str | None = None, threads: int | None = None) -> None:
        threads = threads or default_threads()  # first: OMP_PROC_BIND pins us as OpenMP loads
        self._binding = binding = _import_binding()
        self.simd = _choose_instruction_set(binding, simd or os.environ.get("PYNEURO_SIMD"))
        self.threads: int = min(threads, binding.MOST_THREADS) if binding.OPENMP else 1
        float32 = import_module(f"_pyneuro_native.{self.simd}_float32").KERNELS
        float64 = import_module(f"_pyneuro_native.{self.simd}_float64").KERNELS
        native = {
            name: binding.Kernel(self, name, float32[name], float64[name]) for name in float32
        }
        kernels = SimpleNamespace(**native, **sorting.KERNELS)
        super().__init__("cython", cast(Kernels, kernels), binding.empty)

    def details(self) -> dict[str, str | int]:
        return {"instruction set": self.simd, "threads": self.threads}

    def release_spare_memory(self) -> None:
        self._binding.release_spare_memory()

    def program(self, script: Script) -> Program:
        return native_program(self._binding, script)


def _import_binding() -> ModuleType:
    try:
        package = import_module("_pyneuro_native")
        binding = import_watching_forks("_pyneuro_native.binding")
    except ModuleNotFoundError:
        raise BackendUnavailableError(
            f"the cython backend was not built: install gcc or clang, then {_BUILD}"
        ) from None
    except ImportError as error:
        raise BackendUnavailableError(
            f"the cython backend does not load ({error}): {_BUILD} again"
        ) from None
    if source_stamp() not in (None, package.STAMP):
        # Not "unavailable": quietly running the python backend would hide the mistake.
        raise RuntimeError(
            f"the compiled kernels were built from other sources: {_BUILD} again, "
            "with -e if the install is editable"
        )
    return binding


def _choose_instruction_set(binding: ModuleType, wanted: str | None) -> str:
    usable = [name for name in INSTRUCTION_SETS if binding.can_run(name)]
    if not wanted:
        return usable[0]
    if wanted not in INSTRUCTION_SETS:
        raise ValueError(f"PYNEURO_SIMD is {wanted!r}; it can be {', '.join(INSTRUCTION_SETS)}")
    if wanted not in usable:
        raise BackendUnavailableError(
            f"this processor lacks the {wanted} instruction set: unset PYNEURO_SIMD"
        )
    return wanted
