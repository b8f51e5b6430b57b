"""Hooks: functions of the user's that a tensor or a module calls when something happens."""

from collections.abc import Callable
from typing import Any, Self


class RemovableHandle:
    """Keeps a hook in its owner's table, until ``remove()`` or the end of a ``with`` block."""

    def __init__(self, hooks: dict[object, Any], hook: Callable[..., Any]) -> None:
        self._hooks, self._key = hooks, object()
        hooks[self._key] = hook

    def remove(self) -> None:
        """Stop calling the hook."""
        self._hooks.pop(self._key, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()
