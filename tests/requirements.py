"""What a test may require beyond the ``test`` extra, and how to detect that it is missing.

A test has a requirement if it uses one of the requirement's fixtures, has one of its parameter
values, or has the marker ``requires(name)``.
"""

import os
import shutil
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from typing import NamedTuple

import pytest

from pyneuro.backends import BackendUnavailableError, find_backend
from pyneuro.backends.cython.backend import INSTRUCTION_SETS, CythonBackend
from tests.cupy.host import host_backend


class Requirement(NamedTuple):
    description: str  # what is missing, and in parentheses how to get it
    check: Callable[[], object]  # returns a false value if the requirement is missing
    fixtures: tuple[str, ...] = ()
    parameters: tuple[str, ...] = ()
    is_hardware: bool = False


def can_load(load_backend, *arguments):
    try:
        load_backend(*arguments)
    except BackendUnavailableError:
        return False
    return True


def has_instruction_set(name):
    """Without the extension nothing can be probed, and the requirement "cython" is reported."""
    return not is_available("cython") or can_load(CythonBackend, name)


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


ORACLES = "the oracles (install .[oracles])"
CUPY = "CuPy and g++ (install .[cuda13])"

# Hardware comes first: a test is counted under the first requirement that it lacks.
REQUIREMENTS = {
    "cupy": Requirement(
        "a GPU (pytest --gpu)",
        partial(can_load, find_backend, "cupy"),
        fixtures=("gpu",),
        parameters=("cupy",),
        is_hardware=True,
    ),
    **{
        name: Requirement(
            f"the {name} instruction set",
            partial(has_instruction_set, name),
            parameters=(name, f"cython-{name}"),
            is_hardware=True,
        )
        for name in INSTRUCTION_SETS
    },
    "cython": Requirement(
        "the compiled kernels (install with gcc or clang)",
        partial(can_load, find_backend, "cython"),
        fixtures=("fast_backend", "with_threads"),
        parameters=("cython", *(f"cython-{name}" for name in INSTRUCTION_SETS)),
    ),
    "host-harness": Requirement(
        CUPY, partial(can_load, host_backend), fixtures=("host",), parameters=("host-harness",)
    ),
    "nvrtc": Requirement(CUPY, partial(find_spec, "cupy"), fixtures=("nvrtc",)),
    **{
        name: Requirement(ORACLES, partial(find_spec, name), fixtures=(name,))
        for name in ("torch", "transformers", "sklearn")
    },
    "chromium": Requirement(
        "Chromium (install it and .[oracles])",
        lambda: find_chromium() and find_spec("playwright"),
        fixtures=("chromium",),
    ),
    "mpi": Requirement(
        "MPI (install it and .[mpi])",
        lambda: shutil.which("mpiexec") and find_spec("mpi4py"),
        fixtures=("mpiexec",),
    ),
    "real-data": Requirement(
        "real data (set PYNEURO_TEST_DATA)",
        lambda: os.environ.get("PYNEURO_TEST_DATA"),
        fixtures=("real_data",),
    ),
    # Expensive variants of tests that run anyway. CI runs them, unlike those marked slow.
    "extended": Requirement(
        "an extended run (set PYNEURO_TEST_EXTENDED=1)",
        lambda: os.environ.get("PYNEURO_TEST_EXTENDED"),
    ),
}


@cache
def is_available(name):
    return name == "python" or bool(REQUIREMENTS[name].check())


def require(name):
    """Skip the running test unless the backend or requirement ``name`` is available."""
    if not is_available(name):
        pytest.skip(f"needs {REQUIREMENTS[name].description}")


def get_requirement_names(item):
    """Return the names of a collected test's requirements, in the order of ``REQUIREMENTS``."""
    marked = {name for marker in item.iter_markers("requires") for name in marker.args}
    if unknown := marked - REQUIREMENTS.keys():
        raise pytest.UsageError(f"{item.nodeid}: unknown requirements {sorted(unknown)}")
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    parameters = {value for value in values if isinstance(value, str)}
    fixtures = set(item.fixturenames)
    return [
        name
        for name, requirement in REQUIREMENTS.items()
        if name in marked
        or not fixtures.isdisjoint(requirement.fixtures)
        or not parameters.isdisjoint(requirement.parameters)
    ]
