"""Command-line options, and the fixtures that every test file shares."""

import os
import random
import sys
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import pyneuro as pn
from pyneuro.backends import BACKEND_NAMES, find_backend, switch, use_backend, why_missing
from pyneuro.backends.cython.cores import default_threads
from tests.cupy.host import host_backend
from tests.requirements import require
from tests.selection import SelectionPlugin

SEED = 2718  # not one that a test would choose, so a seeding that does nothing still shows
MAX_WORKER_COUNT = 8  # each worker imports every library and collects every test

# Defaults under pytest-xdist. Each core already runs a worker, so tests that ask for more threads
# need idle ones to sleep and not spin.
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OMP_WAIT_POLICY": "passive",
    "OPENBLAS_NUM_THREADS": "1",
}

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    max_examples=30,
    deadline=None,  # this and the next go by the clock
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips",
        action="store_true",
        help="fail on any skip but a missing GPU or instruction set",
    )
    parser.addoption(
        "--gpu", action="store_true", help="run only the tests that need a GPU, and insist on one"
    )
    parser.addoption(
        "--host-gpu",
        action="store_true",
        help="give the name cupy to the host harness of tests/cupy/host, which is not a GPU",
    )
    parser.addoption(
        "--no-pool",
        action="store_true",
        help="give each GPU array an allocation of its own, whose ends compute-sanitizer can see",
    )


@pytest.hookimpl(tryfirst=True)  # before pytest-xdist reads its options
def pytest_cmdline_main(config):
    """Run the whole suite in one worker process per core, and a selection in this process."""
    option = config.option
    if not config.pluginmanager.hasplugin("xdist") or hasattr(config, "workerinput"):
        return
    is_selection = option.file_or_dir or option.keyword or option.markexpr != "not slow"
    is_interactive = option.usepdb or option.trace or option.capture == "no"
    if option.numprocesses is None and not (is_selection or is_interactive or option.gpu):
        worker_count = min(default_threads(), MAX_WORKER_COUNT)
        option.numprocesses = worker_count if worker_count > 1 else 0
    if option.numprocesses:
        os.environ.update(WORKER_ENVIRONMENT | dict(os.environ))
        if option.dist == "no":
            option.dist = "worksteal"  # keeps adjacent tests, which share caches, in one worker


def pytest_configure(config):
    config.pluginmanager.register(SelectionPlugin(config))
    if config.getoption("--host-gpu"):
        switch._LOADERS["cupy"] = cache(host_backend)
    if config.getoption("--gpu") and (reason := why_missing("cupy")):
        raise pytest.UsageError(f"--gpu: {reason}")
    if config.getoption("--no-pool"):
        import_module("cupy").cuda.set_allocator(None)


def _seed_every_generator():
    pn.manual_seed(SEED)
    random.seed(SEED)
    np.random.seed(SEED)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(SEED)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    _seed_every_generator()  # for fixtures that several tests share, which are made before ours


@pytest.fixture(autouse=True)
def seeded_generators():
    """A test draws the same numbers on every run, whichever tests came before it."""
    _seed_every_generator()


@pytest.fixture(params=BACKEND_NAMES)
def backend(request):
    """Run the test once on each backend, which is the current one meanwhile."""
    require(request.param)
    with use_backend(request.param):
        yield request.param
    find_backend(request.param).synchronize()  # a GPU's late error belongs to this test


@pytest.fixture
def raises(backend):
    """``pytest.raises`` for an error that a kernel finds, which a GPU holds until the next read."""

    @contextmanager
    def raises_by_the_next_read(error, match):
        with pytest.raises(error, match=match):  # noqa: PT012
            yield
            find_backend(backend).synchronize()

    return raises_by_the_next_read


@pytest.fixture
def cpu_only(backend):
    """For a test of memory that is shared with NumPy: a CPU backend stands in for a GPU."""
    with use_backend("cpu"):
        yield


@pytest.fixture
def fast_backend():
    """Run a test that would take too long in plain Python on the cython backend."""
    require("cython")
    with use_backend("cython"):
        yield "cython"


@pytest.fixture
def gpu(pytestconfig):
    """The name of the cupy backend, for a test that only a real GPU can run."""
    if pytestconfig.getoption("--host-gpu"):
        pytest.skip("needs a GPU, and not the harness")
    require("cupy")
    return "cupy"


@pytest.fixture(scope="session")
def torch():
    """PyTorch, the independent oracle."""
    return pytest.importorskip("torch")


@pytest.fixture(scope="session")
def real_data():
    """The directory of real corpora that PYNEURO_TEST_DATA names."""
    require("real-data")
    return Path(os.environ["PYNEURO_TEST_DATA"])
