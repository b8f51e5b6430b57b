"""The switch that says whether operations are recorded, for this thread or task."""

import functools
import inspect
from collections.abc import Callable, Generator
from contextvars import ContextVar
from typing import Any, cast, overload

_enabled: ContextVar[bool] = ContextVar("grad_enabled", default=True)
is_grad_enabled: Callable[[], bool] = _enabled.get


class GradMode:
    """Turns recording on or off inside a ``with`` block, or inside a function it decorates."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self._outer: list[bool] = []

    def __enter__(self) -> None:
        self._outer.append(_enabled.get())
        _enabled.set(self._enabled)

    def __exit__(self, *exception: object) -> None:
        _enabled.set(self._outer.pop())

    def __call__[F: Callable[..., Any]](self, function: F) -> F:
        enabled = self._enabled  # each call gets a GradMode of its own: threads may share function

        def call(*args: Any, **kwargs: Any) -> Any:
            with GradMode(enabled):
                return function(*args, **kwargs)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            with GradMode(enabled):
                return await function(*args, **kwargs)

        def iterate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            return (yield from _resume_in_mode(function(*args, **kwargs), enabled))

        if inspect.isgeneratorfunction(function):
            return cast(F, functools.wraps(function)(iterate))
        if inspect.iscoroutinefunction(function):
            return cast(F, functools.wraps(function)(call_async))
        return cast(F, functools.wraps(function)(call))


def _resume_in_mode(steps: Generator[Any, Any, Any], enabled: bool) -> Generator[Any, Any, Any]:
    """Run a generator in a mode, which must not leak to its caller at each ``yield``."""
    resume: Callable[[Any], Any] = steps.send
    message = None
    while True:
        try:
            with GradMode(enabled):
                item = resume(message)
        except StopIteration as end:
            return end.value
        try:
            resume, message = steps.send, (yield item)
        except BaseException as error:
            resume, message = steps.throw, error


@overload
def no_grad() -> GradMode: ...
@overload
def no_grad[F: Callable[..., Any]](function: F, /) -> F: ...
def no_grad(function: Any = None, /) -> Any:
    """Record nothing: ``with no_grad():``, ``@no_grad()`` or ``@no_grad``."""
    return GradMode(False) if function is None else GradMode(False)(function)


@overload
def enable_grad() -> GradMode: ...
@overload
def enable_grad[F: Callable[..., Any]](function: F, /) -> F: ...
def enable_grad(function: Any = None, /) -> Any:
    """Record again, inside ``no_grad``."""
    return GradMode(True) if function is None else GradMode(True)(function)


@overload
def inference_mode(mode: bool = True) -> GradMode: ...
@overload
def inference_mode[F: Callable[..., Any]](mode: F) -> F: ...
def inference_mode(mode: Any = True) -> Any:
    """The same as ``no_grad``, or as ``enable_grad`` if ``mode`` is false."""
    return no_grad(mode) if callable(mode) else GradMode(not mode)


class set_grad_enabled(GradMode):
    """Turn recording on or off at once: for good, or to the end of a ``with`` block."""

    def __init__(self, mode: bool) -> None:
        super().__init__(bool(mode))
        super().__enter__()

    def __enter__(self) -> None:
        if not self._outer:
            super().__enter__()

    def __call__[F: Callable[..., Any]](self, function: F) -> F:
        self.__exit__()  # decorating a function must not change the mode around it
        return super().__call__(function)
