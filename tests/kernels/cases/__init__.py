"""The table of kernel cases. Importing a topic's file adds its kernels' entries."""

from tests.kernels.cases import (  # noqa: F401
    activations,
    attention,
    elementwise,
    embedding,
    indexing,
    linear,
    losses,
    matmul,
    normalization,
    optimizers,
    ordering,
    random,
    recurrent,
    reductions,
    softmax,
)
from tests.kernels.table import TABLE

__all__ = ["TABLE"]
