"""The one point that every kernel call passes, and the one slot for watching it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from pyneuro.backends.contract import Array


class Observer:
    """Sees what the engine asks of a backend. Subclasses override what they care about."""

    def on_kernel(self, kernel: Callable[..., None], args: tuple[Any, ...]) -> None:
        """Carry out a kernel call."""
        kernel(*args)

    def on_live(self, array: Array, values: Callable[[], Sequence[float]]) -> None:
        """``array`` was just filled from ``values()``, which may answer differently next time."""

    def on_host(self, what: str) -> None:
        """Python is about to do something that no list of kernel calls could repeat."""

    def on_node(self, node: Any, tensor: Any) -> None:
        """An operation has just recorded ``node`` in the graph as the history of ``tensor``."""

    def on_backward(self, node: Any, grads: Sequence[Array | None]) -> None:
        """A node's backward function is about to be called with its outputs' gradients."""

    def on_gradient(self, tensor: Any, reading: bool) -> None:
        """A tensor's ``.grad`` is about to be read, or set."""

    def on_reliance(self, containers: Iterable[Any], choices: Callable[[], object] | None) -> None:
        """The coming calls depend on what these lists and dicts hold, and on ``choices()``."""

    def on_unreplayable(self, reason: str) -> None:
        """A replay would not repeat what is happening now. ``reason`` includes the fix."""


current_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


class Relay(Observer):
    """An observer that shares the slot: it passes everything on to the one that was there."""

    def __init__(self) -> None:
        self.outer = current_observer.get() or Observer()

    def on_kernel(self, kernel: Callable[..., None], args: tuple[Any, ...]) -> None:
        self.outer.on_kernel(kernel, args)

    def on_live(self, array: Array, values: Callable[[], Sequence[float]]) -> None:
        self.outer.on_live(array, values)

    def on_host(self, what: str) -> None:
        self.outer.on_host(what)

    def on_node(self, node: Any, tensor: Any) -> None:
        self.outer.on_node(node, tensor)

    def on_backward(self, node: Any, grads: Sequence[Array | None]) -> None:
        self.outer.on_backward(node, grads)

    def on_gradient(self, tensor: Any, reading: bool) -> None:
        self.outer.on_gradient(tensor, reading)

    def on_reliance(self, containers: Iterable[Any], choices: Callable[[], object] | None) -> None:
        self.outer.on_reliance(containers, choices)

    def on_unreplayable(self, reason: str) -> None:
        self.outer.on_unreplayable(reason)


def run[**P](kernel: Callable[P, None], *args: P.args, **_: P.kwargs) -> None:
    """Call a kernel. To follow an operation in a debugger, step into ``kernel(*args)``."""
    observer = current_observer.get()
    if observer is None:
        kernel(*args)  # type: ignore[call-arg]  # kernels take no keywords
    else:
        observer.on_kernel(kernel, args)


def host_step(what: str) -> None:
    """Announce work that happens in Python alone, such as ``"a scheduler's step"``."""
    observer = current_observer.get()
    if observer is not None:
        observer.on_host(what)


def prevent_replay(reason: str) -> None:
    """Make a step that is being recorded run uncaptured, with ``reason`` in the warning."""
    observer = current_observer.get()
    if observer is not None:
        observer.on_unreplayable(reason)


@contextmanager
def observing(observer: Observer | None) -> Iterator[None]:
    """Fill the slot for this thread or task. None hides one-off set-up from the observer."""
    token = current_observer.set(observer)
    try:
        yield
    finally:
        current_observer.reset(token)


def kernel_name(kernel: Callable[..., None]) -> str:
    """A kernel's name in the contract."""
    return kernel.__name__.removesuffix("_kernel")
