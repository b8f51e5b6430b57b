"""Delivers the events of ``sys.monitoring``, which are global, to the listener of each thread."""

import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any, Protocol

from pyneuro.autograd.capture.guard_builder import NotReplayable

_EVENTS = sys.monitoring.events
_TOOL_IDS = (4, 3, 5, 2, 1, 0)  # 3 and 4 are not reserved for debuggers, coverage or profilers


class Listener(Protocol):
    def on_start(self, frame: FrameType, offset: int) -> object: ...
    def on_instruction(self, frame: FrameType, offset: int) -> None: ...
    def on_call(
        self, frame: FrameType, offset: int, function: Any, first_argument: Any
    ) -> None: ...
    def on_raise(self, frame: FrameType, offset: int, error: BaseException) -> None: ...
    def reject(self, reason: str) -> None: ...


_lock = threading.RLock()
_listeners: dict[int, Listener | None] = {}  # by thread; None once it has rejected the step
_tool_id = 0
_was_gc_enabled = False


def _make_callback(method_name: str) -> Any:
    def deliver_event(code: CodeType, *arguments: Any) -> object:
        if (listener := _listeners.get(threading.get_ident())) is None:
            return None
        try:
            return getattr(listener, method_name)(sys._getframe(1), *arguments)
        except Exception as error:  # the step must go on, even if it cannot be analysed
            _listeners[threading.get_ident()] = None
            is_expected = isinstance(error, NotReplayable)
            listener.reject(str(error) if is_expected else f"tracing this raised {error!r}")
            return None

    return deliver_event


_CALLBACKS = {
    _EVENTS.PY_START: _make_callback("on_start"),
    _EVENTS.INSTRUCTION: _make_callback("on_instruction"),
    _EVENTS.CALL: _make_callback("on_call"),
    _EVENTS.RAISE: _make_callback("on_raise"),
}


@contextmanager
def monitor_thread(listener: Listener) -> Iterator[None]:
    """Send this thread's events to ``listener``. Monitoring is off while no thread listens."""
    global _tool_id, _was_gc_enabled
    thread = threading.get_ident()
    with _lock:
        free_ids = [tool_id for tool_id in _TOOL_IDS if sys.monitoring.get_tool(tool_id) is None]
        is_available = thread not in _listeners and bool(_listeners or free_ids)
        if is_available and not _listeners:
            _tool_id, _was_gc_enabled = free_ids[0], gc.isenabled()
            gc.disable()  # or the finalizers of unrelated objects would count as part of the step
            sys.monitoring.use_tool_id(_tool_id, "pyneuro.capture")
            for event, callback in _CALLBACKS.items():
                sys.monitoring.register_callback(_tool_id, event, callback)
            sys.monitoring.set_events(_tool_id, _EVENTS.PY_START | _EVENTS.RAISE)
        if is_available:
            _listeners[thread] = listener
    if not is_available:
        listener.reject("sys.monitoring has no free tool id; stop a debugger or profiler")
    try:
        yield
    finally:
        if is_available:
            _remove_listener(thread)


def enable_instruction_events(code: CodeType) -> None:
    sys.monitoring.set_local_events(_tool_id, code, _EVENTS.INSTRUCTION | _EVENTS.CALL)


def _remove_listener(thread: int) -> None:
    with _lock:
        del _listeners[thread]
        if not _listeners:
            sys.monitoring.free_tool_id(_tool_id)  # this also disables all of its events
            if _was_gc_enabled:
                gc.enable()


def _reset_after_fork() -> None:
    """Only the thread that forked exists in the child."""
    global _lock
    _lock = threading.RLock()
    for thread in _listeners.keys() - {threading.get_ident()}:
        _remove_listener(thread)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
