"""NVRTC, which needs no GPU, compiles every variant of every source."""

import re
from importlib import import_module
from pathlib import Path

import pytest

from pyneuro.backends import Activation, Binary, Reduction, Unary
from pyneuro.backends.cupy import faults, sources

import_module("pyneuro.backends.cupy.backend")  # whose modules list the variants

FOLDER = Path(sources.__file__).parent
HARNESS = Path(__file__).with_name("host")
FILES = sorted(path.name for path in FOLDER.glob("*.cu*"))
ADDED_BY_CUPY = ("-ftz=true", "--device-as-default-execution-space")
UNUSED_CONSTANT = "177"


@pytest.fixture(scope="module")
def nvrtc():
    nvrtc = pytest.importorskip("cupy_backends.cuda.libs.nvrtc")
    pytest.importorskip("cuda.pathfinder").load_nvidia_dynamic_lib("nvrtc")
    return nvrtc


BUILDS = [(variant, "sm_80" if variant.needs_ampere else "sm_75") for variant in sources.VARIANTS]
BUILDS += [(variant, "sm_90") for variant in sources.VARIANTS]


@pytest.mark.parametrize(("variant", "architecture"), BUILDS, ids=str)
def test_it_compiles_cleanly(nvrtc, variant, architecture):
    program = nvrtc.createProgram(variant.text(), variant.file, [], [])
    options = f"-arch={architecture}", f"-diag-suppress={UNUSED_CONSTANT}", "--ptxas-options=-v"
    try:
        nvrtc.compileProgram(program, [*sources.OPTIONS, *ADDED_BY_CUPY, *options])
        assembly = nvrtc.getPTX(program).decode()
        assert nvrtc.getCUBIN(program)
    finally:
        log = nvrtc.getProgramLog(program)
        nvrtc.destroyProgram(program)
        print(log)
    assert "warning" not in log
    assert max(map(int, re.findall(r"(\d+) bytes stack frame", log))) <= 128, "registers spill"
    assert not re.search(r"\b(atom|red)\.\S*f(32|64)", assembly), "float atomics"
    exported = re.findall(r"^EXPORT\((\w+),", sources.read(variant.file), re.MULTILINE)
    if variant.needs_ampere:
        exported = set(exported) - {"find_max_exponent", "unscale"}  # only float16 is scaled
    assert sorted(re.findall(r"\.entry (\w+)_kernel", assembly)) == sorted(exported)


def test_every_source_has_a_variant():
    assert {v.file for v in sources.VARIANTS} == {file for file in FILES if file.endswith(".cu")}


@pytest.mark.parametrize("file", [file for file in FILES if not (HARNESS / file).exists()])
def test_threads_meet_only_through_the_headers_that_the_harness_replaces(file):
    meeting = r"__sync|__shfl|__ballot|__shared__|__threadfence|__ld|atomic|volatile|\basm\b"
    assert not re.findall(meeting, sources.read(file))


@pytest.mark.parametrize(
    ("file", "enum"),
    [
        ("elementwise.cu", Unary),
        ("elementwise.cu", Binary),
        ("reductions.cu", Reduction),
        ("activations.cuh", Activation),
        ("faults.cuh", faults.Kind),
    ],
)
def test_the_enums_agree(file, enum):
    listed = re.search(rf"enum \w*{enum.__name__} {{(.*?)}}", sources.read(file), re.DOTALL)[1]
    names = re.findall(r"\w+", listed)
    assert [names[member] for member in enum] == [member.name for member in enum]
