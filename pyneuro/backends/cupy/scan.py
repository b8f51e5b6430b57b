"""Shares a recurrent layer's time loop among the multiprocessors, for scan.cuh."""

from collections.abc import Iterator
from typing import NamedTuple

from pyneuro.backends.cupy.device import Device
from pyneuro.backends.cupy.sources import pieces

SCAN_THREADS = 512
COUNTER_STEP = 16
TILES = (1, 2, 4, 8)
MOST_PARTS = 32

MOST_TILES = 4
"""With more tiles of rows for each block than this, cuBLAS does a round sooner."""

# Rough costs in clock cycles: of a trip to the GPU's memory and back, and of waiting for blocks.
_TRIP, _BARRIER = 600, 1500


class Split(NamedTuple):
    """The first five are the fields of the struct of this name."""

    slices: int
    units: int
    rows: int
    tile: int
    parts: int
    groups: int
    shared: int
    cycles: float


def best_split(
    device: Device, batch: int, width: int, sources: int, sums: int, itemsize: int
) -> Split | None:
    """The quickest way to keep all the weights in shared memory, or None if there is none."""
    splits = _splits(device, batch, width, sources, sums, itemsize)
    return min(splits, key=lambda split: split.cycles, default=None)


def _splits(
    device: Device, batch: int, width: int, sources: int, sums: int, itemsize: int
) -> Iterator[Split]:
    quads = pieces(sources * width, 4)
    most_slices = device.multiprocessors if device.cooperates else 1
    for units in sorted({pieces(width, slices) for slices in range(1, most_slices + 1)}):
        slices, outputs = pieces(width, units), sums * units
        rows = pieces(batch, device.multiprocessors // slices)  # at most one block on each
        for tile in TILES:
            tiles = pieces(rows, tile)
            # The weights and the vectors come first, and the sums' parts get what room is left.
            stored, each_part = 4 * quads * (outputs + tile) * itemsize, tile * outputs * itemsize
            useful = min(SCAN_THREADS // outputs, quads, MOST_PARTS)
            parts = min(useful, (device.shared_memory - stored) // each_part)
            shared = stored + parts * each_part
            if parts > useful // 3 and tile * units <= SCAN_THREADS and tiles <= MOST_TILES:
                # Shared memory gives 128 bytes a cycle, and each row adds to the reading.
                product = 4 * quads * outputs * itemsize / 128 * (1 + tile / 3)
                trips = 0 if slices == tiles == 1 else pieces(tile * quads, SCAN_THREADS)
                cycles = tiles * (product + trips * _TRIP) + (slices > 1) * _BARRIER
                yield Split(slices, units, rows, tile, parts, pieces(batch, rows), shared, cycles)
