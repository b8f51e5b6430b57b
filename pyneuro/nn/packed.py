"""How a recurrent layer scans packed sequences, with kernels that only take rectangles.

Time is cut into a few spans. Each is one scan, as wide as the rows that are going at its start:

    row 0   x x x x x │ x x x x x
    row 1   x x . . . │
    row 2   x x . . . │
    row 3   x . . . . │

A span lasts for as long as half of its cells hold tokens. So the work is at most twice that of the
tokens alone, and B rows need at most 1 + log₂ B scans; a batch of like lengths needs one.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.factories import tensor
from pyneuro.backends import Array
from pyneuro.nn.utils.rnn import Layout, PackedSequence

type Scan = Callable[[list[Any], bool, Tensor | None], Sequence[Tensor]]
"""([x, *starting states, *weights], reverse, ended) to the outputs and then the final states."""


class _Span(NamedTuple):
    tokens: Array  # (steps, width): the token that each cell reads
    ended: Tensor | None  # (steps, width): whether the cell is past its row's end


class _Route(NamedTuple):
    """The way in and out of the spans, for one direction."""

    inputs: list[Tensor]  # for each span, the token that each cell reads
    outputs: Tensor  # for each token, its cell, counting on through the spans


class PackedScanner:
    """Plans the spans of one batch, for every layer and direction to use."""

    def __init__(self, packed: PackedSequence) -> None:
        self.packed = packed
        layout = self.layout = Layout.of(packed)
        self.batch = len(layout.lengths)
        self.spans: list[_Span] = []
        holds_token = []
        for start, stop in _cut(layout.batch_sizes):
            steps, rows = np.ogrid[start:stop, : layout.batch_sizes[start]]
            ended = steps >= layout.lengths[rows]
            # Past its end, a row reads its last token again. What comes of that is never used.
            tokens = layout.starts[np.minimum(steps, layout.lengths[rows] - 1)] + rows
            self.spans.append(_Span(tokens, self._upload(ended) if ended.any() else None))
            holds_token.append(~ended.ravel())
        self.cells = np.flatnonzero(np.concatenate(holds_token))  # of each token
        last_tokens = layout.starts[layout.lengths - 1] + np.arange(self.batch)
        self.last_cells = self._upload(self.cells[last_tokens])

    def _upload(self, values: Array) -> Tensor:
        return tensor(values, device=self.packed.data.device)

    def _route(self, order: Array) -> _Route:
        inputs = [self._upload(order[span.tokens]) for span in self.spans]
        return _Route(inputs, self._upload(self.cells[order]))

    @cached_property
    def _forwards(self) -> _Route:
        return self._route(np.arange(len(self.cells)))

    @cached_property
    def _backwards(self) -> _Route:
        """Each row turned round within its own length, so that it starts from its last token."""
        layout = self.layout
        mirrored_steps = layout.lengths[layout.rows] - 1 - layout.steps
        return self._route(layout.starts[mirrored_steps] + layout.rows)

    def run(
        self, scan: Scan, x: Tensor, start: list[Tensor], weights: list[Any], reverse: bool
    ) -> list[Tensor]:
        """One layer in one direction: the outputs (tokens, H), then each final state (B, H)."""
        route = self._backwards if reverse else self._forwards
        states = [_reordered(state, self.packed.sorted_indices) for state in start]
        outputs = []
        for span, tokens in zip(self.spans, route.inputs, strict=True):
            width = tokens.shape[1]
            going = [state[:width] for state in states]
            output, *ends = scan([ops.embedding(tokens, x), *going, *weights], False, span.ended)
            outputs.append(output.flatten(0, 1))
            states = [
                ops.cat([end, state[width:]]) for end, state in zip(ends, states, strict=True)
            ]
        cells = outputs[0] if len(outputs) == 1 else ops.cat(outputs)
        # An LSTM's c waits after its row has ended, but h runs on, so it is looked up instead.
        states[0] = ops.embedding(self.last_cells, cells)
        finals = [_reordered(state, self.packed.unsorted_indices) for state in states]
        return [ops.embedding(route.outputs, cells), *finals]


def _cut(batch_sizes: Array) -> Iterator[tuple[int, int]]:
    """The first step of each span, and the step after its last."""
    start = 0
    while start < len(batch_sizes):
        tokens = np.cumsum(batch_sizes[start:])
        cells = batch_sizes[start] * np.arange(1, len(tokens) + 1)
        stop = start + int(np.count_nonzero(2 * tokens >= cells))
        yield start, stop
        start = stop


def _reordered(state: Tensor, order: Tensor | None) -> Tensor:
    return state if order is None else ops.embedding(order, state)
