"""Reading safetensors files into a model that was built in outline, so that nothing is drawn."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy from safetensors import SafetensorError, safe_open

from pyneuro import limits
from pyneuro.autograd.factories import empty, from_numpy
from pyneuro.backends import Array
from pyneuro.nn import Module
from pyneuro.pretrained.files import library

_ROWS = 128  # read at a time: they stay in the processor's cache while they are transposed


class Source(NamedTuple):
    """The checkpoint's name for one of our parameters, and whether it is stored as (in, out)."""

    name: str
    transposed: bool = False


class _Stored(NamedTuple):
    path: Path
    key: str
    shape: tuple[int, ...]
    dtype: str


class Weights:
    """The tensors of a checkpoint that have yet to be used. At first only headers are read."""

    def __init__(self, title: str, paths: list[Path]) -> None:
        self.title = title
        self._stored: dict[str, _Stored] = {}
        # Comparing two tensors reads them whole, so a file too large to use must not get so far.
        self._require_room(sum(path.stat().st_size for path in paths))
        for path in paths:
            with self._open(path) as file:
                for key in file.keys():  # noqa: SIM118  (it is not a dictionary)
                    header = file.get_slice(key)
                    shape, dtype = tuple(header.get_shape()), header.get_dtype()
                    self._add(key, _Stored(path, key, shape, dtype))

    def __contains__(self, name: str) -> bool:
        return name in self._stored

    def discard(self, name: str) -> None:
        """Do without a tensor, if it is there."""
        self._stored.pop(name, None)

    def remove_prefix(self, prefix: str) -> None:
        """Know the tensors by their names without ``prefix``."""
        stored, self._stored = self._stored, {}
        for name, tensor in stored.items():
            self._add(name.removeprefix(prefix), tensor)

    def merge(self, name: str, alias: str) -> None:
        """Treat ``alias`` as another name for ``name``, unless the two hold different values."""
        if alias not in self:
            return
        if name not in self:
            self._stored[name] = self._stored.pop(alias)
        elif self._stored[name].shape == self._stored[alias].shape != ():
            pairs = zip(self._blocks(name), self._blocks(alias), strict=True)
            if all(np.array_equal(ours, theirs) for (_, ours), (_, theirs) in pairs):
                self.discard(alias)

    def fill(self, model: Module, sources: Mapping[str, Source], backend: str) -> None:
        """Give each parameter its values, in float32. Every tensor must find its place."""
        parameters = dict(model.named_parameters())
        self._check({sources[name]: parameter.shape for name, parameter in parameters.items()})
        count = sum(parameter.numel() for parameter in parameters.values())
        limits.PARAMETERS.check(count, self.title, "use a smaller model", 4 * count)
        self._require_room(4 * count)
        # The pages of the file that a tensor lies in count as memory until it has been read, so
        # the largest goes first, while there is little else.
        for name, parameter in sorted(parameters.items(), key=lambda item: -item[1].numel()):
            values = empty(parameter.shape, backend="cpu").numpy()
            as_stored = values.T if sources[name].transposed else values
            for rows, block in self._blocks(sources[name].name):
                as_stored[rows] = block
            parameter.data = from_numpy(values, backend=backend)

    def _require_room(self, size: int) -> None:
        limits.require_memory(self.title, "use a smaller model", tensors=size)

    def _add(self, name: str, tensor: _Stored) -> None:
        if self._stored.setdefault(name, tensor) is not tensor:
            raise ValueError(f"{self.title} holds the tensor {name} twice; get its files again")

    def _check(self, shapes: Mapping[Source, tuple[int, ...]]) -> None:
        wanted = {source.name for source in shapes}
        if missing := wanted - self._stored.keys():
            raise self._mismatch(f"lacks {_some(missing)}")
        if extra := self._stored.keys() - wanted:
            raise self._mismatch(f"has {_some(extra)}, for which the model has no place")
        for (name, transposed), shape in shapes.items():
            expected, found = shape[::-1] if transposed else shape, self._stored[name].shape
            if found != expected:
                raise self._mismatch(f"has {name} of shape {found}, not {expected}")

    def _mismatch(self, problem: str) -> ValueError:
        return ValueError(f"{self.title} {problem}; its weights must match its config.json")

    def _blocks(self, name: str) -> Iterator[tuple[slice, Array]]:
        """A tensor's values, some rows at a time."""
        path, key, shape, dtype = self._stored[name]
        if dtype not in ("F16", "BF16", "F32"):
            raise ValueError(
                f"{self.title} has {name} in {dtype}; give float32, float16 or bfloat16 weights"
            )
        if dtype == "BF16":
            library("ml_dtypes")  # which teaches NumPy the type
        if 0 in shape:  # however many rows it claims
            return
        step = _ROWS if len(shape) > 1 else shape[0]
        with self._open(path) as file:
            tensor = file.get_slice(key)
            for start in range(0, shape[0], step):
                rows = slice(start, min(start + step, shape[0]))
                yield rows, tensor[rows]

    @contextmanager
    def _open(self, path: Path) -> Iterator[Any]:
        try:
            with safe_open(path, framework="numpy") as file:
                yield file
        except SafetensorError as error:
            raise ValueError(
                f"{path} is truncated, damaged or not a safetensors file ({error}); "
                "delete it and get it again"
            ) from error


def _some(names: set[str]) -> str:
    first, *others = sorted(names)
    return f"the tensor {first}" + (f" and {len(others):,} more" if others else "")
