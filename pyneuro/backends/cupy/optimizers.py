"""Plans the launches of optimizers.cu."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from pyneuro.backends.cupy.plan import Plan
from pyneuro.backends.cupy.rows import TEAM_MEMORY
from pyneuro.backends.cupy.sources import FLOAT64, THREADS, pieces, variants
from pyneuro.backends.cupy.view import View

SOURCE = variants("optimizers.cu")

MOST_TENSORS = 64
"""A launch's arguments may take 4,096 bytes."""
CHUNK = 4 * THREADS
_MOST_CONSTANTS = 9

Column = Sequence[View] | None


def _tables(
    params: Column, grads: Sequence[View], means: Column, squares: Column
) -> Iterator[tuple[int, Any]]:
    """For each launch, its number of blocks and the words of its ``Tensors``."""
    columns = params, grads, means, squares
    for start in range(0, len(grads), MOST_TENSORS):
        sizes = [grad.size for grad in grads[start : start + MOST_TENSORS]]
        first_blocks = [0, *accumulate(pieces(size, CHUNK) for size in sizes)]
        rows = [
            (first_blocks[i], size, *(column[start + i] if column else None for column in columns))
            for i, size in enumerate(sizes)
        ]
        unused = [0] * len(rows[0]) * (MOST_TENSORS - len(rows))
        yield first_blocks[-1], (len(rows), rows, unused)


def _describe_step_counts(steps: Sequence[View], launch_index: int) -> Any:
    """The words of one launch's ``StepCounts``."""
    own = steps[launch_index * MOST_TENSORS :][:MOST_TENSORS]
    return len(own), own, [0] * (MOST_TENSORS - len(own))


def sgd_step(
    plan: Plan,
    params: Sequence[View],
    grads: Sequence[View],
    velocities: Column,
    steps: Sequence[View],
    settings: View,
    nesterov: bool,
) -> None:
    for index, (blocks, table) in enumerate(_tables(params, grads, velocities, None)):
        dtype = params[0].dtype
        constants = plan.scratch((MOST_TENSORS, _MOST_CONSTANTS), dtype)
        args = _describe_step_counts(steps, index), settings, constants
        plan.launch(SOURCE[dtype], "start_sgd", 1, args, threads=MOST_TENSORS)
        plan.launch(SOURCE[dtype], "sgd_step", blocks, table, constants, nesterov)


def adam_step(
    plan: Plan,
    params: Sequence[View],
    grads: Sequence[View],
    means: Sequence[View],
    squares: Sequence[View],
    steps: Sequence[View],
    settings: View,
    decoupled: bool,
) -> None:
    for index, (blocks, table) in enumerate(_tables(params, grads, means, squares)):
        dtype = params[0].dtype
        constants = plan.scratch((MOST_TENSORS, _MOST_CONSTANTS), dtype)
        args = _describe_step_counts(steps, index), settings, constants, decoupled
        plan.launch(SOURCE[dtype], "start_adam", 1, args, threads=MOST_TENSORS)
        plan.launch(SOURCE[dtype], "adam_step", blocks, table, constants)


def clip_norm(plan: Plan, grads: Sequence[View], limit: float, norm: View) -> None:
    source, tables = SOURCE[norm.dtype], list(_tables(None, grads, None, None))
    chunks = sum(blocks for blocks, _ in tables)
    lengths, factor = plan.scratch((chunks,), FLOAT64), plan.scratch((), FLOAT64)
    done = 0
    for blocks, table in tables:
        plan.launch(source, "chunk_lengths", blocks, table, lengths[done], shared=TEAM_MEMORY)
        done += blocks
    args = chunks, lengths, float(limit), norm, factor
    plan.launch(source, "clip_factor", 1, args, shared=TEAM_MEMORY)
    for blocks, table in tables:
        plan.launch(source, "clip", blocks, table, factor)
