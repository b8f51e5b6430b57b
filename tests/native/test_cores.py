"""How many threads the kernels use."""

import os
import sys

import pytest

from pyneuro.backends.cython import cores

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")


def version_1(quota, group=""):
    return {f"cpu/{group}/cpu.cfs_quota_us": quota, f"cpu/{group}/cpu.cfs_period_us": 100_000}


@pytest.fixture
def eight_cores(monkeypatch, linux_files):
    monkeypatch.setattr(cores, "_cores", lambda process: 8)
    for name in "OMP_NUM_THREADS", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS":
        monkeypatch.delenv(name, raising=False)


@pytest.mark.usefixtures("eight_cores")
@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {}, 8),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "250000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "9900000 100000"}, 8),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "100000 50000"}, 2),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "600000 100000"}, 3),
        ("0::/a/b", {"a/other/cpu.max": "100000 100000"}, 8),
        ("3:cpu,cpuacct:/", version_1(-1), 8),
        ("3:cpu,cpuacct:/docker/seen-from-outside", version_1(400_000), 4),
        ("4:cpuset:/x\n3:cpu:/a/b\n0::/", version_1(500_000, "a") | version_1(100_000, "x"), 5),
    ],
)
def test_threads_keep_to_the_tightest_quota(linux_files, membership, files, expected):
    linux_files(membership, files)
    assert cores.default_threads() == expected


@pytest.mark.usefixtures("eight_cores")
@pytest.mark.parametrize(
    ("variable", "expected"),
    [("3", 3), (" 3 ", 3), ("+3", 3), ("3,2", 3), ("12", 12)]
    + [(meaningless, 8) for meaningless in ("", "0", "-1", "2.5", "all", ",2")],
)
def test_threads_follow_the_variable(monkeypatch, variable, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert cores.default_threads() == expected


@pytest.mark.usefixtures("eight_cores")
def test_the_variable_does_not_lift_a_quota(linux_files, monkeypatch):
    linux_files("0::/", {"cpu.max": "200000 100000"})
    monkeypatch.setenv("OMP_NUM_THREADS", "6")
    assert cores.default_threads() == 2


@pytest.mark.usefixtures("eight_cores")
@pytest.mark.parametrize(
    ("ranks", "own", "quota", "expected"),
    [
        (2, 8, "max", 4),
        (3, 8, "max", 2),
        (16, 8, "max", 1),
        (2, 4, "max", 4),
        (2, 1, "max", 1),
        (2, 8, 400_000, 2),
    ],
)
def test_ranks_divide_the_launchers_cores(linux_files, monkeypatch, ranks, own, quota, expected):
    linux_files("0::/", {"cpu.max": f"{quota} 100000"})
    monkeypatch.setattr(cores, "_cores", lambda process: own if process == os.getpid() else 8)
    monkeypatch.setenv("MPI_LOCALNRANKS", str(ranks))
    assert cores.default_threads() == expected


THREADS_STARTED = """
import os, pyneuro as pn
before = len(os.listdir("/proc/self/task"))
x = pn.ones(300, 300)
assert (x @ x).sum().item() == 300**3
print(len(os.listdir("/proc/self/task")) - before)
"""


@on_linux
def test_no_more_threads_start_than_are_allowed(run_script):
    assert run_script(THREADS_STARTED, OMP_NUM_THREADS="1").stdout == "0\n"
    assert run_script(THREADS_STARTED, OMP_THREAD_LIMIT="1").stdout == "0\n"


CROWDED = """
import os, time, numpy as np
from pyneuro.backends.cython.backend import CythonBackend
matmul = CythonBackend(threads=32).kernels.matmul
from _pyneuro_native.binding import OPENMP, threads_now

x = np.random.default_rng(0).normal(size=(200, 200))
first, out = np.empty_like(x), np.empty_like(x)
assert threads_now(32) == 32
matmul(x, x, first)
for thread in os.listdir("/proc/self/task"):
    os.sched_setaffinity(int(thread), {min(os.sched_getaffinity(0))})
while OPENMP and threads_now(32) == 32:
    matmul(x, x, out)
matmul(x, x, out)
assert np.array_equal(out, first)
while threads_now(32) < 32:
    time.sleep(0.01)
"""


@on_linux
def test_threads_that_get_in_each_others_way_step_back_for_a_while(run_script):
    """The threads are put on one core. The script ends only if they become fewer, and then all."""
    run_script(CROWDED)
