"""What an observer needs in order to look at the numbers in a kernel call."""

import weakref
from collections.abc import Callable
from typing import Any

from pyneuro.backends import Array, Backend, find_backend, observing
from pyneuro.backends.contract import get_access_modes
from pyneuro.backends.observer import kernel_name
from pyneuro.backends.views import owner_of


class KernelCall:
    """A kernel's arguments, by their names in the contract."""

    def __init__(self, kernel: Callable[..., None], args: tuple[Any, ...]) -> None:
        self.name = kernel_name(kernel)
        self.backend: Backend = getattr(kernel, "backend", None) or find_backend("python")
        self.args = dict(zip(get_access_modes(self.name), args, strict=True))

    def arrays(self, access: str) -> dict[str, Array]:
        """The arrays that are ``"read"``, or ``"written"``. Those of a list are ``name[i]``."""
        found: dict[str, Any] = {}
        for name, arg in self.args.items():
            if access not in get_access_modes(self.name)[name]:
                continue
            if isinstance(arg, list | tuple):
                found.update({f"{name}[{i}]": item for i, item in enumerate(arg)})
            elif isinstance(arg, self.backend.array_type):
                found[name] = arg
        return found

    def values(self, array: Array) -> Array:
        return peek(self.backend, array)


def peek(backend: Backend, array: Array) -> Array:
    """An array as NumPy's, perhaps in the same memory. No observer hears of it."""
    with observing(None):
        return backend.download(array, "looking at a kernel call")


class Labels[T]:
    """Notes attached to memory. Every view of it finds the note, which is freed along with it."""

    def __init__(self) -> None:
        self._notes: dict[int, tuple[weakref.ref[Array], T]] = {}

    def __setitem__(self, array: Array, note: T) -> None:
        owner, notes = owner_of(array), self._notes
        key = id(owner)
        notes[key] = weakref.ref(owner, lambda _: notes.pop(key, None)), note

    def get(self, array: Array) -> T | None:
        entry = self._notes.get(id(owner_of(array)))
        return None if entry is None else entry[1]
