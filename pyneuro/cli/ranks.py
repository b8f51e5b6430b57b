"""What a command does when ``mpiexec`` has started it several times."""

import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pyneuro.training.parallel import get_launched_rank_count, together


@contextmanager
def sharing(arguments: Sequence[str]) -> Iterator[None]:
    """The ranks share a training, and rank 0 speaks for all. Other commands run once on each."""
    command = arguments[1:2] if arguments[0] == "dance" else arguments[:1]
    trains = "train" in command or "demo" in command
    if not trains or get_launched_rank_count() == 1:
        yield
        return
    with together() as job:
        if job.rank > 0:
            sys.stdout = sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
        # This is how Open MPI passes Ctrl-C on, and how a cluster ends a job that is out of time.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if arguments[0] != "train" and job.size > 1:
            raise ValueError("only `pyneuro train` shares its work among ranks; leave mpiexec out")
        yield
