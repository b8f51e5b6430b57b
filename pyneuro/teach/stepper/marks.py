"""Marks: integer arrays that say which label each entry of a tensor belongs to.

A mark broadcasts to its tensor's shape and has size 1 on the axes along which it does not change.
An entry that belongs to no label has ``NONE``. A tensor may have several marks: a matrix of
attention scores has one for its queries and one for its keys.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from pyneuro.backends import Array
from pyneuro.teach.explanation import Layout
from pyneuro.teach.stepper.axes import HISTORY

type Marks = list[Array]

NONE = -1
_MOST_MARKS = 3


def tidy(marks: Iterable[Array]) -> Marks:
    """Shrink marks along their constant axes, join those that agree, drop the empty."""
    kept: Marks = []
    for mark in marks:
        if mark.size == 0:
            continue
        for axis in reversed(range(mark.ndim)):
            first = mark.take([0], axis)
            if (mark == first).all():
                mark = first
        twin = next((n for n, other in enumerate(kept) if _agree(mark, other)), None)
        if twin is not None:
            kept[twin] = np.maximum(kept[twin], mark)
        elif (mark != NONE).any():
            kept.append(mark)
    return kept[:_MOST_MARKS]


def _agree(a: Array, b: Array) -> bool:
    """Whether two marks are one, but for entries that either leaves without a label."""
    return bool(((a == b) | (a == NONE) | (b == NONE)).all())


def seen_through(view: Layout, written: Sequence[tuple[Layout, Marks]]) -> Marks:
    """The marks of a view of some memory, given what was written there, oldest first.

    Going through the memory itself makes every reshape, transpose and slice come out right.
    """
    count = max((len(marks) for _, marks in written), default=0)
    if count == 0 or 0 in view.shape:
        return []
    if written[-1][0] == view:
        return written[-1][1]
    wanted = view.positions()
    places = [layout.positions() for layout, _ in written]
    size = 1 + max(positions.max(initial=0) for positions in (wanted, *places))
    seen = []
    for n in range(count):
        memory = np.full(size, NONE, np.int32)
        for positions, (_, marks) in zip(places, written, strict=True):
            memory[positions] = marks[n] if n < len(marks) else NONE
        seen.append(np.asarray(memory[wanted]))
    return tidy(seen)


def carried_over(mark: Array, letters: str, target: str) -> Array | None:
    """An input's mark on an output's axes, or None if it varies along an axis that is summed."""
    letters = letters.lower()
    varying = [letter for letter, size in zip(letters, mark.shape, strict=True) if size > 1]
    order = target.replace(HISTORY, "t")
    if not set(varying) <= set(order):
        return None
    moved = mark.squeeze().transpose(np.argsort([order.index(letter) for letter in varying]))
    moved = moved.reshape([mark.shape[letters.index(c)] if c in varying else 1 for c in order])
    if HISTORY in target and "t" in varying:
        moved = np.concatenate([np.full_like(moved[:1], NONE), moved])
    return moved
