"""Measures the processor's peak, by compiling peak.pyx for it. Prints FLOP/s and bytes/s."""

import subprocess
import sys
import sysconfig
import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from turns import seconds_a_call

HERE = Path(__file__).resolve().parent


def measure(threads, simd, dtype):
    with tempfile.TemporaryDirectory() as folder:
        source, ext = f"{folder}/peak.c", f"-I{HERE.parent / 'ext'}"
        cython = [sys.executable, "-m", "cython", "-3", ext, HERE / "peak.pyx", "-o", source]
        subprocess.run(cython, check=True)
        flags = ["-mavx2", "-mfma"] if simd == "avx2" else ["-march=native"]
        flags += [f"-DREAL_BYTES={np.dtype(dtype).itemsize}", f"-I{sysconfig.get_path('include')}"]
        flags += ["-O3", "-fopenmp", "-shared", "-fPIC", ext]
        subprocess.run(["cc", *flags, source, "-o", f"{folder}/peak.so"], check=True)
        sys.path.insert(0, folder)
        peak = import_module("peak")
    memory = np.ones(2**30, np.uint8)
    loops = (
        partial(peak.multiply_add, 5_000_000, threads, 0.5),
        partial(peak.read, memory.ctypes.data, memory.size, threads),
    )
    return [loop()[0] / seconds_a_call(loop, 1) for loop in loops]


if __name__ == "__main__":
    print(*measure(int(sys.argv[1]), sys.argv[2], sys.argv[3]))
