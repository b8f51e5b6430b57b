"""Starting real MPI jobs on this machine."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.conftest import Result, cli, text_file, training  # noqa: F401
from tests.requirements import require

ROOT = Path(__file__).parents[2]
PATIENCE = 300  # seconds, after which a job has surely hung

# Open MPI's: run in a container, with more ranks than cores, and speak only through memory.
SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
}


class Launch(subprocess.Popen):
    def result(self):
        out, err = self.communicate(timeout=PATIENCE)
        return Result(self.returncode, out, err)


@pytest.fixture
def mpiexec(fast_backend):
    """Start ``mpiexec -n RANKS python ...``, and see that it does not outlive the test."""
    require("mpi")
    started = []

    def start(ranks, *arguments, options=()):
        command = ["mpiexec", *options, "-n", ranks, sys.executable, *arguments]
        environment = {**os.environ, **SETTINGS, "PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"}
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(Launch(list(map(str, command)), env=environment, encoding="utf-8", **pipes))
        return started[-1]

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # as in ``spawn``
    yield start
    signal.signal(signal.SIGINT, handler)
    for process in started:
        with process:
            process.terminate()
