"""Telling the user how training is going, on standard error."""

import sys
import time
from contextlib import suppress
from typing import Self

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TextColumn

from pyneuro.data.text import without_controls
from pyneuro.training.state import TrainingState

_REDRAW_SECONDS = 0.2
_LINE_SECONDS_IF_VALIDATED = 2.0
_LINE_SECONDS = 30.0


def note(message: str) -> None:
    """Print a line. If nobody is reading any more, that is no reason to lose a run."""
    with suppress(OSError):
        print(without_controls(message), file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    """A length of time, in the unit that suits it."""
    for unit, size in (("days", 86_400), ("hours", 3_600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"


class ProgressBar:
    """A bar on a terminal; anywhere else, such as a log file, a plain line now and then."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._on_terminal = sys.stderr.isatty() and console.is_interactive
        self._bar = Progress(
            BarColumn(bar_width=16),
            TextColumn("{task.description}", markup=False),
            console=console,
            auto_refresh=False,  # a drawing thread would take turns with the training step
            redirect_stdout=False,
        )
        self._row = self._bar.add_task("the first step is under way")
        self._shown_at = time.monotonic() - _LINE_SECONDS_IF_VALIDATED

    def __enter__(self) -> Self:
        if self._on_terminal:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._on_terminal:
            self._bar.stop()

    def update(self, state: TrainingState, total: float) -> None:
        """Show the state, unless it was shown a moment ago."""
        pause = _LINE_SECONDS_IF_VALIDATED if state.steps_since_validation == 0 else _LINE_SECONDS
        if not self._is_due(pause) and state.step < total:
            return
        total = max(total, state.step)
        line = f"step {state.step:,}/{total:,.0f}  loss {state.recent_loss:.3f}"
        if state.validations:
            line += f"  validation {state.validations[-1][1]:.3f}"
        if state.step < total:
            line += f"  {duration(state.seconds * (total / state.step - 1))} left"
        self._show(line, state.step, total)

    def update_solver(self, title: str, step: int, loss: float) -> None:
        """Show a step of a solver that runs to convergence, so that its total is unknown."""
        if self._is_due(_LINE_SECONDS_IF_VALIDATED):
            self._show(f"{title}: step {step:,}  loss {loss:.6g}", 0, 1)

    def _is_due(self, line_seconds: float) -> bool:
        pause = _REDRAW_SECONDS if self._on_terminal else line_seconds
        return time.monotonic() - self._shown_at >= pause

    def _show(self, line: str, completed: int, total: float) -> None:
        self._shown_at = time.monotonic()
        if self._on_terminal:
            self._bar.update(
                self._row, description=line, completed=completed, total=total, refresh=True
            )
        else:
            note(line)
