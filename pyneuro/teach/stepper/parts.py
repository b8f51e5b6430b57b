"""A step is shown in parts. Here there is one for each output; other files divide differently."""

from dataclasses import dataclass, field

import numpy as np

from pyneuro.teach.explanation import Step, Value
from pyneuro.teach.explanation.indices import largest_entry
from pyneuro.teach.explanation.notation import some_of
from pyneuro.teach.explanation.values import OPERANDS
from pyneuro.teach.stepper.axes import signature
from pyneuro.teach.stepper.bars import Chart, Ranking
from pyneuro.teach.stepper.labels import Labels
from pyneuro.teach.stepper.maps import HeatMap, Selection, heat_map, reshaped
from pyneuro.teach.stepper.marks import tidy


@dataclass(eq=False)
class Part:
    """Some heat maps, and the entry of one output that the lines work out."""

    name: str
    maps: list[HeatMap]
    output: str
    index: tuple[int, ...]
    ranking: Ranking | None = None
    lists_terms: bool = False
    """Whether the entry's terms are to be the ranking, if it is a sum."""


@dataclass
class Scene:
    """All the parts of a step."""

    part_name: str
    parts: list[Part]
    chart: Chart | None = None
    notes: list[str] = field(default_factory=list)


def by_output(step: Step, labels: Labels) -> Scene:
    """Each output, beside the inputs that it is made from."""
    parts = []
    for value in step.results:
        if value.array.size == 0:
            continue
        output, index = value.argument, worked_entry(step, value, labels)
        maps = [
            value_map(step, step.inputs[name], selection, labels)
            for name, selection in entries_read(step, output, index).items()
            if step.inputs[name].array.size and name != "key"  # a random key means nothing
        ]
        maps.append(value_map(step, value, index, labels, worked=True))
        # A norm ends in a sum too, but of terms that mean little on their own.
        parts.append(Part(output, maps, output, index, lists_terms="norm" not in step.kernel))
    return Scene("result", parts)


def worked_entry(step: Step, value: Value, labels: Labels) -> tuple[int, ...]:
    """An entry worth watching: the largest of the first example, unless one is not finite.

    The forward pass follows the last token, whose row goes on to predict the next.
    """
    if not np.isfinite(value.array).all() and not np.isneginf(value.array).any():
        return largest_entry(value.array)
    whole = value_map(step, value, (None,) * value.array.ndim, labels)
    row, column = largest_entry(whole.matrix)
    if step.phase == "forward" and whole.rows.marks is not None and whole.matrix[-1].any():
        row, (column,) = whole.rows.size - 1, largest_entry(whole.matrix[-1])
        if whole.columns.marks is not None:  # of the scores for tokens, the winner's
            column = int(whole.matrix[-1].argmax())
    at = [{"row": row, "column": column}[n] if isinstance(n, str) else n for n in whole.index]
    return tuple(n or 0 for n in reshaped(at, value.shaped.shape, value.array.shape))


def entries_read(step: Step, output: str, index: tuple[int, ...]) -> dict[str, Selection]:
    """The entries of each input that one entry of an output is made from."""
    axes = signature(step, output)
    if axes is None:
        return {name: (None,) * value.array.ndim for name, value in step.inputs.items()}
    at = dict(zip(axes.output, index, strict=True))
    if step.kernel == "embedding":
        at["v"] = step.inputs["ids"].array.item(at["n"])
    return {
        name: [
            at.get(letter) if size > 1 else 0
            for letter, size in zip(letters, step.inputs[name].array.shape, strict=True)
        ]
        for name, letters in axes.inputs.items()
    }


def value_map(
    step: Step, value: Value, selection: Selection, labels: Labels, *, worked: bool = False
) -> HeatMap:
    """An argument in the shape that the user knows it by. ``selection`` is in the kernel's."""
    array, shape, marks = value.shaped, value.array.shape, labels.of(value)
    if array.shape != shape:
        marks = tidy(np.broadcast_to(mark, shape).reshape(array.shape) for mark in marks)
    made = heat_map(_title(value), array, reshaped(selection, shape, array.shape), marks, labels)
    made.result = any(value is output for output in step.outputs.values())
    made.gradient = _is_gradient(step, value, made.result)
    made.worked = worked
    if names := value.copied_from:
        made.detail += f", from {some_of(names)}"
    return made


def argument_name(value: Value) -> str:
    """The kernel's name for an argument, unless the user's own a, b or x could be taken for it."""
    return OPERANDS.get(value.argument, value.argument) if value.is_generic else value.argument


def _title(value: Value) -> str:
    """That name, and the user's if it says more."""
    argument = argument_name(value)
    name = value.name or argument
    is_path = "." in name.removesuffix(".grad") and not value.is_generic  # as in the heading
    return argument if is_path or name.split("[")[0] == argument else f"{argument} = {name}"


def _is_gradient(step: Step, value: Value, is_result: bool) -> bool:
    if value.argument.startswith("grad") or (is_result and step.phase == "backward"):
        return True
    return any(source.phase == "backward" for source, _ in value.sources)
