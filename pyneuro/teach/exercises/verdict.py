"""The outcome of grading, and how it is put into words."""

import html
import textwrap
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pyneuro.teach.exercises.attempts import Attempt, Function
from pyneuro.teach.exercises.values import Fault, describe, plain, show

_WIDTH = 88


@dataclass(frozen=True, repr=False)
class Verdict:
    """True if the function passed. Print it to read why not."""

    name: str
    """What the function was meant to be."""
    passed: bool
    cases: int
    """How many inputs were tried."""
    problem: str = ""
    """What went wrong, in one sentence."""
    inputs: dict[str, Any] = field(default_factory=dict)
    """The smallest input on which it fails, by argument: ``function(*inputs.values())``."""
    expected: Any = None
    actual: Any = None
    error: Exception | None = None
    where: str = ""
    """The student's line that raised ``error``."""
    hint: str = ""

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        if self.passed:
            return f"Passed: your {self.name} is right on all {self.cases} inputs."
        lines = [_wrapped(f"Not yet: your {self.name} {self.problem}")]
        if self.where:
            lines.append(textwrap.indent(self.where, "  "))
        if self.inputs:
            rows = [(f"{name} =", show(plain(value))) for name, value in self.inputs.items()]
            rows.append(("expected:", show(self.expected)))
            rows.append(("yours:", "an error" if self.error else show(self.actual)))
            lines += ["The smallest input on which it fails:", *_aligned(rows)]
        if self.hint:
            lines.append(_wrapped(f"Hint: {self.hint}"))
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        colour = "#2e8b57" if self.passed else "#d9534f"
        style = f"border-left: 4px solid {colour}; padding: 0.5em 1em; white-space: pre-wrap"
        return f'<pre style="{style}">{html.escape(repr(self))}</pre>'


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def _aligned(rows: Sequence[tuple[str, str]]) -> list[str]:
    width = max(len(label) for label, _ in rows)
    return [f"  {label:>{width}} {text}" for label, text in rows]


def problem_of(failure: Attempt, names: Sequence[str]) -> str:
    """The end of a sentence that starts with "your softmax"."""
    if failure.error is not None:
        return f"raised {type(failure.error).__name__}: {failure.error}"
    if failure.difference is None:
        return f"returned None, where it should return {describe(failure.expected)}."
    _, path, expected, actual = failure.difference
    if failure.fault == Fault.CHANGED_INPUT:
        return f"changed its argument {names[path[0]]}, which the rest of the program still needs."
    if failure.fault == Fault.SHAPE:
        whole = describe(failure.actual), describe(failure.expected)
        if whole[0] != whole[1]:
            return f"returned the wrong shape: {whole[0]}, where it should be {whole[1]}."
        wrong = f"{describe(actual)}, where it should be {describe(expected)}"
    else:
        yours = "NaN" if failure.fault == Fault.NAN else show(actual)
        wrong = f"{yours}, where it should be {show(expected)}"
    place = "".join(f"[{step!r}]" for step in path)
    return f"gave a wrong result: entry {place} is {wrong}." if path else f"gave {wrong}."


def line_of(error: Exception | None, function: Function) -> str:
    """The last line of the student's own file that an error passed through."""
    frames = traceback.extract_tb(error.__traceback__) if error else []
    frames = [frame for frame in frames if Path(frame.filename).parent != Path(__file__).parent]
    if not frames:
        return ""
    own_file = getattr(getattr(function, "__code__", None), "co_filename", frames[0].filename)
    frame = [frames[0], *(frame for frame in frames if frame.filename == own_file)][-1]
    place = f"at {frame.filename}, line {frame.lineno}"
    return f"{place}:\n  {frame.line}" if frame.line else place
