"""The work that reproduces one number: a slice of a kernel call, or a sum of such shares."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

from pyneuro.teach.explanation.layout import Index
from pyneuro.teach.explanation.values import Entry, Value
lazy from pyneuro.teach.explanation.steps import Step


@dataclass(frozen=True)
class Cut:
    """A block of a recorded array."""

    value: Value
    ranges: tuple[range, ...]
    shape: tuple[int, ...]
    """What the kernel is handed. It may leave out axes of size 1, or add room at the end."""
    is_read: bool = True
    needed: tuple[range, ...] | None = None
    """The entries that can affect the answer, if not all."""
    step: Step | None = None
    """The step that made ``value``, if it is an output."""

    def needing(self, axis: int, positions: range) -> Cut:
        needed = list(self.ranges)
        needed[axis] = positions
        return replace(self, needed=tuple(needed))


@dataclass(frozen=True)
class Setting:
    """A plain number among the arguments that is worth calling by name."""

    name: str
    value: float


@dataclass
class Slice:
    """A smaller call of a step's kernel, in which ``output[index]`` is the number asked about."""

    arguments: dict[str, Any]
    output: str
    index: Index
    shortcuts: dict[Callable[..., Any], Entry | None] = field(default_factory=dict)
    """Definitions that need not run, each with its answer."""

    @property
    def size(self) -> int:
        """How many numbers have to record what is done to them."""
        cuts = [cut for cut in self.arguments.values() if isinstance(cut, Cut) and cut.is_read]
        return sum(prod(map(len, cut.needed or cut.ranges)) for cut in cuts)


@dataclass(frozen=True)
class Share:
    """One part of a long sum or norm. It is explained only if it is asked about."""

    name: str
    job: Callable[[], Job]
    value: Callable[[], float] | None = None
    """A quicker way to the number than running the job."""


@dataclass
class Split:
    """A number that a definition combines from parts."""

    combine: Callable[[list[float]], float]
    parts: list[Share] | list[Entry]
    size: int


type Job = Slice | Split


def last_share(job: Job) -> Job:
    """The job itself or, if it only combines shares, the last of those, which shows more."""
    while isinstance(job, Split) and job.parts and isinstance(job.parts[-1], Share):
        job = job.parts[-1].job()
    return job
