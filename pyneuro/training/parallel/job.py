"""The processes that ``mpiexec`` or ``srun`` started, called ranks, and how they talk.

MPI waits for ever for a rank that never comes. So every exchange opens with a roll call, and a
rank that stops, for whatever reason, answers one last roll call to say so.
"""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple

lazy from mpi4py.MPI import Intracomm

from pyneuro.backends import Array, machine

_SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE")  # Open MPI's; MPICH's and its relatives'
_RANK_VARIABLES = ("PMIX_RANK", "PMI_RANK")  # of any other launcher that speaks PMIx or PMI
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class RankStopped(ConnectionError):
    """Another rank has left the job, so this one cannot go on."""


class _Farewell(NamedTuple):
    cause: str
    interrupted: bool


class Job:
    """Every rank must make the same calls, in the same order. With no ``world``, it is alone."""

    def __init__(self, world: Intracomm | None = None) -> None:
        self._world = world
        self._is_over = False
        self.rank = 0 if world is None else world.rank
        self.size = 1 if world is None else world.size

    def gather[T](self, value: T) -> list[T]:
        """Every rank's small Python value, in order of rank."""
        if self._world is None:
            return [value]
        with _signals_held():
            return self._roll_call(self._world, value)

    def require_same(self, facts: Mapping[str, object]) -> None:
        """Raise on every rank, unless they all hold the same facts."""
        first, *others = self.gather(facts)
        for rank, theirs in enumerate(others, start=1):
            for name in {**first, **theirs}:
                if first.get(name) != theirs.get(name):
                    raise ValueError(
                        f"the ranks must be alike, but {name} is {first.get(name)} on rank 0 "
                        f"and {theirs.get(name)} on rank {rank}"
                    )

    def add_up(self, values: Array) -> None:
        """Replace a contiguous NumPy array by the sum of every rank's."""
        if self._world is not None:
            from mpi4py.MPI import IN_PLACE

            with _signals_held():
                self._roll_call(self._world, None)
                self._world.Allreduce(IN_PLACE, values)

    def follow_rank_0(self, arrays: list[Array]) -> None:
        """Fill contiguous NumPy arrays with the values of rank 0's."""
        if self._world is not None:
            with _signals_held():
                self._roll_call(self._world, None)
                for values in arrays:
                    self._world.Bcast(values)

    def leave(self, error: BaseException | None = None) -> None:
        """Tell the others that this rank has stopped, unless they know."""
        if self._world is None or self._is_over:
            return
        cause = "ended" if error is None else f"failed: {str(error) or type(error).__name__}"
        with _signals_held():
            self._is_over = True
            self._world.allgather(_Farewell(cause, isinstance(error, KeyboardInterrupt)))

    def _roll_call(self, world: Intracomm, value: Any) -> list[Any]:
        if self._is_over:
            raise RankStopped("the job has ended")
        answers = world.allgather(value)
        for rank, answer in enumerate(answers):
            if isinstance(answer, _Farewell):
                self._is_over = True
                if answer.interrupted:
                    raise KeyboardInterrupt
                raise RankStopped(f"rank {rank} {answer.cause}")
        return answers


def get_launched_rank_count() -> int | None:
    """How many ranks the launcher says that it started: 1 without one, None if only MPI knows."""
    if counts := [int(os.environ[name]) for name in _SIZE_VARIABLES if name in os.environ]:
        return max(counts)
    if "PMI_PORT" in os.environ:  # `mpiexec -pmi-port`; any Slurm step around it runs its proxies
        return None
    if machine.is_interactive_slurm_step():
        return 1
    if "SLURM_STEP_NUM_TASKS" in os.environ:
        return int(os.environ["SLURM_STEP_NUM_TASKS"])
    return None if any(name in os.environ for name in _RANK_VARIABLES) else 1


@cache
def join() -> Job:
    """The job that this process belongs to. Without a launcher, it needs no MPI."""
    if (launched := get_launched_rank_count()) == 1:
        return Job()
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise ModuleNotFoundError(
            f"training under mpiexec or srun needs mpi4py and an MPI library ({error}); "
            "install Open MPI or MPICH, and run: python -m pip install mpi4py"
        ) from error
    size = MPI.COMM_WORLD.size
    expected = launched or max(size, machine.ranks_here())
    if size != expected:  # or each would take itself for rank 0, and write
        raise OSError(
            f"the launcher started {expected} ranks, but mpi4py sees {size}; use the mpiexec that "
            f"came with its library, {MPI.get_vendor()[0]}, or give srun its --mpi=pmix or pmi2"
        )
    job = Job(MPI.COMM_WORLD.Dup())  # a channel apart from any messages of the user's own
    atexit.register(lambda: job.leave(getattr(sys, "last_value", None)))
    return job


_job: ContextVar[Job | None] = ContextVar("job", default=None)


def current_job() -> Job:
    """The job of the ``together`` block around the caller. Outside one, a process trains alone."""
    return _job.get() or Job()


@contextmanager
def together() -> Iterator[Job]:
    """Have the ranks share the training in this block. The job ends with it."""
    job = join()
    token = _job.set(job)
    try:
        yield job
    except BaseException as error:
        job.leave(error)
        raise
    finally:
        _job.reset(token)
        job.leave()


@contextmanager
def _signals_held() -> Iterator[None]:
    """Put Ctrl-C off until the block's end: half an exchange would leave the others waiting."""
    if threading.current_thread() is not threading.main_thread():
        yield  # Python delivers signals to the main thread alone
        return
    held: list[int] = []
    handlers = [
        signal.signal(each, lambda number, _: held.append(number)) for each in _STOP_SIGNALS
    ]
    try:
        yield
    finally:
        for number, handler in zip(_STOP_SIGNALS, handlers, strict=True):
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])
