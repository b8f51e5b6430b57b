"""``explain``, and the trace that it leaves."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any, Self, get_args, overload

from pyneuro.autograd import Tensor
from pyneuro.backends import host_step, observing
from pyneuro.teach.explanation import notation, report
from pyneuro.teach.explanation.indices import checked_index
from pyneuro.teach.explanation.journal import Journal
from pyneuro.teach.explanation.labels import Buffer, Rank
from pyneuro.teach.explanation.layout import Layout
from pyneuro.teach.explanation.pages import Printable, Row, Section
from pyneuro.teach.explanation.recorder import Recorder
from pyneuro.teach.explanation.steps import Phase, Step
from pyneuro.teach.explanation.trail import is_same, last_written
from pyneuro.teach.explanation.values import Entry
from pyneuro.teach.explanation.why import Why
lazy from pyneuro.teach.stepper import save_page

MOST_IN_FULL = 24
MOST_IN_OUTLINE = 120
_MOST_CHOICES = 24
_PHASES = get_args(Phase.__value__)


def explain(*, max_steps: int = 5000, max_bytes: int = 512 * 2**20) -> Trace:
    """Record every step inside a ``with`` block, on any backend.

        with pn.explain() as trace:
            p = F.softmax(z, dim=-1)
        print(trace)            # the formulas, with the numbers put in
        print(trace.why(p, 0))  # how this one number came about

    A trace keeps at most ``max_steps`` kernel calls and ``max_bytes`` of their values. Beyond
    that it drops the earliest, and says so.
    """
    for name, limit in (("max_steps", max_steps), ("max_bytes", max_bytes)):
        if not isinstance(limit, int) or limit < 1:
            raise ValueError(f"explain: {name} must be a whole number above 0, but got {limit!r}")
    return Trace(Journal(max_steps, max_bytes))


class Trace(Printable, Sequence[Step]):
    """The steps of a ``with pn.explain()`` block, in order. A slice or a filter is a Trace too."""

    def __init__(self, journal: Journal, chosen: list[Step] | None = None) -> None:
        self._journal = journal
        self._chosen = chosen
        self._recorder: Recorder | None = None
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        if self._recorder is not None or self._chosen is not None:
            raise RuntimeError("this trace cannot record now; use a new `with pn.explain():`")
        host_step("pn.explain()")
        self._recorder = Recorder(self._journal, sys._getframe(1))
        self._exits.callback(self._recorder.finish)
        self._exits.enter_context(observing(self._recorder))
        return self

    def __exit__(self, *_: object) -> None:
        self._recorder = None
        self._exits.close()

    def _catch_up(self) -> None:
        if self._recorder is not None:
            self._recorder.catch_up()

    # The steps

    @property
    def calls(self) -> list[Step]:
        """Every kernel call, with the copies and fills that are not counted as steps."""
        return self._journal.calls if self._chosen is None else list(self._chosen)

    @property
    def steps(self) -> list[Step]:
        """The calls that do arithmetic."""
        self._catch_up()
        return self._journal.steps if self._chosen is None else self._chosen

    @property
    def whole(self) -> Trace:
        """The trace that a slice or a filter was taken from."""
        return self if self._chosen is None else Trace(self._journal)

    @property
    def dropped(self) -> int:
        """How many steps did not fit into the budget."""
        return self._journal.dropped

    @property
    def nbytes(self) -> int:
        """The memory that the recorded values take."""
        return self._journal.bytes

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    @overload
    def __getitem__(self, position: int) -> Step: ...
    @overload
    def __getitem__(self, position: slice) -> Trace: ...
    def __getitem__(self, position: int | slice) -> Step | Trace:
        steps = self.steps
        if isinstance(position, slice):
            return Trace(self._journal, steps[position])
        if not -len(steps) <= position < len(steps):
            raise IndexError(f"there is no trace[{position}]: the trace has {len(steps)} steps")
        return steps[position]

    def step(self, number: int) -> Step:
        """The step that is printed with this number, wherever filters or the budget have put it."""
        for step in self._journal.steps:
            if step.number == number:
                return step
        was_dropped = 0 <= number < self._journal.counted
        reason = "it was dropped" if was_dropped else f"{self._journal.counted} were recorded"
        raise IndexError(f"there is no step {number}: {reason}")

    def filter(
        self,
        test: Callable[[Step], bool] | None = None,
        *,
        phase: str | None = None,
        kernel: str | None = None,
        operation: str | None = None,
        layer: str | None = None,
    ) -> Trace:
        """The steps that meet every condition given. A ``layer`` includes the layers inside it."""
        if phase is not None and phase not in _PHASES:
            raise ValueError(f"filter: phase must be one of {', '.join(_PHASES)}, not {phase!r}")

        def is_wanted(step: Step) -> bool:
            paths = f"{step.layer}.", f"{report.layer_of(step)}."
            return (
                phase in (None, step.phase)
                and kernel in (None, step.kernel)
                and operation in (None, step.operation)
                and (layer is None or any(path.startswith(f"{layer}.") for path in paths))
                and (test is None or test(step))
            )

        return Trace(self._journal, list(filter(is_wanted, self.steps)))

    # Asking about one number

    def why(self, tensor: Tensor | Why, index: Any = None) -> Why:
        """How ``tensor[index]`` came about. For a gradient, ask about ``w.grad``."""
        if isinstance(tensor, Why):  # a term of an earlier answer
            return tensor if index is None else tensor.why(index)
        if not isinstance(tensor, Tensor):
            got = f"a {type(tensor).__name__}"
            if tensor is None:
                got = "None; a .grad is None until backward() fills it"
            raise TypeError(
                f"why needs a tensor and an index, as in trace.why(p, 0), but got {got}"
            )
        position = checked_index(index, tensor.shape)
        allocation = self._journal.memory.used(tensor._array)
        if allocation is None:
            raise ValueError(
                f"why: this trace never saw that tensor of shape {tensor.shape}; "
                "compute it inside the `with pn.explain()` block"
            )
        self._catch_up()
        self._journal.names.read_variables(sys._getframe(1), Rank.LOCAL)
        value = allocation.value("tensor", tensor._array, is_input=True, is_generic=True)
        entry = Entry(value, position)
        written = last_written(entry)
        if isinstance(written, Entry) and not is_same(written.number, entry.number):
            answer = Why(entry.name, written.number, written, None)
            answer.note = f"It has been changed since, and is now {notation.numeral(entry.number)}."
            return answer
        return Why.of_entry(entry)

    def locate(self, tensor: Tensor) -> tuple[Buffer, Layout] | None:
        """A tensor's place in memory, as a ``Value`` has it, if some step has used that memory."""
        allocation = self._journal.memory.used(tensor._array)
        if allocation is None:
            return None
        return allocation.buffer, allocation.layout_of(tensor._array)

    # Showing it

    def save(self, path: str | PathLike[str], **options: Any) -> Path:
        """Write the stepper: one HTML file that works offline. ``tokens=`` labels the positions."""
        return save_page(self, Path(path), **options)

    def sections(self) -> list[Section]:
        steps = self.steps
        notes = [] if self._chosen is not None or not self.dropped else [self._what_was_dropped()]
        if not steps and self._chosen is not None and self._journal.steps:
            return [self._what_there_is()]
        if not steps:
            return notes or [Section("No steps: nothing here did any arithmetic on tensors.")]
        if len(steps) <= MOST_IN_FULL:
            return notes + [report.of_step(step) for step in steps]
        return notes + self._outline(steps)

    def _what_there_is(self) -> Section:
        section = Section("No steps were chosen. The whole trace has these to filter by:")
        for key in ("phase", "layer", "operation", "kernel"):
            found = dict.fromkeys(filter(None, (getattr(step, key) for step in self.whole)))
            section.add(key, report.prose([notation.some_of([*found], _MOST_CHOICES)]))
        return section

    def _what_was_dropped(self) -> Section:
        journal = self._journal
        return Section(
            f"{self.dropped:,} of {journal.counted:,} steps were dropped, the earliest first, to "
            f"stay within max_steps={journal.max_steps:,} and max_bytes={journal.max_bytes:,}."
        )

    def _outline(self, steps: list[Step]) -> list[Section]:
        half = MOST_IN_OUTLINE // 2
        runs = [steps] if len(steps) <= MOST_IN_OUTLINE else [steps[:half], steps[-half:]]
        sections: list[Section] = []
        for run in runs:
            if sections:
                sections.append(Section(f"… {len(steps) - 2 * half:,} more steps …"))
            for phase, group in groupby(run, key=lambda step: step.phase):
                rows = list(map(report.outline_row, group))
                sections.append(Section(phase.capitalize(), [("", rows)]))
        advice: list[Row] = [
            (f"print(trace.step({steps[0].number}))", " one step, worked by hand"),
            ("print(trace[:10])", f" several; up to {MOST_IN_FULL} are worked in full"),
            ('print(trace.filter(phase="backward"))', " or by layer=, operation= or kernel="),
            ("print(trace.why(tensor, index))", " how one number came about"),
        ]
        return [
            *sections,
            Section(f"That is {len(steps):,} steps. To look closer:", [("", advice)]),
        ]

    def __repr__(self) -> str:
        return f"<trace of {len(self)} steps; print it to see them>"
