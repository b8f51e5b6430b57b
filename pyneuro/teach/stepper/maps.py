"""Heat maps: one matrix out of a tensor, and of a large matrix one window."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pyneuro.backends import Array
from pyneuro.teach.stepper.labels import Labels
from pyneuro.teach.stepper.marks import NONE, Marks, tidy
from pyneuro.teach.stepper.packing import Arrays, Json, Table

type Selection = Sequence[int | None]
"""A position on each axis, or None for all of that axis."""

type Window = tuple[int, int]
"""The most rows and columns of a map that the page stores."""


@dataclass(frozen=True)
class Axis:
    """The rows or the columns of a map."""

    size: int
    chosen: int | None
    """The one position that the worked entry involves, if there is just one."""
    marks: Array | None
    text: Callable[[int], str]
    focus: int | None = None
    """The position to keep in view, if not the chosen one."""

    @property
    def centre(self) -> int:
        return self.focus or self.chosen or 0

    def window(self, most: int) -> slice:
        """The block of ``most`` positions that holds the centre."""
        start = max(0, min(self.centre // most * most, self.size - most))
        return slice(start, min(self.size, start + most))

    def name(self, kind: str, position: int) -> str:
        """A position by its token, such as ``“cat” (3)``, or else such as ``key 3``."""
        token = "" if self.marks is None else self.text(int(self.marks[position]))
        return f"“{token}” ({position})" if token else f"{kind} {position}"

    def span(self) -> tuple[int, int]:
        return (0, self.size) if self.chosen is None else (self.chosen, self.chosen + 1)

    def to_json(self, window: slice, axes: Table[tuple[str, ...]]) -> Json:
        labels = None
        if self.marks is not None:
            labels = axes.add(tuple(map(self.text, self.marks[window].tolist())))
        count = window.stop - window.start
        return {"start": window.start, "count": count, "total": self.size, "labels": labels}


@dataclass
class HeatMap:
    """A matrix, its labels, and the entries of it that the worked entry involves."""

    name: str
    detail: str
    matrix: Array
    index: list[int | str]
    """Where the matrix lies in its tensor: a position, "row" or "column" for each axis."""
    rows: Axis
    columns: Axis
    is_slice: bool
    """Whether the tensor has other matrices."""
    gradient: bool = False
    result: bool = False
    worked: bool = False
    is_main: bool = False
    """Whether it gets more room than its neighbours, on the screen and in the file."""

    def chosen_entry(self) -> str:
        """Such as ``out[0, 3, 5]``."""
        chosen = {"row": self.rows.chosen, "column": self.columns.chosen}
        index = [chosen[at] or 0 if isinstance(at, str) else at for at in self.index]
        name = self.name.split(" = ")[0 if "[" in self.name else -1]
        return name + (str(index) if index not in ([], [0]) or self.matrix.size > 1 else "")

    def windows(self, window: Window) -> tuple[slice, slice]:
        most_rows, most_columns = window
        if self.is_main:
            most_rows = most_columns = min(2 * most_rows, max(64, most_rows))
        elif self.rows.marks is None:  # a weight's rows matter less than a row for each token
            most_rows = min(most_rows, max(most_columns // 2, 4))
        return self.rows.window(most_rows), self.columns.window(most_columns)

    def stored(self, window: Window) -> Array:
        return self.matrix[self.windows(window)]

    def to_json(self, window: Window, arrays: Arrays, axes: Table[tuple[str, ...]]) -> Json:
        rows, columns = self.windows(window)
        spans = self.rows.span(), self.columns.span()
        is_whole = spans == ((0, self.rows.size), (0, self.columns.size))
        frame = {"rows": spans[0], "columns": spans[1], "worked": self.worked}
        return {
            "name": self.name,
            "detail": self.detail,
            "values": arrays.add(self.stored(window)),
            "index": self.index,
            "rows": self.rows.to_json(rows, axes),
            "columns": self.columns.to_json(columns, axes),
            "focus": [self.rows.centre, self.columns.centre],
            "frames": [frame] if self.worked or not is_whole else [],
            "gradient": self.gradient,
            "result": self.result,
            "main": self.is_main,
        }


def heat_map(
    name: str,
    array: Array,
    selection: Selection,
    marks: Marks,
    labels: Labels,
    row_axis: int | None = None,
) -> HeatMap:
    """The matrix of a tensor that holds the selected entries. Its columns are the last axis."""
    if row_axis is None:
        row_axis = _best_row_axis(array.shape, marks)
    roles = {array.ndim - 1: "column"} | ({} if row_axis is None else {row_axis: "row"})
    index = [roles.get(axis, at or 0) for axis, at in enumerate(selection)]
    cut = tuple(slice(None) if isinstance(at, str) else at for at in index)
    matrix = np.atleast_2d(array[cut])
    marks = tidy(np.atleast_2d(np.broadcast_to(mark, array.shape)[cut]) for mark in marks)
    if row_axis is None and matrix.shape[1] > 1:  # a vector has no row to label
        marks = [mark for mark in marks if mark.size > 1]

    def axis(n: int, chosen: int | None) -> Axis:
        return Axis(matrix.shape[n], chosen, _marks_along(n, matrix.shape, marks), labels.text)

    rows = axis(0, None if row_axis is None else selection[row_axis])
    columns = axis(1, selection[-1] if selection else None)
    is_slice = matrix.size < array.size
    detail = _describe(array.shape, index if is_slice else None)
    return HeatMap(name, detail, matrix, index, rows, columns, is_slice)


def reshaped(selection: Selection, shape: tuple[int, ...], new_shape: tuple[int, ...]) -> Selection:
    """The same entries after a reshape: an axis is fixed if the first and last agree on it."""
    if shape == new_shape:
        return selection
    if not (shape and new_shape):
        return (0,) * len(new_shape)
    first = [at or 0 for at in selection]
    last = [size - 1 if at is None else at for at, size in zip(selection, shape, strict=True)]
    ends = (np.unravel_index(np.ravel_multi_index(end, shape), new_shape) for end in (first, last))
    return [int(a) if a == b else None for a, b in zip(*ends, strict=True)]


def _best_row_axis(shape: tuple[int, ...], marks: Marks) -> int | None:
    """The longest axis along which the tokens change, or else the last that has several rows."""
    leading = range(len(shape) - 1)
    labelled = [axis for axis in leading if any(mark.shape[axis] > 1 for mark in marks)]
    if labelled:
        return max(reversed(labelled), key=lambda axis: shape[axis])
    return max(reversed(leading), key=lambda axis: shape[axis] > 1, default=None)


def _marks_along(axis: int, shape: tuple[int, ...], marks: Marks) -> Array | None:
    """The one mark that changes along an axis alone. Two that disagree label nothing."""
    found = [mark for mark in marks if mark.shape[axis] == shape[axis] and mark.size == shape[axis]]
    if len(found) != 1 or (axis == 1 and shape[1] == 1) or (found[0] == NONE).all():
        return None
    return found[0].ravel()


def _describe(shape: tuple[int, ...], index: list[int | str] | None) -> str:
    if len(shape) < 2:
        return "one number" if shape in ((), (1,)) else f"{shape[0]} numbers"
    size = " × ".join(map(str, shape))
    if index is None:
        return size
    return f"[{', '.join(':' if isinstance(at, str) else str(at) for at in index)}] of {size}"
