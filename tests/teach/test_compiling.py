"""Compiling a student's Cython: edits take effect, and each failure names its cause."""

import sys
import tempfile

import numpy as np
import pytest

from pyneuro.teach import compiling
from pyneuro.teach.compiling import CompileError, compile_cython


@pytest.fixture
def toolchain(fast_backend):
    """A machine that built the cython backend has a compiler."""
    pytest.importorskip("Cython")
    pytest.importorskip("setuptools")


def test_an_edit_takes_effect_and_leaves_no_files(toolchain, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    source = """
        def answer(int x):  # × is not ASCII
            return x * {}
    """
    first, second = compile_cython(source.format(2)), compile_cython(source.format(3))
    assert (first.answer(5), second.answer(5)) == (10, 15)
    assert compile_cython(source.format(2)) is first
    assert list(tmp_path.iterdir()) == []


def test_a_wrong_index_is_an_error_by_default(toolchain):
    module = compile_cython("def at(double[::1] x, int i):\n    return x[i]")
    assert module.at(np.arange(3.0), 2) == 2
    for index in (3, -1):
        with pytest.raises(IndexError):
            module.at(np.arange(3.0), index)


def test_a_mistake_is_shown_with_its_line_and_no_traceback(toolchain):
    with pytest.raises(CompileError, match="the source has a mistake") as caught:
        compile_cython("def f():\n    return totl")
    assert "kernel.pyx:2:11: undeclared name not builtin: totl" in str(caught.value)
    assert "Traceback" not in str(caught.value)


def test_a_missing_compiler_is_not_blamed_on_the_source(toolchain, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", str(tmp_path / "no-compiler"))
    monkeypatch.setattr(compiling, "_build", compiling._build.__wrapped__)  # nothing remembered
    with pytest.raises(CompileError, match=r"(?s)needs a C compiler.*no-compiler"):
        compile_cython("x = 1")


@pytest.mark.parametrize("package", ["Cython", "setuptools"])
def test_a_missing_package_names_the_extra(package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(CompileError, match=rf'{package}.*pip install "pyneuro\[teach\]"'):
        compile_cython("x = 1")
