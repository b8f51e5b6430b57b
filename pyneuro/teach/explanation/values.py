"""The arrays that a step read and wrote: their values, their names, and where they came from.

Every reference here points back in time, so a trace is freed as soon as it is let go.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pyneuro.backends import Array
from pyneuro.teach.explanation.labels import Rank, View, part_name, subscript
from pyneuro.teach.explanation.layout import Index, Layout
lazy from pyneuro.teach.explanation.steps import Step

OPERANDS = {"a": "left", "b": "right", "x": "input"}  # the user may have an a, b or x of their own


@dataclass(eq=False)
class Write:
    """One link in the history of a buffer. Dropping its step leaves nothing but the layout."""

    layout: Layout
    step: Step | None
    value: Value | None
    previous: Write | None

    def history(self) -> Iterator[Write]:
        """This write and those before it, the latest first."""
        write: Write | None = self
        while write is not None:
            yield write
            write = write.previous


@dataclass(frozen=True, eq=False, repr=False)
class Value(View):
    """An array that a step read or wrote, as it was at that moment."""

    argument: str
    """Its name in the kernel contract, such as "weight" or "params[3]"."""
    array: Array
    """A read-only NumPy copy, in the shape that the kernel saw."""
    latest: Write | None = None
    """For an input, the last write to its buffer before it was read."""
    is_generic: bool = False
    """Whether the kernel is one whose arguments' names say nothing, such as ``binary``."""

    def __repr__(self) -> str:
        return f"<{self.title} {self.shaped.shape}>"

    @property
    def name(self) -> str | None:
        """What the user calls it, such as "z", "model.head.weight" or "∂L/∂p"."""
        name, whole = self.known_as(nicknames=False)
        return name and part_name(name, whole, self.layout)

    @property
    def title(self) -> str:
        """The name, or else something to call it by, such as "step3"."""
        return part_name(*self._shown_as(), self.layout)

    @property
    def role(self) -> str:
        """The argument, without its place in a list."""
        return self.argument.partition("[")[0]

    @property
    def is_parameter(self) -> bool:
        return any(label.rank == Rank.PARAMETER for label in self.buffer.labels)

    @property
    def shaped(self) -> Array:
        """The values in the shape of the user's tensor, if they are all of one."""
        _, whole = self._shown_as()
        return self.array.reshape(whole.shape) if whole.is_reshape_of(self.layout) else self.array

    def entry_name(self, index: Index) -> str:
        """What to call one entry. Where possible, the index is into the user's tensor."""
        name, whole = self._shown_as()
        if whole.size == 1:
            return name
        if whole == self.layout:
            return subscript(name, index)
        if whole.is_reshape_of(self.layout):  # by order, since a broadcast repeats its positions
            flat = np.ravel_multi_index(index, self.layout.shape)
            return subscript(name, tuple(map(int, np.unravel_index(flat, whole.shape))))
        return subscript(name, whole.locate(self.layout.position(index)) or ())

    @property
    def is_nameless(self) -> bool:
        """Whether it is an operand that only a copy has made, such as a convolution's windows."""
        return self.role in OPERANDS and self.known_as(nicknames=True)[0] is None

    def _shown_as(self) -> tuple[str, Layout]:
        name, whole = self.known_as(nicknames=True)
        role = OPERANDS.get(self.role, self.role)
        # Queries, keys and values may be parts of one nameless result, and their roles say more.
        is_better_known = self.name if role in ("q", "k", "v") else name
        if whole.size > self.layout.size and not is_better_known:
            return role, self.layout
        if name is None and not whole.is_reshape_of(self.layout):
            return role, self.layout
        return name or role, whole

    @property
    def sources(self) -> tuple[tuple[Step, Value], ...]:
        """The calls, copies included, that wrote what this input holds, with their outputs."""
        found = []
        unexplained = None
        for write in self.latest.history() if self.latest else ():
            is_last = write.layout.covers(self.layout)
            if not is_last:
                unexplained = self.layout.positions() if unexplained is None else unexplained
                written = np.isin(unexplained, write.layout.positions())
                if not written.any():
                    continue
                unexplained, is_last = unexplained[~written], bool(written.all())
            if write.step is not None and write.value is not None:
                found.append((write.step, write.value))
            if is_last:
                break
        return tuple(reversed(found))

    @property
    def producers(self) -> tuple[Step, ...]:
        """The steps that worked out what this input holds, seen through views and copies."""
        found = {step: None for value in self.originals() for step, _ in value.sources}
        steps = (step for step in found if not step.is_bookkeeping)
        return tuple(sorted(steps, key=lambda step: step.number or 0))

    @property
    def copied_from(self) -> list[str]:
        """For a nameless operand, the names of the tensors that its entries were taken from."""
        originals = self.originals() if self.is_nameless else ()
        return sorted({name for x in originals if (name := x.known_as(nicknames=False)[0])})

    def originals(self) -> Iterator[Value]:
        """This input, and those that it is a copy of, in whole or in part."""
        waiting, seen = [self], set()
        while waiting:
            yield (value := waiting.pop())
            for step, _ in value.sources:
                if step.is_bookkeeping and step not in seen:
                    seen.add(step)
                    waiting += step.inputs.values()


@dataclass(frozen=True)
class Entry:
    """One number of a recorded array."""

    value: Value
    index: Index
    step: Step | None = None
    """The step that worked it out, if ``value`` is an output."""

    @property
    def number(self) -> float:
        number: float = self.value.array.item(self.index)
        return number

    @property
    def name(self) -> str:
        return self.value.entry_name(self.index)
