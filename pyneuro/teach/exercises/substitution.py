"""``use_kernel``: run a real model with a student's function in place of a definition."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from typing import Any

from pyneuro.autograd.inspection import KernelCall
from pyneuro.backends import Activation, Backend, observing
from pyneuro.backends.contract import KERNEL_NAMES
from pyneuro.backends.observer import Relay, kernel_name, prevent_replay
from pyneuro.backends.program import map_arguments
from pyneuro.backends.python import kernels
from pyneuro.teach.exercises.attempts import Arguments, Function, accepts, check_callable
from pyneuro.teach.exercises.catalogue import Exercise, find_exercise
from pyneuro.teach.exercises.rebinding import Definitions, reachable
from pyneuro.teach.exercises.values import Fault, describe, differences, name_of, plain


class Substitute:
    """A student's function, made fit to be called by the other definitions."""

    def __init__(self, exercise: Exercise, function: Function) -> None:
        self.exercise = exercise
        self.function = function
        self.calls = 0
        """How many times the student's function has been called."""
        self._sizes_checked: set[tuple[object, ...]] = set()

    def __call__(self, *arguments: Any) -> Any:
        if [] in arguments or self.exercise.is_special(*arguments):
            return self.exercise.definition(*arguments)
        self.calls += 1
        sizes = tuple(map(_size, arguments))
        if sizes in self._sizes_checked:
            return plain(self.function(*arguments))
        # A transposed result has the right number of entries, and would be stored without a word.
        expected = self.exercise.definition(*plain(arguments))
        result = plain(self.function(*arguments))
        if any(found.fault == Fault.SHAPE for found in differences(expected, result, 0)):
            name = self.exercise.name
            raise ValueError(
                f"use_kernel: your {name} returned {describe(result)}, where the model needs "
                f'{describe(expected)}; print(pn.check_kernel("{name}", …)) will say more'
            )
        self._sizes_checked.add(sizes)
        return result


def _size(value: object) -> object:
    return (len(value), _size(value[0])) if isinstance(value, list) and value else None


class _StandIn:
    """A kernel of any backend, carried out by a definition on the host."""

    def __init__(self, kernel: Function, backend: Backend, definition: Function) -> None:
        self.__name__ = kernel_name(kernel)
        self.kernel = kernel
        self.backend = backend
        self.definition = definition

    def __call__(self, *args: Any) -> None:
        call = KernelCall(self, args)
        if "memo" in call.arrays("written") and self.kernel is not getattr(kernels, call.name):
            self.kernel(*args)  # the backend's own backward kernel will look for its notes
        with observing(None):  # whatever the student's function does is part of this one call
            on_host = map_arguments(args, self.backend.array_type, call.values)
            self.definition(*on_host)
            results = KernelCall(getattr(kernels, call.name), on_host).arrays("written")
            for name, out in call.arrays("written").items():
                if results[name] is not out:  # it is in other memory than the host's
                    self.backend.kernels.copy(self.backend.upload(results[name]), out)


class _Substitution(Relay):
    """Sends through Python the kernels that are built from a replaced definition, and no others."""

    def __init__(self, substitutes: Mapping[Function, Substitute]) -> None:
        super().__init__()
        self.substitutes = substitutes
        self.definitions = Definitions(substitutes)
        self._used: dict[tuple[object, ...], set[Function]] = {}

    def used_by(self, name: str, args: Arguments) -> set[Function]:
        """The replaced definitions that this kernel call needs."""
        operators = [arg for arg in args if isinstance(arg, Enum)]
        key = name, *operators
        if key not in self._used:
            called = reachable(getattr(kernels, name), operators, self.substitutes)
            self._used[key] = called & self.substitutes.keys()
        return self._used[key]

    def on_kernel(self, kernel: Callable[..., None], args: Arguments) -> None:
        name = kernel_name(kernel)
        # A stand-in comes from a block inside this one, which knows this one's functions too.
        if not isinstance(kernel, _StandIn) and self.used_by(name, args):
            definition = self.definitions.copy_of(getattr(kernels, name))
            kernel = _StandIn(kernel, KernelCall(kernel, args).backend, definition)
        self.outer.on_kernel(kernel, args)


_innermost: ContextVar[_Substitution | None] = ContextVar("substitution", default=None)


@contextmanager
def use_kernel(name: str, function: Function) -> Iterator[Substitute]:
    """Inside a ``with`` block, every model calls your function in place of this definition.

    So do the larger definitions that are built from it: attention uses your softmax. It holds on
    every backend, for this thread or task only. ``as used`` gives ``used.calls``.
    """
    exercise = find_exercise("use_kernel", name)
    check_callable("use_kernel", function)
    if not accepts(function, range(exercise.definition.__code__.co_argcount)):
        raise TypeError(
            f"use_kernel: your function must take the arguments of {exercise.signature}"
        )
    substitute = Substitute(exercise, function)
    outer = _innermost.get()
    observer = _Substitution(
        {**(outer.substitutes if outer else {}), exercise.definition: substitute}
    )
    prevent_replay("use_kernel must see every kernel call; enable it around the call instead")
    token = _innermost.set(observer)
    try:
        with observing(observer):
            yield substitute
    finally:
        _innermost.reset(token)
    if substitute.calls == 0:
        warnings.warn(
            f"use_kernel: {name_of(function)} was never called, because nothing in the block "
            f"needed {name}. The kernels that use it are: {', '.join(_users_of(exercise))}",
            stacklevel=3,
        )


def _users_of(exercise: Exercise) -> list[str]:
    def uses(name: str) -> bool:
        fused = name.startswith("linear")  # only a replay folds an activation into these
        return exercise.definition in reachable(
            getattr(kernels, name), () if fused else [*Activation]
        )

    return list(filter(uses, KERNEL_NAMES))


def replacements(name: str, args: Arguments) -> dict[Function, Function]:
    """The students' functions that a kernel call made now would use, by what they replace."""
    observer = _innermost.get()
    if observer is None:
        return {}
    return {used: observer.substitutes[used].function for used in observer.used_by(name, args)}
