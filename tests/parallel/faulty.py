"""The pyneuro command, in which one rank meets a fault: faulty.py RANK FAULT STEP ARGUMENTS..."""

import os
import signal
import sys

from pyneuro.cli.main import main
from pyneuro.training import checkpoints
from pyneuro.training.language.task import NextToken
from pyneuro.training.parallel import current_job

rank, fault, step, *arguments = sys.argv[1:]
batch = NextToken.batch


def faulty_batch(task, now):
    if (current_job().rank, now) == (int(rank), int(step)):
        if fault == "raise":
            raise OSError("the disk went away")
        os.kill(os.getpid(), getattr(signal, fault))
    return batch(task, now)


NextToken.batch = faulty_batch
checkpoints.SAVE_SECONDS = 0  # after every step, so that the clock decides nothing
checkpoints.SLOW_SAVE_SECONDS = float("inf")
checkpoints.SAVE_SECONDS_IF_VALIDATED = 0
sys.exit(main(arguments))
