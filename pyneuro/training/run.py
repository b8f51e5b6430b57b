"""What every task does alike: settle the settings, train, and save.

A task (``text``, ``table`` or ``pairs``) opens a ``Run`` in a ``with`` block, has it ``build``
the model, calls ``train`` or ``keep``, and ends with ``finish``.
"""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pyneuro.autograd import Tensor
from pyneuro.autograd.random import manual_seed
from pyneuro.backends import get_backend
from pyneuro.data.records import entry
from pyneuro.nn import Module
from pyneuro.training.forecast import warn_if_long
from pyneuro.training.loop import VALIDATIONS, Outcome, Task, train
from pyneuro.training.memory import check_training, count_parameters
from pyneuro.training.opening import load_run
from pyneuro.training.parallel import current_job
from pyneuro.training.progress import note
from pyneuro.training.recipe import Recipe
from pyneuro.training.run_folder import RunFolder, reading
from pyneuro.training.settings import Settings
from pyneuro.training.state import Snapshot, check_snapshot
lazy from pyneuro.training.report import Report

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


class Run[A: DataclassInstance]:
    """One run, new or resumed. Making it seeds the random stream, and writes nothing yet."""

    def __init__(
        self,
        task: str,
        defaults: Settings[A],
        options: Mapping[str, Any],
        data_sha256: str,
        out: str | Path | None = None,
        *,
        resume: bool = False,
        overwrite: bool = False,
    ) -> None:
        """``options`` replace fields of ``defaults`` or, on resuming, of the saved settings."""
        self.task, self.data_sha256, self.out = task, data_sha256, out
        self.folder = None if out is None else RunFolder(out)
        self.replace = resume or overwrite
        self.snapshot: Snapshot | None = None
        self.saved: dict[str, Any] = {}
        """On resuming, the record that was saved, with the task's ``description`` in it."""
        if not resume:
            self.settings = defaults.changed(options)
        elif self.folder is None or overwrite:
            raise ValueError(
                "--resume goes on with the run in --out; give --out and no --overwrite"
            )
        else:
            self.settings = self._resume(self.folder, type(defaults.architecture), options)
        if self.folder is not None:
            self.folder.check_free(self.replace)
        job, step = current_job(), self.snapshot.step if self.snapshot else 0
        facts = {"the data's SHA-256": data_sha256, "the step to go on from": step}
        job.require_same({"the task": task, **self.settings.fields(), **facts})
        if job.rank > 0:
            self.folder = None  # rank 0 alone writes
        manual_seed(self.settings.recipe.seed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.folder is not None:
            self.folder.release()

    def _resume(self, folder: RunFolder, kind: type[A], options: Mapping[str, Any]) -> Settings[A]:
        self.saved, self.snapshot = load_run(folder, self.task)
        with reading(folder.path):
            record, data_sha256 = self.saved, self.saved["data_sha256"]
            saved = Settings(entry(record, "architecture", kind), entry(record, "recipe", Recipe))
        settings = saved.resumed(options)
        if data_sha256 != self.data_sha256:
            raise ValueError(
                f"the run in {folder.path} was trained on other data; "
                "give the same data, or start again with --overwrite"
            )
        step, seconds, _ = self.snapshot
        if settings != saved and settings.recipe.total_steps(step, seconds) <= step:
            raise ValueError(
                f"the run in {folder.path} has already had {step:,} steps in "
                f"{seconds / 60:.2g} minutes; give a greater total to go on"
            )
        return settings

    def build[M: Module](self, build: Callable[[A], M], loss: Callable[[M], Tensor]) -> M:
        """The model, if there is room to train it. ``loss`` scores the largest batch, empty."""
        self.check_room(build, loss)
        return build(self.settings.architecture)

    def check_room[M: Module](
        self, build: Callable[[A], M], loss: Callable[[M], Tensor], is_built: bool = False
    ) -> None:
        """Refuse a model that there is no room to train."""
        in_snapshot = 3 if self.snapshot and self.snapshot.step else 0  # with AdamW's averages
        check_training(self.settings.architecture, build, loss, held=is_built + in_snapshot)

    def train(
        self,
        model: Module,
        task: Task,
        description: Mapping[str, Any],
        data: str,
        rows: float,
        *,
        validations: int = VALIDATIONS,
        pretrained: bool = False,
    ) -> Outcome:
        """Train by the recipe, with checkpoints.

        ``description`` is whatever, beyond the settings, rebuilds the model and prepares its
        input. ``data`` tells the user what it learns from, and ``rows`` is how many tokens or
        rows pass through it in a step. The rest goes to the loop.
        """
        if self.snapshot is not None:
            with reading(self.out):
                check_snapshot(model, self.snapshot)
        save = self._saver(description)
        done, recipe = self.snapshot.step if self.snapshot else 0, self.settings.recipe
        ranks = current_job().size
        note(
            f"Training {self.title(model)} on {data}, on the {get_backend()} backend"
            + (f", shared by {ranks} ranks" if ranks > 1 else "")
            + (f", from step {done:,}" if done else "")
        )
        steps = recipe.steps - done if recipe.steps and not recipe.minutes else 1
        # A row costs 2 operations a weight forward, and 4 more backward.
        warn_if_long(6 * count_parameters(model) * rows * steps / ranks)
        return train(
            model,
            task,
            recipe,
            save=save,
            resume=self._hand_over(),
            validations=validations,
            pretrained=pretrained,
        )

    def _hand_over(self) -> Snapshot | None:
        """Let go of the snapshot, so that its memory is free once training has resumed."""
        snapshot, self.snapshot = self.snapshot, None
        return snapshot

    def keep(
        self, model: Module, description: Mapping[str, Any], steps: int, seconds: float
    ) -> None:
        """Save a model that was fitted in one go, outside the training loop."""
        if save := self._saver(description):
            save(Snapshot(steps, seconds, {"model": model.state_dict()}))

    def title(self, model: Module) -> str:
        """The model's name and size."""
        return f"{self.settings.fields()['model']} with {count_parameters(model):,} parameters"

    def results(self, model: Module, outcome: Outcome) -> dict[str, Any]:
        """The scores that every task has."""
        return {
            "backend": get_backend(),
            "model": self.settings.fields()["model"],
            "parameters": count_parameters(model),
            "steps": outcome.steps,
            "best_step": outcome.best_step,
            "seconds": outcome.seconds,
            "train_loss": outcome.train_loss,
            "val_loss": outcome.val_loss,
        }

    def finish(self, results: dict[str, Any], report: Callable[[], Report]) -> None:
        """Add the scores and the report to the folder, if there is one."""
        if self.folder is not None:
            self.folder.finish(results, report().html())

    def _saver(self, description: Mapping[str, Any]) -> Callable[[Snapshot], None] | None:
        if self.folder is None:
            return None
        self.folder.claim(self.replace)
        if self.snapshot is not None:  # it was read before the folder was ours
            self.folder.check_unchanged(self.saved)
        record = {"task": self.task, **asdict(self.settings), "data_sha256": self.data_sha256}
        return partial(self.folder.save, {**record, **description})


def digest(*texts: str) -> str:
    """A fingerprint of a run's data, by which resuming knows it again."""
    sha256 = hashlib.sha256()
    for text in texts:
        sha256.update(text.encode(errors="surrogatepass"))
        sha256.update(b"\0")
    return sha256.hexdigest()
