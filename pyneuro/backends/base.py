"""What a backend is: a set of kernels, and the memory that they work on."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyneuro.backends.contract import Array, Kernels
from pyneuro.backends.machine import UNCHECKED_BYTES, require_room
from pyneuro.backends.observer import current_observer, host_step, run
from pyneuro.backends.program import Program, Script


class BackendUnavailableError(RuntimeError):
    """A known backend cannot run here. The message says why, and how to get it."""


def _empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    require_room(shape, dtype)
    return np.empty(shape, dtype)


class Backend:
    """A backend whose arrays are NumPy's, unless a subclass says otherwise.

    Code above the kernels may take views of an array and read its shape, strides and dtype.
    It reaches the values only through a kernel or through the methods here.
    """

    array_type: type[Array] = np.ndarray
    on_gpu = False
    device_memory = 0
    """The bytes that a GPU has."""
    alignment = 64
    """A new array starts at a multiple of this many bytes, so temporaries in an arena must too."""
    arena_reuse_delay = 0
    """The kernel calls for which a temporary stays allocated after its last use, so that those
    calls can run concurrently with that use."""
    matmul_precision = "highest"
    """One setting for all backends, of which only a GPU takes advantage."""

    def __init__(
        self,
        name: str,
        kernels: Kernels,
        empty: Callable[[tuple[int, ...], np.dtype[Any]], Array] = _empty,
    ) -> None:
        self.name = name
        self.kernels = kernels
        self.empty = empty
        """Makes a contiguous array of a shape and dtype, with its values unset."""

    def __repr__(self) -> str:
        return f"<backend {self.name}>"

    def details(self) -> dict[str, str | int]:
        """Facts about how this backend runs on this machine."""
        return {}

    def upload(self, values: Array) -> Array:
        """A contiguous copy, on this backend, of a NumPy array of a supported dtype."""
        if values.nbytes >= UNCHECKED_BYTES:
            require_room(values.shape, values.dtype)
        return self._fresh_on_each_replay(np.array(values, order="C"))

    def _fresh_on_each_replay(self, array: Array) -> Array:
        if current_observer.get() is None:
            return array
        # A replay must start from these values again, even if the copy is later changed in place.
        out = self.empty(array.shape, array.dtype)
        run(self.kernels.copy, array, out)
        return out

    def adopt(self, values: Array) -> Array:
        """A NumPy array on this backend, in the same memory where that is possible."""
        return values

    def download(self, array: Array, what: str) -> Array:
        """An array's values as NumPy's, in the same memory where that is possible.

        ``what`` is the user's call that needs them, such as ``".item()"``.
        """
        host_step(what)
        return array

    def synchronize(self) -> None:
        """Wait until every kernel call so far has finished. On a CPU they all have."""

    def release_spare_memory(self) -> None:
        """Give the host's operating system any memory that is kept for later arrays."""

    def index_that_means(self, message: str) -> int:
        """An index that is out of range for one entry.

        A GPU raises errors late, where no caller can reword them, so it raises this one as
        ``ValueError(message)``.
        """
        return 1

    def from_dlpack(self, source: Any) -> Array:
        """An array in the memory of another library's."""
        return np.from_dlpack(source)

    def to_dlpack(self, array: Array, options: dict[str, Any]) -> Any:
        """The capsule through which another library shares an array's memory."""
        return array.__dlpack__(**options)

    def live(self, values: Callable[[], Sequence[float]], dtype: np.dtype[Any]) -> Array:
        """A short float64 or int64 vector that changes between steps: settings, or a random key."""
        array = self._filled(values(), dtype)
        observer = current_observer.get()
        if observer is not None:
            observer.on_live(array, values)
        return array

    def _filled(self, values: Sequence[float], dtype: np.dtype[Any]) -> Array:
        return np.array(values, dtype)

    def program(self, script: Script) -> Program:
        """The quickest way to make a script's calls again and again.

        A backend that has one says so by giving its kernels a ``backend`` attribute.
        """
        raise NotImplementedError(f"the {self.name} backend does not replay kernel calls")
