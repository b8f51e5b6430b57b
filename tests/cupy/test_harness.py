"""The host harness catches what it is there to catch, and the engine's own tests pass on it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pyneuro as pn
from pyneuro.backends import Reduction
from tests.cupy.host import host_backend
from tests.cupy.test_strategies import attention_cases, scatter_cases, sorting_cases
from tests.kernels import memory
from tests.kernels.cases import TABLE, attention, recurrent, reductions, softmax
from tests.kernels.conftest import load
from tests.kernels.draw import FLOAT32, Draw
from tests.kernels.running import Oracle, run

ROOT = Path(__file__).parents[2]

CASES = {
    "softmax": lambda draw: softmax.of(draw, softmax.softmax, draw.normal(2, 1500)),
    "attention": lambda draw: attention.random_attention(draw, (1, 1, 20, 130, 8, 8)),
    "lstm": lambda draw: recurrent.lstm_case(draw, 3, 2, 100),
    "reduce": lambda draw: reductions.reduce_case(draw, Reduction.MAX, draw.normal(9, 99, 1)),
}
MUTATIONS = {
    "a barrier before reading": ("softmax", r"sync_block\(\);(\s+return lane)", r"\1"),
    "a barrier before reuse": ("softmax", r"sync_block\(\);(\s+if \(lane == 0\))", r"\1"),
    "a shuffle in part of a warp": (
        "softmax",
        r"(value = both\(value, sh)",
        r"if (threadIdx.x) \1",
    ),
    "an entry past the end": ("softmax", r"i < n(; i \+= size\) action)", r"i <= n\1"),
    "an extra parameter": ("softmax", r"(void softmax\(Team team,)", r"\1 i64,"),
    "a barrier between tiles": ("attention", r"(Source other\) {\s+)sync_block\(\);", r"\1"),
    "a total that does not fade": ("attention", r"total\[i\] \*= fade;", ""),
    "the wait for other blocks": ("lstm", r"\(round \+ 1\) \* split.slices", "0"),
    "a wait that never ends": ("lstm", r"\(round \+ 1\) \* split.slices", "99"),
    "too little shared memory": ("reduce", r"shared_memory<Result>\(\)", r"\g<0> + 32"),
}


@pytest.mark.parametrize("mutation", MUTATIONS)
def test_a_broken_kernel_fails(torch, mutation):
    name, pattern, replacement = MUTATIONS[mutation]
    case, edits = CASES[name](Draw(0, FLOAT32)), []

    def mutate(code):
        code, count = re.subn(pattern, replacement, code)
        edits.append(count)
        return code

    def check(backend):
        for _ in range(3):  # once in each order of the threads
            Oracle(torch, case).check(run(backend, case))

    check(load(host_backend))
    broken = load(host_backend, edit=mutate)
    with pytest.raises(AssertionError):
        check(broken)
    assert any(edits)


def test_the_arrays_are_cupys_and_cannot_compute(host):
    array = pn.ones(2, 3)._array
    assert type(array) is pytest.importorskip("cupy").ndarray
    with pytest.raises(TypeError, match="Implicit conversion"):
        np.asarray(array)


def test_a_capture_may_not_allocate_wait_or_leave_a_branch_loose(host):
    main, side, *_ = (lane.stream for lane in host.capture_lanes)
    x = pn.ones(1)
    main.begin_capture()
    for forbidden in (lambda: pn.empty(1), x.item, x.zero_, pn.cuda.synchronize):
        with pytest.raises(AssertionError, match="while a stream captures"):
            forbidden()
    side.wait_event(main.record(host.device.cupy.cuda.Event()))
    side.submit(print)
    with pytest.raises(RuntimeError, match="Unjoined"):
        main.end_capture()


def test_the_stand_ins_offer_nothing_that_cupy_lacks(host):
    cupy, gpu = pytest.importorskip("cupy"), host.device.cupy
    pairs = [
        (gpu.cuda.runtime, cupy.cuda.runtime, set()),
        (gpu.cuda.Stream.null, cupy.cuda.Stream.null, {"submit", "pending"}),
        (host.transfer._kernel, cupy.RawKernel, set()),
        (gpu.cuda, cupy.cuda, set()),
    ]
    for stand_in, real, own in pairs:
        assert {name for name in dir(stand_in) if name[0] != "_"} - own <= set(dir(real))


def run_python(*arguments, **variables):
    command, environment = [sys.executable, *arguments], os.environ | variables
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    return done.returncode, (done.stdout + done.stderr)[-9000:]


def test_the_engines_edge_cases(host):
    files = [f"tests/autograd/test_{name}.py" for name in ("engine", "numbers", "views_and_writes")]
    options = "-q", "-x", "-p", "no:cacheprovider", "--host-gpu", "--gpu", "--no-skips"
    status, output = run_python("-m", "pytest", *options, *files, "tests/capture", "tests/optim")
    assert status == 0, output
    assert "skipped" not in output


def run_without_guards():
    """Each array is then an allocation of its own, so AddressSanitizer sees one entry too many."""
    memory.GUARD_BYTES = 0
    backend, draw = host_backend(), Draw(0, FLOAT32)
    cases = [case for entry in TABLE.values() for case in entry.cases("drawn", entry.dtypes[0])]
    for case in (*cases, *attention_cases(draw), *sorting_cases(draw), *scatter_cases(draw)):
        run(backend, case)
    print("All clean. Now for a kernel that reads too far.", flush=True)
    too_far = host_backend(edit=lambda code: code.replace("peak, scores[i]", "peak, scores[i + 1]"))
    run(too_far, CASES["softmax"](draw))


def test_under_address_sanitizer(host):
    def library(name):
        return subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()

    _, output = run_python(
        "-c",
        f"import {__name__} as here; here.run_without_guards()",
        LD_PRELOAD=f"{library('libasan.so')} {library('libstdc++.so')}",
        ASAN_OPTIONS="detect_leaks=0",
    )
    assert re.search(r"(?s)All clean.*heap-buffer-overflow", output), output
