# %% [markdown]
# # One kernel, from Python to Cython to CUDA
#
# A **kernel** is a small function that does a network's heavy arithmetic. The busiest is
# the matrix product. In this lesson it goes from Python loops to compiled code to a
# graphics card. At each stage we check the answer first, and only then start the clock.

# %%
import math
import random
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import pyneuro as pn
from pyneuro import plots
from pyneuro.teach.compiling import CompileError, compile_cython
from pyneuro.teach.course import show

Matrix = list[list[float]]
Kernel = Callable[[Any, Any], Any]  # takes two matrices, and gives their product

# %% [markdown]
# ## By hand
#
# Entry (i, j) of a product is the dot product of row i of a and column j of b. That makes
# three loops, one inside another.


# %%
def python_matmul(a: Matrix, b: Matrix) -> Matrix:
    c = [[0.0] * len(b[0]) for _ in a]
    for i in range(len(a)):
        for j in range(len(b[0])):
            for k in range(len(b)):
                c[i][j] += a[i][k] * b[k][j]
    return c


a, b = [[1.0, 2.0], [3.0, 4.0]], [[5.0, 6.0], [7.0, 8.0]]
print(python_matmul(a, b))
assert python_matmul(a, b) == [[19, 22], [43, 50]]

python_verdict = pn.check_kernel("matmul", python_matmul)
print(python_verdict)

# %% [markdown]
# ## By the engine
#
# pyneuro's `python` backend has much the same loops, and they are the definition of the
# product. The faster backends are tested against it, and a trace can repeat that test on
# any one number.

# %%
A, B = pn.tensor(a), pn.tensor(b)
with pn.explain() as trace:
    C = A @ B
print(trace.why(C, (1, 0)))
assert C.tolist() == python_matmul(a, b)

# %% [markdown]
# ## A fair clock
#
# A product of two n × n matrices takes n³ multiplications and n³ additions. We count speed
# in **GFLOPS**, billions of these operations a second. Other programs can only slow a run
# down, so we keep the best of several.
#
# Each stage holds its matrices in its own way. `load` converts them before the clock starts.

# %%
stages: dict[str, tuple[Kernel, Callable[[Any], Any]]] = {}
speeds: dict[str, float] = {}


def measure(name: str, n: int) -> float:
    kernel, load = stages[name]
    a, b = np.random.default_rng(0).standard_normal((2, n, n), dtype=np.float32)
    loaded = load(a), load(b)

    result = kernel(*loaded)
    result = result if isinstance(result, list) else result.tolist()
    assert np.allclose(result, a.astype(float) @ b, atol=1e-5 * n), f"{name} is wrong"

    best, deadline = math.inf, time.perf_counter() + 0.2
    while (start := time.perf_counter()) < deadline or best == math.inf:
        kernel(*loaded)
        best = min(best, time.perf_counter() - start)
    gflops = 2 * n**3 / best / 1e9
    print(f"{name:15} right at n = {n}: {1000 * best:9.3f} ms, {gflops:9.3f} GFLOPS")
    return gflops


def add_stage(name: str, kernel: Kernel, load: Callable[[Any], Any]) -> None:
    stages[name] = kernel, load
    speeds[name] = measure(name, 128)


add_stage("Python loops", python_matmul, np.ndarray.tolist)

# %% [markdown]
# ## Cython
#
# Very little of that time went on arithmetic. For every `*` and `+`, Python finds out what
# kind of objects it has, and makes a new object for the answer.
#
# **Cython** is Python with types. Told that i is a whole number and that a is a block of
# 4-byte floats, it translates the loops into C, which a compiler turns into the processor's
# own instructions. `float[:, ::1]` means a matrix that is stored row after row.
#
# `compile_cython` saves the source as `kernel.pyx` in a temporary folder, and has
# setuptools build it. In a project of your own, you would write this `setup.py` and run
# `python setup.py build_ext --inplace`:
#
#     from Cython.Build import cythonize
#     from setuptools import setup
#
#     setup(ext_modules=cythonize("kernel.pyx"))

# %%
CYTHON_SOURCE = """
import numpy as np

def matmul(float[:, ::1] a, float[:, ::1] b):
    cdef float[:, ::1] c = np.zeros((a.shape[0], b.shape[1]), dtype=np.float32)
    cdef Py_ssize_t i, j, k
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            for k in range(b.shape[0]):
                c[i, j] += a[i, k] * b[k, j]
    return np.asarray(c)
"""


def on_lists(kernel: Kernel, load: Callable[..., Any] = np.array) -> Kernel:
    """The grader hands out lists, and a compiled kernel takes arrays."""

    def matmul(a: Matrix, b: Matrix) -> Any:
        return kernel(load(a, dtype=np.float32), load(b, dtype=np.float32)).tolist()

    return matmul


try:
    compiled = compile_cython(CYTHON_SOURCE, fast=True)
except CompileError as error:
    print("The Cython stage was not run:", error)
else:
    cython_verdict = pn.check_kernel("matmul", on_lists(compiled.matmul))
    print(cython_verdict)
    add_stage("Cython loops", compiled.matmul, np.array)

# %% [markdown]
# ## Why pyneuro's is faster still
#
# pyneuro's `cython` backend is written in the same language, and does the same 2n³
# operations.

# %%
if "cython" in pn.available_backends():
    add_stage("pyneuro cython", pn.matmul, lambda m: pn.tensor(m, backend="cython"))
else:
    print("The cython backend was not timed. `pyneuro info` says why it is missing.")

