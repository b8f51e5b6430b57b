"""Opening a run to use its model, which every task does alike."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pyneuro.autograd import Tensor
from pyneuro.data.records import entry
from pyneuro.nn import Module
from pyneuro.training.memory import check_opening
from pyneuro.training.run_folder import RunFolder, reading
from pyneuro.training.state import Snapshot, check_weights

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

COMMANDS = {"text": "generate", "table": "predict", "pairs": "translate", "dance": "dance generate"}


class Stored(NamedTuple):
    """A run's record, and the weights that it kept."""

    record: dict[str, Any]
    weights: dict[str, Tensor]

    def model[A: DataclassInstance, M: Module](self, architecture: A, build: Callable[[A], M]) -> M:
        """The trained model. Sizes that a stranger made up are refused before they cost memory."""
        numbers = sum(entry(self.weights, name, Tensor).numel() for name in self.weights)
        check_opening(architecture, build, numbers)
        model = build(architecture)
        check_weights(model, self.weights)
        model.load_state_dict(self.weights)
        return model.eval()


@contextmanager
def open_run(path: str | Path, task: str) -> Iterator[Stored]:
    """Read a run. Failing to rebuild it in the block is reported as damage."""
    record, snapshot = load_run(RunFolder(path), task)
    with reading(path):
        stored = Stored(record, entry(snapshot.contents, "model", dict))
        del snapshot  # the rest of it is three times the size
        yield stored


def load_run(folder: RunFolder, task: str) -> tuple[dict[str, Any], Snapshot]:
    """A folder's record and snapshot, if its run is of this task."""
    if (found := folder.task()) != task:
        advice = f"use it with `pyneuro {COMMANDS[found]}`" if found in COMMANDS else "give another"
        raise ValueError(f"{folder.path} holds a {found} run, not a {task} run; {advice}")
    return folder.load()
