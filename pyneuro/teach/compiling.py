"""Compile a student's Cython through setuptools, and import the result."""

import hashlib
import importlib.util
import subprocess
import sys
import textwrap
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

_SETUP = """\
import os
from Cython.Build import cythonize
from setuptools import Extension, setup

flags = [] if os.name == "nt" else ["-g0", {level!r}]
extension = Extension({name!r}, ["kernel.pyx"], extra_compile_args=flags)
directives = dict(language_level=3, boundscheck={check_bounds}, wraparound=False)
setup(ext_modules=cythonize([extension], compiler_directives=directives, quiet=True))
"""


class CompileError(Exception):
    """The source has a mistake, or this machine lacks a tool. The message says which."""


def compile_cython(source: str, *, fast: bool = False) -> ModuleType:
    """Build a module from Cython source, in a temporary folder.

    By default the build is quick, and an index outside an array or below 0 raises ``IndexError``.
    With ``fast``, the compiler optimises, and such an index may crash Python.
    """
    missing = [name for name in ("Cython", "setuptools") if not importlib.util.find_spec(name)]
    if missing:
        names = " and ".join(missing)
        raise CompileError(f'compiling needs {names}: pip install "pyneuro[teach]"')
    try:
        return _build(textwrap.dedent(source), fast)
    except CompileError as error:
        _check_compiler()
        raise CompileError(f"the source has a mistake.\n{error}") from None


def _check_compiler() -> None:
    """If even an empty module fails, the student's source is not to blame."""
    try:
        _build("", fast=False)
    except CompileError as error:
        raise CompileError(
            "compiling needs a C compiler and Python's headers. Install build-essential and "
            "python3-dev on Debian or Ubuntu, the Xcode command line tools on macOS, or the "
            f"Microsoft C++ Build Tools on Windows. The build said:\n{error}"
        ) from None


@cache
def _build(source: str, fast: bool) -> ModuleType:
    # Python never reloads a compiled module, so each version of the source has a name of its own.
    name = "kernel_" + hashlib.sha256(f"{fast}{source}".encode()).hexdigest()[:12]
    level = "-O3" if fast else "-O0"  # below -O3, gcc gives few loops vector instructions
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:  # Windows locks a loaded file
        folder = Path(scratch)
        (folder / "kernel.pyx").write_text(source, "utf-8")
        setup = _SETUP.format(name=name, level=level, check_bounds=not fast)
        (folder / "setup.py").write_text(setup, "utf-8")
        command = [sys.executable, "-X", "utf8", "setup.py", "-q", "build_ext", "--inplace"]
        build = subprocess.run(
            command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace"
        )
        if build.returncode != 0:
            # After the compiler's own message comes a traceback through the build tools.
            message, _, traceback = build.stderr.partition("Traceback (most recent call last)")
            raise CompileError(message.strip() or traceback.strip().rpartition("\n")[2])
        (library,) = folder.glob(f"{name}.*")
        spec = importlib.util.spec_from_file_location(name, library)
        assert spec is not None
        assert spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
