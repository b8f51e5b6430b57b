"""One schedule after another, such as a warm-up and then a decay."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any

from pyneuro.optim.lr_scheduler.base import LRScheduler
from pyneuro.optim.lr_scheduler.plateau import ReduceLROnPlateau
from pyneuro.optim.optimizer import Optimizer


class SequentialLR(LRScheduler):
    """At each milestone the next schedule takes over, starting from its own t = 0."""

    _not_saved = ("optimizer", "_schedulers")

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        self._attach_optimizer(optimizer)  # the schedules have set the groups up already
        for scheduler in schedulers:
            self._require(
                isinstance(scheduler, LRScheduler)
                and not isinstance(scheduler, ReduceLROnPlateau)
                and scheduler.optimizer is optimizer,
                "schedules of this optimiser that need no metric",
                type(scheduler).__name__,
            )
        self._require(
            len(milestones) == len(schedulers) - 1 and list(milestones) == sorted(milestones),
            f"an ascending milestone between each two of the {len(schedulers)} schedules",
            milestones,
        )
        self._schedulers = list(schedulers)
        self._milestones = list(milestones)
        resume_rates = self._get_resume_rates()
        for group in optimizer.param_groups:
            group["lr"] = group.get("initial_lr", group["lr"])
        self._initial_step()
        for _ in range(last_epoch + 1):
            self._update_lr()
        self._save_rate_checkpoint(resume_rates)

    def _initial_step(self) -> None:
        """Undo the steps that the schedules' constructors took, and repeat the first one's."""
        self.last_epoch = 0
        for scheduler in self._schedulers:
            scheduler.last_epoch = -1
        self._schedulers[bisect_right(self._milestones, 0)]._initial_step()
        self._last_lr = self._get_rates()

    def _update_lr(self, epoch: int | None = None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        index = bisect_right(self._milestones, self.last_epoch)
        local_epoch = self.last_epoch - (self._milestones[index - 1] if index else 0)
        if epoch is None and local_epoch > 0:
            self._schedulers[index].step()
        else:
            self._schedulers[index]._update_lr(local_epoch)
        self._last_lr = self._get_rates()

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "_schedulers": [s.state_dict() for s in self._schedulers]}

    def _check_state(self, state_dict: Mapping[str, Any]) -> None:
        super()._check_state(state_dict)
        states, count = state_dict["_schedulers"], len(self._schedulers)
        self._require(len(states) == count, f"the states of {count} schedules", len(states))
        for scheduler, state in zip(self._schedulers, states, strict=True):
            scheduler._check_state(state)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self._check_state(state_dict)
        for scheduler, state in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            scheduler.load_state_dict(state)
        super().load_state_dict(state_dict)  # last, because its rates are the current ones
