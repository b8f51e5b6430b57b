"""Keeps the recorded steps, within a budget."""

from collections import Counter, deque
from collections.abc import Callable
from functools import cached_property

from pyneuro.autograd.inspection import KernelCall
from pyneuro.backends import Array
from pyneuro.backends.views import owner_of
from pyneuro.teach.explanation.layout import Layout
from pyneuro.teach.explanation.memory import Memory, distinct
from pyneuro.teach.explanation.names import Names
from pyneuro.teach.explanation.steps import Step
from pyneuro.teach.explanation.values import Write

_EVERYWHERE = Layout(0, (2**62,), (1,))


class Journal:
    """The latest steps that fit. The earliest make way, since variables hold the latest results."""

    def __init__(self, max_steps: int, max_bytes: int) -> None:
        self.max_steps = max_steps
        self.max_bytes = max_bytes
        self.memory = Memory()
        self.names = Names(self.memory)
        self.counted = 0
        self.dropped = 0
        self.bytes = 0
        self._entries: deque[tuple[Step, list[Write]]] = deque()
        self._users: Counter[int] = Counter()  # of each copy, since steps share them

    @property
    def calls(self) -> list[Step]:
        return [step for step, _ in self._entries if not step.is_dropped]

    @cached_property
    def steps(self) -> list[Step]:
        return [step for step in self.calls if not step.is_bookkeeping]

    def record(self, step: Step, call: KernelCall, carry_out: Callable[[], None]) -> None:
        """Copy the inputs, have the kernel called, and copy the outputs."""
        read, written = _sort_arguments(step, call)
        size = sum(distinct(array).nbytes for array in (*read.values(), *written.values()))
        fits = size <= self.max_bytes
        for name, array in read.items():
            allocation, _ = self.memory.place(array)
            allocation.is_used = True
            if fits:
                step.inputs[name] = allocation.value(name, array, True, step.is_generic)
        carry_out()
        writes = [self._write(step, name, array, fits) for name, array in written.items()]
        self._entries.append((step, writes))
        vars(self).pop("steps", None)
        self.counted += not step.is_bookkeeping
        self._count(step, +1)
        if not fits:
            self._drop(step)
        while len(self._entries) > self.max_steps or self.bytes > self.max_bytes:
            earliest, writes = self._entries.popleft()
            self._drop(earliest)
            for write in writes:
                if write.previous is not None:  # the writes before it are all gone too
                    write.layout = _EVERYWHERE
                write.step = write.value = write.previous = None

    def _write(self, step: Step, name: str, array: Array, fits: bool) -> Write:
        allocation, layout = self.memory.place(array)
        allocation.is_used = True
        buffer = allocation.buffer
        if buffer.home is None or layout.size > buffer.home.size:
            buffer.home, buffer.has_users_shape = layout, False
        if layout.holds(buffer.home):
            buffer.nickname = _nickname(step, name)
        buffer.version += not step.is_bookkeeping
        previous = allocation.latest
        while previous is not None and layout.holds(previous.layout):
            previous = previous.previous
        write = allocation.latest = Write(layout, None, None, previous)
        if fits:
            step.outputs[name] = allocation.value(name, array, False, step.is_generic)
            write.step, write.value = step, step.outputs[name]
        return write

    def _count(self, step: Step, change: int) -> None:
        for value in (*step.inputs.values(), *step.outputs.values()):
            copy = owner_of(value.array)
            users = self._users[id(copy)] = self._users[id(copy)] + change
            if users == (change > 0):  # it has got its first user, or lost its last
                self.bytes += change * copy.nbytes
            if users == 0:
                del self._users[id(copy)]

    def _drop(self, step: Step) -> None:
        if not step.is_dropped:
            self._count(step, -1)
            self.dropped += not step.is_bookkeeping
            step.drop()


def _nickname(step: Step, output: str) -> str | None:
    if step.is_bookkeeping:
        return None
    if output == "out":
        return f"step{step.number}"
    return f"step{step.number}.{output}" if output.startswith("grad_") else output.partition("[")[0]


def _sort_arguments(step: Step, call: KernelCall) -> tuple[dict[str, Array], dict[str, Array]]:
    """The arrays that a call reads, and those that it writes. The rest are the step's settings."""
    read, written = call.arrays("read"), call.arrays("written")
    arrays = {name.partition("[")[0] for name in (*read, *written)}
    step.settings = {name: arg for name, arg in call.args.items() if name not in arrays}
    for arrays_of_one_kind in (read, written):
        arrays_of_one_kind.pop("memo", None)  # a backend's notes to itself
    for history in written.keys() & {"states", "cells"}:
        read[history] = read[history][:1]  # the scan has yet to fill the rest
    return read, written
