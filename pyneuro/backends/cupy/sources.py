"""The CUDA sources, and the variants in which each may be compiled."""

import re
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

BOOL, INT64, FLOAT32, FLOAT64 = DTYPES = tuple(
    map(np.dtype, ("bool", "int64", "float32", "float64"))
)
"""In the order of ``Type`` in dtypes.cuh."""
FLOATS = (FLOAT32, FLOAT64)
FLOAT16: np.dtype[Any] = np.dtype("float16")
BFLOAT16: np.dtype[Any] = np.dtype([("bfloat16", "uint16")])
"""Only the factors of products have a 16-bit dtype, and only in scratch memory."""

THREADS, WARP = 256, 32

# With no products fused into sums behind our backs, a formula rounds alike wherever it is inlined.
OPTIONS = ("--std=c++17", "--fmad=false")

_C_TYPES = {BOOL: "bool", INT64: "long long", FLOAT32: "float", FLOAT64: "double"}
_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)


class Variant(NamedTuple):
    """A source for one dtype, with any constants that its loops are unrolled by."""

    file: str
    dtype: np.dtype[Any]
    constants: tuple[tuple[str, int], ...] = ()

    def __str__(self) -> str:
        return " ".join([self.file, self.dtype.name, *(f"{n}={v}" for n, v in self.constants)])

    @property
    def needs_ampere(self) -> bool:
        """Whether it uses bfloat16 instructions, which need compute capability 8.0."""
        return ("BFLOAT16", 1) in self.constants

    def text(self) -> str:
        """The source with its headers written out, so that CuPy's cache sees a change to one."""
        included = set()

        def expand(file: str) -> str:
            if file in included:
                return ""
            included.add(file)
            return _INCLUDE.sub(lambda match: expand(match[1]), read(file))

        defined = (("REAL", _C_TYPES[self.dtype]), *self.constants)
        return "".join(f"#define {name} {value}\n" for name, value in defined) + expand(self.file)


def read(file: str) -> str:
    """Without the comments, whose equations CuPy could not save in every locale's encoding."""
    return re.sub("//.*", "", Path(__file__).with_name(file).read_text("utf-8"))


VARIANTS: list[Variant] = []
"""Every variant that can be asked for. The tests compile them all."""


def variants(
    file: str, dtypes: tuple[np.dtype[Any], ...] = FLOATS, **constants: tuple[int, ...]
) -> dict[Any, Variant]:
    """A source's variants, by dtype, or by (dtype, *values) if it has constants."""
    found = {
        (dtype, *values) if values else dtype: Variant(
            file, dtype, tuple(zip(constants, values, strict=True))
        )
        for dtype, *values in product(dtypes, *constants.values())
    }
    VARIANTS.extend(found.values())
    return found


def pieces(count: int, size: int) -> int:
    """How many pieces of ``size`` it takes to cover ``count``."""
    return -(-count // size)


def power_of_two(least: int) -> int:
    """The first power of 2 that is ``least`` or more."""
    return 1 << max(least - 1, 0).bit_length()
