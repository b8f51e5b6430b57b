"""What a wheel holds. These builds leave out the kernels; .ci/installs makes whole ones."""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
from pathlib import Path
from zipfile import ZipFile

import pytest

import pyneuro as pn

ROOT = Path(__file__).parents[1]
METADATA = f"pyneuro-{pn.__version__}.dist-info/"


@pytest.fixture
def source(tmp_path):
    """A clean copy of what the build reads."""
    pytest.importorskip("mesonpy")
    folder = tmp_path / "the source"
    leftovers = shutil.ignore_patterns("__pycache__", ".*", "*~")
    shutil.copytree(ROOT / "pyneuro", folder / "pyneuro", ignore=leftovers)
    for name in ("README.md", "build_backend.py", "meson.build", "meson.options", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    return folder


def build(hook, source):
    """The wheel's files by name, without its metadata."""
    script = f"import build_backend as b; b.{hook}('..', {{'setup-args': '-Dnative=disabled'}})"
    tools = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    subprocess.check_call(
        [sys.executable, "-c", script], cwd=source, env=os.environ | {"PATH": tools}
    )
    (path,) = source.parent.glob("*.whl")
    with ZipFile(path) as wheel:
        assert f"{METADATA}METADATA" in wheel.namelist()  # meson.build has the same version
        return {n: wheel.read(n) for n in wheel.namelist() if not n.startswith(METADATA)}


def test_a_wheel_holds_every_file_of_the_package_and_no_leftovers(source):
    files = [path for path in (source / "pyneuro").rglob("*") if path.is_file()]
    assert {".css", ".cu", ".cuh", ".html", ".js", ".typed"} <= {path.suffix for path in files}
    for name in (
        "__pycache__/cuda.cpython-315.pyc",
        "teach/lessons/__pycache__/neuron.cpython-315.pyc",
        "teach/lessons/.ipynb_checkpoints/neuron-checkpoint.py",
        "nn/.DS_Store",
        "nn/linear.py~",
    ):
        leftover = source / "pyneuro" / name
        leftover.parent.mkdir(exist_ok=True)
        leftover.touch()
    expected = {path.relative_to(source).as_posix() for path in files}
    assert set(build("build_wheel", source)) == expected


@pytest.mark.parametrize("name", ["plain", "授業"])
def test_an_editable_install_only_points_at_the_source(source, name, tmp_path, monkeypatch):
    source = source.rename(tmp_path / name)
    files = build("build_editable", source)
    assert list(files) == ["pyneuro.pth"]
    assert files["pyneuro.pth"].isascii()
    (tmp_path / "pyneuro.pth").write_bytes(files["pyneuro.pth"])
    monkeypatch.setattr(sys, "path", [])
    site.addsitedir(tmp_path)
    assert source.samefile(sys.path[-1])
