"""What every schedule shares: counting steps, setting the rates, and being saved."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from pyneuro.backends import host_step
from pyneuro.optim.optimizer import Optimizer, RateCheckpoint


class LRScheduler:
    """A rate that depends on t, the number of ``step()`` calls. Subclasses write ``get_lr``.

    t is ``last_epoch``, and ``base_lrs`` are the rates that the optimiser started with. As in
    PyTorch, the constructor calls ``step()`` once, so a subclass may override that instead.
    """

    _not_saved: ClassVar[tuple[str, ...]] = ("optimizer",)
    _is_initial = False  # True during the constructor's step
    _get_lr_called_within_step = False
    _step_count = 0

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._attach_optimizer(optimizer)
        for group in optimizer.param_groups:
            if last_epoch != -1 and "initial_lr" not in group:
                raise KeyError(
                    f"{type(self).__name__}: to resume from last_epoch={last_epoch}, "
                    "first load the optimiser's state, which holds 'initial_lr'"
                )
            group.setdefault("initial_lr", group["lr"])
        self.base_lrs: list[float] = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        resume_rates = self._get_resume_rates()
        self._initial_step()
        self._save_rate_checkpoint(resume_rates)

    def _attach_optimizer(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(
                f"{type(self).__name__}: expected an optimiser, got {type(optimizer).__name__}"
            )
        self.optimizer = optimizer
        self._last_lr = self._get_rates()

    def _get_rates(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def _set_rates(self, rates: Sequence[float]) -> None:
        # A group added after the schedule was made may have no rate in it, and keeps its own.
        for group, rate in zip(self.optimizer.param_groups, rates, strict=False):
            group["lr"] = rate

    def _broadcast_to_groups[T](self, name: str, value: T | list[T] | tuple[T, ...]) -> list[T]:
        groups = len(self.optimizer.param_groups)
        if not isinstance(value, list | tuple):
            return [value] * groups
        self._require(len(value) == groups, f"one {name} for each of {groups} groups", len(value))
        return list(value)

    def _require(self, condition: bool, expected: str, actual: object) -> None:
        if not condition:
            raise ValueError(f"{type(self).__name__}: expected {expected}, but got {actual!r}")

    # Stepping. The underscored methods are PyTorch's, which subclasses override and call.

    def get_lr(self) -> list[float]:
        """Each group's rate at step ``last_epoch``."""
        raise NotImplementedError(f"{type(self).__name__} has no get_lr method")

    def get_last_lr(self) -> list[float]:
        """The rate that this schedule last gave each group."""
        return self._last_lr

    def step(self, epoch: int | None = None) -> None:
        """Advance by one, or jump to ``epoch``. Call it after the optimiser's step."""
        host_step("a scheduler's step")
        self._step_count += 1
        self._update_lr(epoch)

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        try:
            self.step()
        finally:
            self._is_initial = False

    def _update_lr(self, epoch: int | None = None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        # get_lr may scale the previous step's rate, which is not available after a jump.
        closed_form = None if epoch is None else getattr(self, "_get_closed_form_lr", None)
        self._get_lr_called_within_step = True
        try:
            self._set_rates((closed_form or self.get_lr)())
        finally:
            self._get_lr_called_within_step = False
        self._last_lr = self._get_rates()

    # Saving. A constructor applies its rate for t = 0, even to an optimiser that has just loaded
    # the rate of a later step. The optimiser's RateCheckpoint lets load_state_dict undo that.

    def _get_resume_rates(self) -> list[float] | None:
        """The rates from before any constructor changed them; None if they are not a run's."""
        checkpoint, rates = self.optimizer._rate_checkpoint, self._get_rates()
        if checkpoint is None:
            return None
        return checkpoint.resume_rates if checkpoint.current_rates == rates else rates

    def _save_rate_checkpoint(self, resume_rates: list[float] | None) -> None:
        self.optimizer._rate_checkpoint = RateCheckpoint(resume_rates, self._get_rates())

    def state_dict(self) -> dict[str, Any]:
        """Every attribute but the optimiser."""
        return self._copy_saved_entries(vars(self))

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Continue from a saved state. The optimiser's state may be loaded before or after."""
        self._check_state(state_dict)
        vars(self).update(self._copy_saved_entries(state_dict))
        if "_step_count" not in state_dict:  # earlier versions did not save it
            self._step_count = state_dict.get("last_epoch", 0) + 1
        resume_rates = self._get_resume_rates()
        self._set_rates(resume_rates or state_dict.get("_last_lr", ()))
        self._save_rate_checkpoint(resume_rates)

    def _copy_saved_entries(self, entries: Mapping[str, Any]) -> dict[str, Any]:
        """A shallow copy: a subclass's attribute may be a model or another schedule."""
        return {
            key: copy.copy(value) if isinstance(value, list | dict) else value
            for key, value in entries.items()
            if key not in self._not_saved
        }

    def _check_state(self, state_dict: Mapping[str, Any]) -> None:
        if not type(self).__module__.startswith("pyneuro."):
            return  # a subclass chooses its own keys
        optional = {"_step_count", "_is_initial", "_get_lr_called_within_step", "mode_worse"}
        if missing := sorted(self.state_dict().keys() - state_dict.keys() - optional):
            raise ValueError(
                f"{type(self).__name__}.load_state_dict: the state lacks {missing}; "
                "is it another kind of schedule's?"
            )