# %% [markdown]
# The difference is that the plain loops keep the processor waiting, and these do not.
#
# 1. **Order.** Memory arrives in runs of neighbouring numbers. Walking down a column of b
#    uses one number from each run. Walking along a row uses them all.
# 2. **Vectors.** One instruction can multiply and add 4, 8 or 16 neighbours at once.
# 3. **Registers.** Each addition to `c[i, j]` must wait for the one before. pyneuro works on
#    a tile of many entries of c at once, and holds them in the processor's registers. Each
#    number that it fetches is used several times.
# 4. **Caches.** It cuts large matrices into blocks that fit in the small, fast memory next
#    to the processor.
# 5. **Cores.** It shares a large product among them all.
#
# In pyneuro's source, `ext/tile.pyx` and `ext/matmul.pyx` do this. In the exercise you will
# win the first two for yourself.

# %% [markdown]
# ## CUDA
#
# No entry of c depends on another. A graphics card, or **GPU**, makes use of that by running
# thousands of **threads** at once. You write the work of one thread, and the two outer loops
# disappear. Threads run in no fixed order, which we can act out in Python.

# %%
c = [[0.0, 0.0], [0.0, 0.0]]


def one_thread(i: int, j: int) -> None:
    c[i][j] = sum(a[i][k] * b[k][j] for k in range(2))


threads = [(i, j) for i in range(2) for j in range(2)]
random.Random(0).shuffle(threads)
for i, j in threads:
    one_thread(i, j)
    print(f"After thread {i, j}: {c}")
assert c == python_matmul(a, b)

# %% [markdown]
# Here is the same in **CUDA**, the C++ of NVIDIA's cards. Threads are started in blocks, here
# of 16 × 16, and each works out its own i and j. Whole blocks may overhang the matrix, so
# the spare threads must do nothing. The CuPy library compiles the source and launches it.

# %%
CUDA_SOURCE = """
extern "C" __global__
void matmul(const float* a, const float* b, float* c, int rows, int inner, int columns) {
    int i = blockIdx.y * blockDim.y + threadIdx.y;
    int j = blockIdx.x * blockDim.x + threadIdx.x;  // neighbours read neighbours in b
    if (i >= rows || j >= columns) return;
    float total = 0;
    for (int k = 0; k < inner; k++)
        total += a[i * inner + k] * b[k * columns + j];
    c[i * columns + j] = total;
}
"""

if "cupy" in pn.available_backends():
    import cupy

    launch = cupy.RawKernel(CUDA_SOURCE, "matmul")

    def cuda_matmul(a: Any, b: Any) -> Any:
        (rows, inner), columns = a.shape, b.shape[1]
        c = cupy.empty((rows, columns), dtype=np.float32)
        blocks = math.ceil(columns / 16), math.ceil(rows / 16)
        sizes = np.int32(rows), np.int32(inner), np.int32(columns)
        launch(blocks, (16, 16), (a, b, c, *sizes))
        pn.cuda.synchronize()  # a launch returns at once; the clock must wait for the answer
        return c

    def pyneuro_matmul(a: pn.Tensor, b: pn.Tensor) -> pn.Tensor:
        c = a @ b
        pn.cuda.synchronize()
        return c

    cuda_verdict = pn.check_kernel("matmul", on_lists(cuda_matmul, cupy.array))
    print(cuda_verdict)
    add_stage("CUDA threads", cuda_matmul, cupy.array)
    add_stage("pyneuro cupy", pyneuro_matmul, lambda m: pn.tensor(m, backend="cupy"))
else:
    print("The CUDA stage was not run: it needs an NVIDIA GPU and the cupy backend.")
    print("`pyneuro info` says what is missing.")

title = "A product of 128 × 128 matrices"
gflops = [*speeds.values()]
figure = plots.plot_bars([*speeds], gflops, log=True, xlabel="GFLOPS", title=title)
show(figure, "stages")

# %% [markdown]
# ## Experiment
#
# The winner's lead depends on the size. On tiny matrices, the cost of making the call is all
# that counts, and a GPU is costly to call. On large ones, plain loops outgrow the caches.
# Change `SIZE`. The Python loops sit out above 200, where they would keep you waiting.

# %%
SIZE = 512  # try 4, 32 or 700

for name in stages:
    if name != "Python loops" or SIZE <= 200:
        measure(name, SIZE)

# %% [markdown]
# ## Exercise
#
# Write your own Cython kernel, in place of the `raise` line in the source. Use the three
# loops from above, but put j innermost. It then walks along rows of b and c, and the
# compiler can use vector instructions. Read `a[i, k]` into `a_ik` before that loop starts.
#
# Your kernel is graded with **bounds checks** on, so that a wrong index gives an error and
# not a crash. Once it passes, it is compiled again for speed, and both builds are timed.


# %%
def my_source() -> str:
    return """
import numpy as np

def matmul(float[:, ::1] a, float[:, ::1] b):
    cdef float[:, ::1] c = np.zeros((a.shape[0], b.shape[1]), dtype=np.float32)
    cdef Py_ssize_t i, j, k
    cdef float a_ik
    raise NotImplementedError
    return np.asarray(c)
"""


try:
    checked = compile_cython(my_source())
except CompileError as error:
    print("Your kernel was not graded:", error)
else:
    verdict = pn.check_kernel("matmul", on_lists(checked.matmul))
    print(verdict)
    if verdict:
        add_stage("yours, safe", checked.matmul, np.array)
        add_stage("yours", compile_cython(my_source(), fast=True).matmul, np.array)
        for name in ("Cython loops", "pyneuro cython"):
            if name in speeds:
                ratio = speeds["yours"] / speeds[name]
                print(f"Yours has {ratio:.2f} times the speed of {name}.")
