"""Data-parallel training: several processes, started by ``mpiexec``, share every batch."""

from pyneuro.training.parallel.data_parallel import DataParallel
from pyneuro.training.parallel.job import (
    Job,
    RankStopped,
    current_job,
    get_launched_rank_count,
    together,
)

__all__ = [
    "DataParallel",
    "Job",
    "RankStopped",
    "current_job",
    "get_launched_rank_count",
    "together",
]
