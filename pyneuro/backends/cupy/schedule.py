"""Assigns a graph's launches to streams, so that independent ones run concurrently.

A launch depends on each earlier one that writes memory which it accesses, or reads memory which it
writes. A weight's gradient, for example, is off the critical path of the backward pass: only the
optimizer reads it. The order of dependent launches is kept, so the results keep their bits.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np


class Access(NamedTuple):
    """The address ranges that one launch reads and writes."""

    reads: Sequence[range]
    writes: Sequence[range]


class Assignment(NamedTuple):
    """A launch's stream, and the indices of the launches on other streams that it waits for."""

    stream: int
    waits: list[int]


def assign_streams(accesses: Sequence[Access], stream_count: int) -> Iterator[Assignment]:
    """List scheduling, with a vector clock for each launch to leave out redundant waits."""
    spans = [span for access in accesses for span in (*access.reads, *access.writes)]
    bounds = sorted({bound for span in spans for bound in (span.start, span.stop)})
    segment_of = {bound: segment for segment, bound in enumerate(bounds)}

    def to_segments(span: range) -> slice:
        return slice(segment_of[span.start], segment_of[span.stop])

    # Launch indices, or −1 for none, by segment of memory and by stream.
    last_write, last_access = np.full((2, len(bounds), stream_count), -1)
    tails = np.full(stream_count, -1)  # the last launch on each stream
    # clocks[i, s] is the last launch on stream s that must end before launch i does.
    clocks = np.full((len(accesses) + 1, stream_count), -1)

    for index, (reads, writes) in enumerate(accesses):
        hazards = [last_write[to_segments(span)] for span in reads]
        hazards += [last_access[to_segments(span)] for span in writes]
        required = np.concatenate([clocks[-1:], *hazards]).max(0)

        # Continue a stream that adds no false dependency, or else the least recently used one.
        is_finished = tails <= clocks[required].max(0)
        stream = np.where(is_finished, tails, -2).argmax() if is_finished.any() else tails.argmin()
        clock, waits = clocks[tails[stream]], []
        for earlier in sorted(required.tolist(), reverse=True):
            if (clocks[earlier] > clock).any():
                clock = np.maximum(clock, clocks[earlier])
                waits.append(earlier)
        yield Assignment(int(stream), waits)

        clocks[index] = clock
        clocks[index, stream] = tails[stream] = index
        for span in (*reads, *writes):
            last_access[to_segments(span), stream] = index
        for span in writes:
            last_write[to_segments(span), stream] = index
