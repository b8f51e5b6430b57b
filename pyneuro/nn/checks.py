"""Checks of the arguments that many layers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral


def check_sizes(caller: str, least: int, /, **sizes: int) -> None:
    """Each size must be a whole number, ``least`` or more."""
    for name, size in sizes.items():
        if isinstance(size, bool) or not isinstance(size, Integral):
            raise TypeError(f"{caller}: {name} must be an integer, but got {size!r}")
        if size < least:
            raise ValueError(f"{caller}: {name} must be at least {least}, but got {size}")


def check_choice(caller: str, name: str, value: object, choices: tuple[object, ...]) -> None:
    """The value must be one of ``choices``."""
    if value not in choices:
        *others, last = map(repr, choices)
        allowed = f"{', '.join(others)} or {last}" if others else last
        raise ValueError(f"{caller}: {name}={value!r} is not supported; use {allowed}")


def check_heads(caller: str, width: int, heads: int) -> None:
    """Attention shares its width equally among its heads."""
    check_sizes(caller, 1, heads=heads, width=width)
    if width % heads:
        raise ValueError(
            f"{caller}: a width of {width} cannot be shared among {heads} heads; "
            "make the width a multiple of the heads"
        )


@contextmanager
def indexing_by_class(caller: str) -> Iterator[None]:
    """Reword a kernel's "index 3 is out of range" for a user who gave classes, not indices."""
    try:
        yield
    except IndexError as error:
        raise IndexError(f"{caller}: class {error}; classes count from 0") from None
