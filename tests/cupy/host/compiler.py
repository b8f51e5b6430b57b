"""Builds the CUDA sources for the host. The builds are kept in pytest's cache folder."""

import ctypes
import hashlib
import os
import subprocess
import threading
from functools import cache
from pathlib import Path

from pyneuro.backends.cupy.sources import read

HERE = Path(__file__).parent
BUILDS = HERE.parents[2] / ".pytest_cache" / "host-kernels"

FLAGS = ["-std=c++17", "-O1", "-shared", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing", "-w"]
if " fma " in Path("/proc/cpuinfo").read_text():
    FLAGS.append("-mfma")

# AddressSanitizer cannot follow the fibers' stacks, so it watches only the heap.
SANITIZE = ["-fsanitize=address,alignment", "-fno-sanitize-recover=all", "--param=asan-stack=0"]
IS_SANITIZED = hasattr(ctypes.CDLL(None), "__asan_init")


class EntryPoint(ctypes.Structure):
    _fields_ = (
        ("run", ctypes.c_void_p),
        ("argument_size", ctypes.c_int64),
        ("most_threads", ctypes.c_int64),
    )


def build(source, *flags):
    source = source.replace('#include "fibers.h"', (HERE / "fibers.h").read_text("utf-8"))
    flags = [*FLAGS, *flags, *(SANITIZE if IS_SANITIZED else [])]
    path = BUILDS / f"{hashlib.sha256(repr([source, flags]).encode()).hexdigest()[:24]}.so"
    if not path.exists():
        BUILDS.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{threading.get_native_id()}")
        environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        command = ["g++", *flags, "-x", "c++", "-", "-o", unfinished]
        subprocess.run(command, input=source.encode(), env=environment, check=True)
        unfinished.replace(path)
    return path


@cache
def scheduler():
    """Its ``launch`` holds the GIL, for the scheduler serves one grid at a time."""
    path = build((HERE / "fibers.cpp").read_text("utf-8"), "-O2")
    launch = ctypes.PyDLL(path, ctypes.RTLD_GLOBAL).launch
    launch.argtypes = [ctypes.POINTER(EntryPoint), ctypes.c_char_p, *[ctypes.c_int64] * 5]
    launch.restype = ctypes.c_char_p
    return launch


@cache
def library(code):
    assert code.count(read("threads.cuh")) == 1
    for header in HERE.glob("*.cuh"):
        code = code.replace(read(header.name), header.read_text("utf-8"))
    scheduler()
    return ctypes.CDLL(build(code))
