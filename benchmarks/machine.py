"""The machine that a benchmark runs on: what it may use, and the most that it can do."""

import os
import resource
import subprocess
import sys
from pathlib import Path


def limit_machine(threads, simd="best"):
    """Hold every engine that starts from now on to some cores and an instruction set."""
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # either would handicap NumPy
        os.environ.pop(name, None)
    os.environ["OMP_NUM_THREADS"] = str(threads)
    if hasattr(os, "sched_setaffinity"):  # JAX has no setting for this
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    if simd == "avx2":
        os.environ |= {
            "PYNEURO_SIMD": "avx2",
            "ATEN_CPU_CAPABILITY": "avx2",
            "MKL_ENABLE_INSTRUCTIONS": "AVX2",
            "ONEDNN_MAX_CPU_ISA": "AVX2",
            "OPENBLAS_CORETYPE": "Haswell",
            "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
        }


def peak_rates(threads, simd="best", dtype="float32"):
    """The FLOP and the bytes from memory that this many cores can get through in a second."""
    command = [sys.executable, Path(__file__).with_name("peak.py"), str(threads), simd, dtype]
    return [float(word) for word in subprocess.check_output(command).split()]


def peak_megabytes():
    """The most memory that this process has held."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    with open("/proc/self/status") as status:  # getrusage would count the parent's memory too
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 2**10
