"""What the table is made of: one entry a kernel, each with cases and an oracle."""

import inspect
import typing
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from pyneuro.backends import Kernels
from tests.kernels.draw import FLOATS, Draw
from tests.kernels.memory import Strides

TABLE = {}


@cache
def parameters(kernel):
    """A kernel's parameters in the contract, each with its marks: "read" and "written"."""
    _, *declared = inspect.signature(getattr(Kernels, kernel)).parameters.values()
    return {parameter.name: _marks(parameter.annotation) for parameter in declared}


def _marks(annotation):
    if isinstance(annotation, str):
        return {annotation}
    if isinstance(annotation, typing.TypeAliasType):
        return _marks(annotation.__value__)
    return set().union(*map(_marks, typing.get_args(annotation)))


def arrays_in(argument):
    items = argument if isinstance(argument, list) else [argument]
    return [item for item in items if isinstance(item, np.ndarray)]


def map_arrays(function, argument):
    if isinstance(argument, list):
        return [function(array) for array in argument]
    return function(argument) if isinstance(argument, np.ndarray) else argument


@dataclass(frozen=True)
class Call:
    kernel: str
    args: dict

    def written(self):
        marks = parameters(self.kernel)
        return [value for name, value in self.args.items() if "written" in marks[name]]

    def __str__(self):
        def describe(array):
            return f"{array.dtype}{list(array.shape)}"

        args = (f"{name}={map_arrays(describe, value)!r}" for name, value in self.args.items())
        return f"{self.kernel}({', '.join(args)})".replace("'", "")


@dataclass(frozen=True)
class Case:
    """Kernel calls to make in order. An array that appears twice is one buffer.

    The arrays hold the starting values and are never changed: each run works on copies.
    """

    calls: tuple
    ulps: float
    worked: tuple = ()
    """(array, values, absolute tolerance): results that were worked out by hand."""
    error: tuple | None = None
    like_pytorch: bool = True
    unspecified: tuple = ()
    """Outputs whose values are the backend's own business."""
    upstream: tuple = ()
    """(forward output, its gradient): the loss is the sum of their products."""
    gradients: tuple = ()
    """(forward input, its gradient): an output array, or a function of the results."""

    def __getitem__(self, name):
        return self.calls[-1].args[name]

    def __str__(self):
        return "; ".join(map(str, self.calls))

    def written(self):
        arrays = (a for call in self.calls for value in call.written() for a in arrays_in(value))
        return list({id(array): array for array in arrays}.values())

    def compared(self):
        return [a for a in self.written() if not any(a is other for other in self.unspecified)]

    def gives(self, within=1e-6, **results):
        worked = []
        for name, values in results.items():
            many = isinstance(self[name], list)
            pairs = zip(self[name], values, strict=True) if many else [(self[name], values)]
            worked += [(array, numbers, within) for array, numbers in pairs]
        return replace(self, worked=(*self.worked, *worked))

    def raises(self, kind, message=None):
        return replace(self, error=(kind, message))

    def within(self, ulps):
        return replace(self, ulps=ulps)

    def unlike_pytorch(self):
        return replace(self, like_pytorch=False)

    def leaving(self, name):
        return replace(self, unspecified=(*self.unspecified, self[name]))

    def then(self, later, upstream=(), gradients=()):
        """This case followed by another, usually its backward pass."""
        return replace(
            later,
            calls=self.calls + later.calls,
            like_pytorch=self.like_pytorch and later.like_pytorch,
            unspecified=self.unspecified + later.unspecified,
            upstream=tuple(upstream),
            gradients=tuple((x, g) for x, g in gradients if x is not None and g is not None),
        )

    def forward(self):
        """A backward case without its last call."""
        return replace(self, calls=self.calls[:-1])


@dataclass
class Entry:
    """A kernel's row of the table. Calling it with the contract's arguments makes a case.

    A result may be off by ``ulps`` rounding errors: of itself if ``relative``, and otherwise of
    itself plus a typical entry of its array, because a sum can be far smaller than its terms.
    """

    name: str
    ulps: float = 0
    relative: bool = False
    strides: Strides = Strides.ANY
    any_strides: tuple = ()
    """The parameters that are exempt from ``strides``."""
    dense_rows: tuple = ()
    dtypes: tuple = FLOATS
    reference: Callable | None = None
    makers: dict = field(default_factory=dict)

    def __post_init__(self):
        TABLE[self.name] = self

    def __call__(self, *args):
        named = dict(zip(parameters(self.name), args, strict=True))
        return Case((Call(self.name, named),), self.ulps)

    def strides_of(self, parameter):
        if parameter in self.any_strides:
            return Strides.ANY
        return Strides.DENSE_ROWS if parameter in self.dense_rows else self.strides

    def oracle(self, function):
        """Register ``function(torch, *args)``, which returns what the kernel would write.

        Arrays that the kernel reads arrive as tensors, floats widened to float64. A backward
        kernel needs no oracle: PyTorch differentiates that of the forward kernel.
        """
        self.reference = function
        return function

    def drawn(self, maker):
        """Register ``maker(draw)``, which yields cases of ordinary numbers in many shapes."""
        self.makers["drawn"] = maker

    def edges(self, maker):
        """Likewise for worked numbers, special values and errors."""
        self.makers["edges"] = maker

    def large(self, maker):
        """Likewise for cases big enough to be split between threads."""
        self.makers["large"] = maker

    def follows(self, forward):
        """Register ``extend(draw, case)``, which adds this backward kernel to a forward case."""

        def register(extend):
            def extending(maker):
                return lambda draw: (extend(draw, case) for case in maker(draw))

            self.drawn(extending(forward.makers["drawn"]))
            self.large(extending(forward.makers["large"]))
            return extend

        return register

    def cases(self, group, dtype, repeating=False):
        if group not in self.makers:
            return []
        seed = zlib.crc32(f"{self.name} {group} {dtype} {repeating}".encode())
        return list(self.makers[group](Draw(seed, dtype, repeating)))
