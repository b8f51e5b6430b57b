"""The memory that the process may use, the pool, and refusing what does not fit."""

import gc
import sys

import numpy as np
import pytest

import pyneuro as pn
from pyneuro.backends import machine

GB = 10**9


def version_2(group, limit, used=0, cached=0):
    given_up_on_demand = "active_file", "inactive_file", "slab_reclaimable"
    return {
        f"./{group}/memory.max": limit,
        f"./{group}/memory.current": used,
        f"./{group}/memory.stat": "\n".join(f"{kind} {cached // 3}" for kind in given_up_on_demand),
    }


def version_1(group, limit, used=0, cached=0):
    return {
        f"memory/{group}/memory.limit_in_bytes": limit,
        f"memory/{group}/memory.usage_in_bytes": used,
        f"memory/{group}/memory.stat": f"total_active_file {cached}\ntotal_inactive_file 0",
    }


def meminfo(available, swap):
    return {"proc/meminfo": f"MemAvailable: {available // 1024} kB\nSwapFree: {swap // 1024} kB"}


@pytest.mark.parametrize(
    ("membership", "files", "usable", "free"),
    [
        ("0::/", {}, 16, 16),
        ("0::/", version_2("", "max", 3 * GB), 16, 16),
        ("0::/", version_2("", 4 * GB, 3 * GB), 4, 1),
        ("0::/", version_2("", 4 * GB, 3 * GB, cached=2 * GB), 4, 3),
        ("0::/", version_2("", 4 * GB, 5 * GB), 4, 0),
        ("0::/", {"memory.max": 4 * GB}, 4, 4),
        ("0::/a/b", version_2("a", 8 * GB, 7 * GB) | version_2("a/b", 4 * GB, GB), 4, 1),
        ("4:memory:/a", version_1("a", 2**63 - 4096, GB), 16, 16),
        ("4:memory:/a/b\n0::/", version_1("a", 4 * GB, 3 * GB, cached=GB), 4, 2),
        ("0::/", meminfo(2 * GB, GB), 16, 3),
    ],
)
def test_the_tightest_limit_holds(linux_files, monkeypatch, membership, files, usable, free):
    monkeypatch.setattr(machine, "_installed_memory", lambda: 16 * GB)
    linux_files(membership, files)
    assert machine.usable_memory() == usable * GB
    assert machine.free_memory() == pytest.approx(free * GB, abs=2048)


def test_this_machine_has_some_memory():
    assert GB // 10 < machine.free_memory() <= machine.usable_memory() < 10**6 * GB


@pytest.mark.parametrize("name", ["python", "fast_backend"])
def test_a_tensor_that_does_not_fit_is_refused_with_its_size(request, linux_files, name):
    name = name if name == "python" else request.getfixturevalue(name)
    with pytest.raises(MemoryError, match=r"4,000\.0 TB"):
        pn.zeros(10**15, backend=name)

    # Linux would grant these, and end the process as they were written.
    linux_files("0::/", version_2("", GB, used=GB // 2))
    column = pn.ones(1, 1, backend=name).expand(25_000, 1)
    for make in (
        lambda: pn.zeros(25_000, 25_000, backend=name),
        lambda: column * column.T,
        lambda: column @ column.T,
        lambda: pn.tensor(np.broadcast_to(np.float32(1), (25_000, 25_000)), backend=name),
    ):
        with pytest.raises(MemoryError, match=r"\(25000, 25000\): it needs 2\.5 GB.* 1\.0 GB"):
            make()


def test_tensors_that_fit_one_by_one_are_refused_together(run_script):
    script = """
import pyneuro as pn
pn.backends.machine.usable_memory = lambda: 10**9
kept = []
try:
    while len(kept) < 1000:
        kept.append(pn.empty(5 * 10**6))
except MemoryError:
    print(len(kept))
kept.clear()
pn.empty(200 * 10**6)  # which fits again
"""
    unchecked = machine.UNCHECKED_BYTES // (20 * 10**6)
    assert 50 <= int(run_script(script).stdout) <= 51 + unchecked


def test_waiting_blocks_are_given_back_to_make_room(run_script):
    script = """
import pyneuro as pn
pn.empty(10**8)
answers = iter([False, True])
pn.backends.machine.has_room = lambda size, held: next(answers)
print(len(pn.empty(10**8 // 4)), list(answers))
"""
    assert run_script(script).stdout == "25000000 []\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_waiting_blocks_do_not_count_against_the_next_job(run_script):
    script = """
import resource
import pyneuro as pn
from pyneuro import limits

def resident():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * resource.getpagesize()

pn.ones(1)
ceiling = resident() + 300 * 10**6
pn.backends.machine.free_memory = lambda: ceiling - resident()
kept = pn.ones(50 * 10**6)
print(limits.shortage(tensors=200 * 10**6) is None)
del kept
print(limits.shortage(tensors=200 * 10**6) is None)
"""
    assert run_script(script).stdout.split() == ["False", "True"]


@pytest.mark.usefixtures("fast_backend")
def test_memory_is_used_again_only_once_its_last_view_has_gone():
    gc.collect()  # so that no other test's block comes back meanwhile
    first = pn.ones(12345)
    view, address = first.numpy()[5:], first.numpy().ctypes.data
    del first
    second = pn.zeros(12345)
    assert np.all(view == 1)
    del view
    assert pn.zeros(12345).numpy().ctypes.data == address != second.numpy().ctypes.data


def test_a_large_block_serves_a_somewhat_smaller_size(run_script):
    script = """
import pyneuro as pn
address = pn.empty(15_000_000).numpy().ctypes.data
print(pn.empty(10_000_000).numpy().ctypes.data == address)
"""
    assert run_script(script).stdout == "True\n"
