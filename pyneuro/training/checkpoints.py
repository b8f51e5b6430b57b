"""When to copy the training state, and when to write the copy out."""

import time
from collections.abc import Callable

from pyneuro.training.state import Snapshot, TrainingState

SNAPSHOT_SECONDS = 0.5
COPYING_SHARE = 0.01  # of the time; a large model is copied less often
SAVE_SECONDS_IF_VALIDATED = 5.0
SAVE_SECONDS = 60.0
SLOW_SAVE_SECONDS = 0.5
SAVING_SHARE = 0.05  # of the time, if saving is slow


class Checkpoints:
    """Keeps a recent snapshot in memory, and hands one to ``save`` now and then.

    Ctrl-C can land in the middle of an update, and on a slow backend the step's end may be
    minutes away. The snapshot is always whole, and always ready to be written at once.
    """

    def __init__(self, state: TrainingState, save: Callable[[Snapshot], None] | None) -> None:
        self.state = state
        self.save = save
        self.saved_step = state.step
        self._snapshot: Snapshot | None = None
        self._is_copying = False
        self._next_copy_at = 0.0
        self._saving_cost = 0.0
        self._saved_at = time.monotonic() - SAVE_SECONDS_IF_VALIDATED

    def after_step(self) -> None:
        """Copy and save, if it is time to."""
        now = time.monotonic()
        validated = self.state.steps_since_validation == 0
        gap = SAVE_SECONDS_IF_VALIDATED if validated else SAVE_SECONDS
        if self._saving_cost > SLOW_SAVE_SECONDS:
            gap = max(gap, self._saving_cost / SAVING_SHARE)
        if now - self._saved_at >= gap:
            self.save_now()
        elif now >= self._next_copy_at:
            self._copy()

    def save_now(self) -> None:
        """Save the present state. Call it only between steps."""
        self._copy()
        self.save_snapshot()

    def save_snapshot(self) -> None:
        """Save the last copy, if there is one. This is safe at any moment."""
        if self._is_copying:  # Ctrl-C cut the copy short, but no step has begun since
            self._copy()
        started = time.monotonic()
        if self.save is not None and self._snapshot is not None:
            self.save(self._snapshot)
            self.saved_step = self._snapshot.step
        self._saved_at = time.monotonic()
        self._saving_cost = self._saved_at - started

    def describe(self) -> str:
        """What a user who stops now is left with."""
        if self.saved_step == 0:
            return "nothing was saved"
        return f"the checkpoint of step {self.saved_step:,} is kept"

    def _copy(self) -> None:
        started = time.monotonic()
        if self.save is not None:
            self._is_copying, self._snapshot = True, None  # there may be no room for two
            self._snapshot = self.state.snapshot()
            self._is_copying = False
        cost = time.monotonic() - started
        self._next_copy_at = started + max(SNAPSHOT_SECONDS, cost / COPYING_SHARE)
