"""What the tests of the compiled kernels' surroundings share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import pyneuro
from pyneuro.backends import machine

HUNG_SECONDS = 300  # for scripts that take a second or two


@pytest.fixture
def run_script(fast_backend):
    """Run Python source in a new process on the cython backend, and give its outcome."""

    def run(source, *, under=(), check=True, **variables):
        paths = [str(Path(pyneuro.__file__).parents[1]), os.environ.get("PYTHONPATH")]
        variables = {
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "PYNEURO_BACKEND": fast_backend,
            "OMP_NUM_THREADS": "2",
        } | variables
        outcome = subprocess.run(
            [*under, sys.executable, "-c", source],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=HUNG_SECONDS,
        )
        assert not check or outcome.returncode == 0, outcome.stderr
        return outcome

    return run


@pytest.fixture
def linux_files(tmp_path, monkeypatch):
    """Stands in for /proc and /sys/fs/cgroup. Takes this process's groups, and their files."""
    monkeypatch.setattr(machine, "_PROC", tmp_path / "proc")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)

    def write(membership, files):
        for name, text in {"proc/self/cgroup": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write
