"""``detect_anomaly``: stop at the first operation that makes a NaN, and say why it did.

NaN spreads: whatever is computed from it is NaN too. By the time that the loss shows one, the
operation that made it is long past. So an observer checks the result of every kernel call.
"""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from pyneuro.autograd import engine
from pyneuro.autograd.inspection import KernelCall, Labels
from pyneuro.autograd.offence import AnomalyError, Offence, first_position
from pyneuro.autograd.origins import OriginKeeper, current_origin, running_node
from pyneuro.backends import Array
from pyneuro.backends.observer import Observer, Relay, current_observer, prevent_replay

_MOVES = ("copy", "where", "gather", "scatter", "embedding")
"""These only move values, and may be moving the unset ones of ``empty``, or dropping NaN."""


class _Mode(NamedTuple):
    enabled: bool
    check_nan: bool


_OFF = _Mode(False, True)
_mode: ContextVar[_Mode] = ContextVar("anomaly_mode", default=_OFF)


class _Detector(OriginKeeper):
    """Checks each result for NaN, and remembers where each infinity came from."""

    def __init__(self) -> None:
        super().__init__()
        self.replaced = current_observer.get()
        self.infinities: Labels[str] = Labels()

    def on_kernel(self, kernel: Callable[..., None], args: tuple[Any, ...]) -> None:
        if not all(_mode.get()):
            super().on_kernel(kernel, args)
            return
        call = KernelCall(kernel, args)
        outs = {name: x for name, x in call.arrays("written").items() if _holds_results(name, x)}
        inputs = _inputs_before(call) if outs else {}
        super().on_kernel(kernel, args)
        results = {name: call.values(out) for name, out in outs.items()}
        for name, result in results.items():
            if not np.isfinite(result).all():
                self.examine(call, inputs, name, result)

    def examine(self, call: KernelCall, inputs: dict[str, Array], name: str, result: Array) -> None:
        nan, infinity = first_position(np.isnan(result)), first_position(np.isinf(result))
        if nan is not None and (call.name not in _MOVES or running_node() is not None):
            offence = Offence(call, inputs, name, result, nan)
            raise offence.as_error(current_origin(), running_node(), self.inherited(offence))
        if infinity is not None:
            offence = Offence(call, inputs, name, result, infinity)
            source = self.inherited(offence) or offence.as_source(current_origin(), running_node())
            self.infinities[call.arrays("written")[name]] = source

    def inherited(self, offence: Offence) -> str | None:
        """Where an infinity among the inputs came from, if there is one."""
        arrays = offence.call.arrays("read")
        sources = [self.infinities.get(arrays[name]) for name in offence.infinite_inputs()]
        if not sources:
            return None
        return next(
            filter(None, sources), "your data, or something that ran before detection began"
        )


def _holds_results(name: str, out: Array) -> bool:
    return out.dtype.kind == "f" and name != "memo"  # a backend may leave that one unset


def _inputs_before(call: KernelCall) -> dict[str, Array]:
    """The values that a call reads, with copies of those that it is about to overwrite."""
    outs: Labels[bool] = Labels()
    for out in call.arrays("written").values():
        outs[out] = True
    inputs = {}
    for name, array in call.arrays("read").items():
        if name in ("states", "cells") and call.name.endswith("_scan"):
            inputs[name] = call.values(array[:1]).copy()  # the rest is unset, for the scan to fill
        elif name != "memo":
            inputs[name] = call.values(array).copy() if outs.get(array) else call.values(array)
    return inputs


def _is_watching() -> bool:
    observer: Observer | None = current_observer.get()
    while isinstance(observer, Relay) and not isinstance(observer, _Detector):
        observer = observer.outer
    return isinstance(observer, _Detector)


def _switch(mode: _Mode) -> None:
    _mode.set(mode)
    observer = current_observer.get()
    if mode.enabled and not _is_watching():
        detector = _Detector()
        prevent_replay("detect_anomaly must see every kernel call; enable it outside the step")
        current_observer.set(detector)
    elif not mode.enabled and isinstance(observer, _Detector):
        current_observer.set(observer.replaced)


def is_anomaly_enabled() -> bool:
    """Whether anomaly detection is on, in this thread or task."""
    return _mode.get().enabled and _is_watching()


class set_detect_anomaly:
    """Turn detection on or off at once: for good, or to the end of a ``with`` block."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._before = _Mode(is_anomaly_enabled(), _mode.get().check_nan)
        _switch(_Mode(bool(mode), bool(check_nan)))

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        _switch(self._before)
        if error is not None:
            _note_forward_line(error)


@contextmanager
def detect_anomaly(check_nan: bool = True) -> Iterator[None]:
    """Raise ``AnomalyError`` at the first NaN, in a ``with`` block or a function it decorates.

    It covers the forward pass, the backward pass and the optimiser. Any other error in a backward
    pass gets a note with the forward line, which is all that is left with ``check_nan=False``.
    """
    with set_detect_anomaly(True, check_nan):
        yield


def _note_forward_line(error: BaseException) -> None:
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_code is engine._run.__code__ and (origin := frame.f_locals["node"].origin):
            note = f"This was the backward pass of {origin}"
            if not isinstance(error, AnomalyError) and note not in getattr(error, "__notes__", ()):
                error.add_note(note)
