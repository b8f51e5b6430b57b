"""The lessons from ``rnn`` to ``kernels``: their graders and their CUDA."""

import ctypes
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro.backends import switch
from pyneuro.models.decoding.choice import nucleus
from pyneuro.teach.course.catalogue import find_lesson
from pyneuro.teach.solutions import attention, decoding, seq2seq
from tests.teach.lesson_runs import run

# The graders


def softmax(scores):
    exps = np.exp(scores)
    return exps / exps.sum(axis=-1, keepdims=True)


def causal(Q, K, divisor):
    scores = np.array(Q) @ np.array(K).T / divisor
    return softmax(np.where(np.tri(len(Q)), scores, -np.inf))


def top_p(probs, p, rescale=True, keep_the_last=True):
    probs, order = np.array(probs), np.argsort(probs)[::-1]
    totals = probs[order].cumsum()
    probs[order[totals - probs[order] >= p if keep_the_last else totals > p]] = 0
    return [x / sum(probs.tolist()) for x in probs.tolist()] if rescale else probs


@pytest.mark.parametrize(
    ("grader", "attempt", "advice"),
    [
        (seq2seq, lambda h, s: softmax(np.dot(s, h)), "Those are the weights"),
        (seq2seq, lambda h, s: np.dot(s, h) @ s, "through softmax"),
        (seq2seq, lambda h, s: np.exp(np.dot(s, h)) @ s, "add up to 1"),
        (seq2seq, lambda h, s: np.mean(s, axis=0), "plain average"),
        (attention, lambda Q, K: causal(Q, K, 1), "Divide each score"),
        (attention, lambda Q, K: causal(Q, K, len(K[0])), "square root"),
        (attention, lambda Q, K: causal(Q, K, len(K) ** 0.5), "not the number of keys"),
        (attention, lambda Q, K: causal(K, Q, len(K[0]) ** 0.5), "not the other way"),
        (
            attention,
            lambda Q, K: np.tril(softmax(np.inner(Q, K) / len(K[0]) ** 0.5)),
            "before softmax",
        ),
        (decoding, lambda probs, p: top_p(probs, p, rescale=False), "adds up to 1 again"),
        (decoding, lambda probs, p: top_p(probs, p, keep_the_last=False), "past p"),
        (decoding, lambda probs, p: sorted(top_p(probs, p))[::-1], "place that it came from"),
    ],
)
def test_a_common_mistake_gets_its_own_advice(grader, attempt, advice):
    verdict = grader.grade(attempt)
    assert not verdict.passed
    assert advice in verdict.hint


def test_other_right_answers_pass():
    assert seq2seq.grade(lambda h, s: softmax(np.dot(s, h)) @ s)
    assert attention.grade(lambda Q, K: causal(Q, K, len(K[0]) ** 0.5))
    assert decoding.grade(top_p)


def test_the_answers_that_grade_others_agree_with_the_engine(backend):
    pn.manual_seed(0)
    Q, K = pn.randn(4, 3), pn.randn(4, 3)
    blend = F.scaled_dot_product_attention(Q[:1], K, K, scale=1.0)[0]
    assert seq2seq.my_context(Q[0].tolist(), K.tolist()) == pytest.approx(blend.tolist(), abs=1e-5)

    weights = F.scaled_dot_product_attention(Q, K, pn.eye(4), is_causal=True)
    by_hand = pn.tensor(attention.my_causal_weights(Q.tolist(), K.tolist()))
    assert pn.allclose(by_hand, weights, atol=1e-5)

    for p in (0.25, 0.5, 0.6, 0.875, 1.0):
        kept = nucleus(pn.tensor([0.5, 0.375, 0.125]), p)
        expected = (kept / kept.sum()).tolist()
        assert decoding.my_top_p([0.5, 0.375, 0.125], p) == pytest.approx(expected)


# The kernels lesson

