"""``capture``: decides, on each call, whether to replay, to record, or to run uncaptured."""

import os
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any
from weakref import WeakSet

from pyneuro.autograd.capture.guards import Guard, GuardSet, find_failed
from pyneuro.autograd.capture.pytree import build_key
from pyneuro.autograd.capture.recorder import (
    Inspector,
    Recorder,
    check_results,
    copy_results,
    get_user_location,
)
from pyneuro.autograd.capture.replay import NOT_REPLAYED, Replay
from pyneuro.autograd.grad_mode import is_grad_enabled
from pyneuro.autograd.tensor import Tensor
from pyneuro.backends import find_backend
from pyneuro.backends.observer import current_observer

MAX_RECORDING_COUNT = 16
MAX_CONSECUTIVE_MISSES = 50
MAX_CONSECUTIVE_GUARD_FAILURES = 5

_PACKAGE_DIRECTORY = os.path.dirname(__file__)


def capture[**P, R](
    function: Callable[P, R], *, most_recordings: int = MAX_RECORDING_COUNT
) -> Callable[P, R]:
    """Make a step that is repeated, such as a training step, run with no Python in it.

    The first call runs ``function`` and records its kernel calls. Later calls replay them on the
    new arguments, and return the same bits, as new tensors with no graph. Learning rates,
    step counts and dropout stay live; new shapes, or a change to anything else that the function
    reads, make a new recording. The ``most_recordings`` last used are kept.

    A function that does anything else that a replay would not repeat, such as printing or
    incrementing a counter, runs uncaptured, with one warning that names the line.
    """
    if not callable(function):
        raise TypeError(
            f"capture: expected a function, got {type(function).__name__}; "
            "write capture(step), not capture(step(x))"
        )
    if not isinstance(most_recordings, int) or most_recordings < 1:
        raise ValueError(f"capture: most_recordings must be 1 or more, got {most_recordings!r}")
    cache = _RecordingCache(function, most_recordings)

    @wraps(function)
    def captured(*args: P.args, **kwargs: P.kwargs) -> Any:
        if cache.is_closed and not cache.recordings:
            return function(*args, **kwargs)
        if current_observer.get() is not None:  # an outer capture, say, must see every kernel call
            return _call_without_replay(function, args, kwargs)
        with cache.lock:
            result = cache.call(args, kwargs)
        return cache.call_uncaptured(args, kwargs) if result is NOT_REPLAYED else result

    return captured


@dataclass(eq=False)
class _Recording:
    key: list[object]
    objects: list[object]  # the key has their ids, which are unique only while they are alive
    guards: GuardSet
    replay: Replay | None  # None on a backend that does not replay


class _RecordingCache:
    """One function's recordings, the most recently used first."""

    def __init__(self, function: Callable[..., Any], capacity: int) -> None:
        self.function = function
        self.capacity = capacity
        self.lock = threading.Lock()
        self.recordings: list[_Recording] = []
        self.is_closed = False
        """Set with the warning. Existing recordings are still replayed, but no more are made."""
        self.modified: list[Guard] = []
        """What the last recording changed. The next call shows whether that was initialisation."""
        self.miss_count = self.guard_failure_count = 0
        _all_caches.add(self)

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Replay or record the call, or else return ``NOT_REPLAYED``."""
        inputs: dict[int, Tensor] = {}
        objects: list[object] = []
        key = build_key((*args, kwargs) if kwargs else args, inputs, objects)
        key += len(args), is_grad_enabled(), find_backend()
        for recording in self.recordings:
            is_valid = recording.key == key and recording.guards.check_all()
            if is_valid and (recording.replay is None or recording.replay.accepts(inputs)):
                break
        else:
            if self.is_closed or self.modified or not self.count_miss(key):
                return NOT_REPLAYED
            return self.record(args, kwargs, key, inputs, objects)

        self.miss_count = self.guard_failure_count = 0
        if recording is not self.recordings[0]:
            self.recordings.remove(recording)
            self.recordings.insert(0, recording)
        if recording.replay is not None:
            return recording.replay.run(inputs)
        return Inspector().call(partial(_call_without_replay, self.function, args, kwargs))

    def record(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        key: list[object],
        inputs: dict[int, Tensor],
        objects: list[object],
    ) -> Any:
        recorder = Recorder()
        result = recorder.record(self.function, args, kwargs, inputs.values(), objects)
        if recorder.rejection:
            self.close(recorder.rejection)
        elif recorder.modified:
            self.modified = recorder.modified
            if not self.count_guard_failure():
                self.close(_describe_write(self.modified[0]))
        elif recorder.is_replayable:
            recorder.tape.finish()
            recorder.guard_gradients()
            backend = recorder.backend if len(recorder.array_types) == 1 else None
            replay = None if backend is None else Replay(recorder, backend, result)
            guards = GuardSet(list(recorder.builder.guards.values()))
            self.recordings.insert(0, _Recording(key, objects, guards, replay))
            del self.recordings[self.capacity :]
        return result

    def call_uncaptured(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        modified, self.modified = self.modified, []
        for guard in modified:
            guard.expected = guard.read()
        result = self.function(*args, **kwargs)
        if failed := find_failed(modified):
            self.close(_describe_write(failed[0]))
        return result

    def count_miss(self, key: list[object]) -> bool:
        """Return whether to record. A recording that is never replayed only costs time."""
        self.miss_count += 1
        stale = next((recording for recording in self.recordings if recording.key == key), None)
        if stale and (failed := find_failed(stale.guards.guards)):
            if not self.count_guard_failure():
                self.close(
                    f"{failed[0].location}: {failed[0].label} changes between calls; keep the "
                    "value in a tensor and update that in place, or pass it as a tensor argument"
                )
        elif self.miss_count >= max(MAX_CONSECUTIVE_MISSES, self.capacity + 1):
            self.close(
                f"{get_user_location()}: the arguments needed a new recording {self.miss_count} "
                "times in a row; pass numbers as tensors, pad tensors to a few shapes, and detach "
                "those that require grad"
            )
        return not self.is_closed

    def count_guard_failure(self) -> bool:
        """Return whether the count is still below its limit."""
        self.guard_failure_count += 1
        return self.guard_failure_count < MAX_CONSECUTIVE_GUARD_FAILURES

    def close(self, reason: str) -> None:
        if not self.is_closed:
            self.is_closed = True
            message = f"capture: the function runs uncaptured. {reason}"
            warnings.warn(message, skip_file_prefixes=(_PACKAGE_DIRECTORY,), stacklevel=2)


def _call_without_replay(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Call ``function``, and return its results as a replay would."""
    result = function(*args, **kwargs)
    check_results(result)
    return copy_results(result)


def _describe_write(guard: Guard) -> str:
    return (
        f"{guard.location}: the step changes {guard.label}; do that outside the captured function, "
        "or keep the state in a tensor and update it in place with copy_()"
    )


_all_caches: WeakSet[_RecordingCache] = WeakSet()


def _unlock_after_fork() -> None:
    """A thread that held a lock at the fork does not exist in the child to release it."""
    for cache in _all_caches:
        cache.lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_after_fork)