ONE_THREAD_AT_A_TIME = """
#define __global__
struct { int x, y; } blockIdx, blockDim, threadIdx;
%s
extern "C" void launch(int across, int down, int wide, int tall,
                       float* a, float* b, float* c, int rows, int inner, int columns) {
    blockDim = {wide, tall};
    for (int block = 0; block < across * down; block++)
        for (int thread = 0; thread < wide * tall; thread++) {
            blockIdx = {block %% across, block / across};
            threadIdx = {thread %% wide, thread / wide};
            matmul(a, b, c, rows, inner, columns);
        }
}
"""


def host_kernel(source, folder):
    """What ``cupy.RawKernel`` gives, made by the C++ compiler. It shows nothing about a GPU."""
    (folder / "kernel.cpp").write_text(ONE_THREAD_AT_A_TIME % source)
    command = ["c++", "-std=c++17", "-O2", "-shared", "-fPIC", "kernel.cpp", "-o", "kernel.so"]
    subprocess.run(command, cwd=folder, check=True)
    library = ctypes.CDLL(str(folder / "kernel.so"))

    def launch(blocks, threads, arguments):
        arrays, sizes = arguments[:3], arguments[3:]
        assert all(array.dtype == np.float32 and array.flags.c_contiguous for array in arrays)
        assert all(isinstance(size, np.int32) for size in sizes)
        library.launch(*blocks, *threads, *(array.ctypes for array in arrays), *map(int, sizes))

    return launch


@pytest.fixture
def quick_kernels(tmp_path, monkeypatch):
    """A copy of the lesson without the teach extra, at a size that overhangs CUDA's blocks."""
    monkeypatch.setitem(sys.modules, "Cython", None)
    script = tmp_path / "lesson_kernels.py"
    script.write_text(find_lesson("kernels").source.replace("SIZE = 512", "SIZE = 37"), "utf-8")
    return script


def test_with_no_tools_each_stage_says_why_and_the_rest_runs(quick_kernels, monkeypatch):
    monkeypatch.setattr(pn, "available_backends", lambda: ["python"])
    result = run(quick_kernels, "--backend", "python")
    for line in (
        'The Cython stage was not run: compiling needs Cython: pip install "pyneuro[teach]"',
        "The cython backend was not timed",
        "The CUDA stage was not run",
        "Python loops    right at n = 37",
        "Your kernel was not graded",
    ):
        assert line in result["output"]
    assert result["files"]


def test_the_cuda_stage_is_right_on_the_host(quick_kernels, fast_backend, tmp_path, monkeypatch):
    if not shutil.which("c++"):
        pytest.skip("needs a C++ compiler")
    cupy = SimpleNamespace(
        array=np.array, empty=np.empty, RawKernel=lambda source, name: host_kernel(source, tmp_path)
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(switch._LOADERS, "cupy", switch._LOADERS["cython"])
    monkeypatch.setattr(pn.cuda, "synchronize", lambda: None)
    assert_that_cuda_ran(run(quick_kernels))


def test_the_cuda_stage_is_right_on_a_gpu(quick_kernels, gpu):
    assert_that_cuda_ran(run(quick_kernels))


def assert_that_cuda_ran(result):
    assert [exercise["passed"] for exercise in result["exercises"]] == [True, True]
    for stage in ("CUDA threads", "pyneuro cupy"):
        assert f"{stage:15} right at n = 37" in result["output"]


@pytest.mark.requires("nvrtc")
def test_nvrtc_compiles_the_cuda_source():
    nvrtc = pytest.importorskip("cupy_backends.cuda.libs.nvrtc")
    pytest.importorskip("cuda.pathfinder").load_nvidia_dynamic_lib("nvrtc")
    (source,) = re.findall(r'CUDA_SOURCE = """(.*?)"""', find_lesson("kernels").source, re.DOTALL)
    program = nvrtc.createProgram(source, "matmul.cu", [], [])
    try:
        nvrtc.compileProgram(program, ["--gpu-architecture=compute_80"])
        assert b".entry matmul(" in nvrtc.getPTX(program)
    finally:
        nvrtc.destroyProgram(program)
