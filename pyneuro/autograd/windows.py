"""The three matrix products of a convolution, on bare arrays.

A convolution links a long side, (B, C, L), with a short side, (B, O, T), which has one position
for each window of the long one. Store each side with a row for each position, one example after
another. A window is then K neighbouring rows, so the matrix of all the windows is only a view,
whose rows overlap. The few windows that straddle two examples are worked out and not used.

The channels are split into G groups, which never mix; C and O count those of one group.
``backends/python/convolution.py`` has the plain loops whose sums these products equal.
"""

from dataclasses import dataclass
from functools import cached_property

from pyneuro.autograd import raw
from pyneuro.backends import Array, Backend, run
from pyneuro.backends.views import strided


@dataclass
class Windows:
    """Tap k of window t lies at position t · stride + k · dilation − padding of the long side."""

    backend: Backend
    batch: int
    groups: int
    length: int  # L
    count: int  # T
    taps: int  # K
    stride: int
    dilation: int
    padding: int

    @cached_property
    def reach(self) -> int:
        """From a window's first tap to its last."""
        return (self.taps - 1) * self.dilation

    @cached_property
    def period(self) -> int:
        """The short side's rows for each example. One example's padding also ends the last."""
        last_tap = (self.count - 1) * self.stride + self.reach
        room = max(self.padding + self.length, last_tap + 1 - self.padding)
        return max(self.count, -(-room // self.stride))

    def long_rows(self, x: Array) -> Array:
        """(B, G · C, L) as rows (G, ·, C), with zeros for the padding."""
        return self._rows(x, self.period * self.stride, self.padding)

    def short_rows(self, y: Array) -> Array:
        """(B, G · O, T) as rows (G, ·, O), after ``reach`` rows of zeros."""
        return self._rows(y, self.period, self.reach)

    def kernels(self, weight: Array) -> Array:
        """The weight (G · O, C, K) as (G, O, K, C), in the order of a window's entries."""
        arranged = raw.copy(self.backend, weight.swapaxes(1, 2))
        return arranged.reshape(self.groups, -1, *arranged.shape[1:])

    def gather(self, long: Array, kernels: Array) -> Array:
        """The short side: y[o, t] = Σ_k Σ_c kernels[o, k, c] · long[tap k of window t, c]."""
        G, out_channels, K, C = kernels.shape
        short = self.backend.empty((G, self.batch * self.period, out_channels), long.dtype)
        windows = self._windows(long, 0, K, self.stride, self.dilation)
        matrix = kernels.reshape(G, out_channels, K * C).swapaxes(1, 2)
        run(self.backend.kernels.matmul, windows, matrix, short)
        return self._signal(short, self.period, 0, self.count)

    def spread(self, short: Array, kernels: Array) -> Array:
        """The long side, in which each position adds up what the windows that cover it send.

        Positions a stride apart are covered by the same taps, so one product serves them all.
        """
        G, out_channels, K, C = kernels.shape
        long = self.backend.empty((G, self.batch * self.period * self.stride, C), short.dtype)
        for phase in range(self.stride):
            taps = [k for k in range(K) if k * self.dilation % self.stride == phase]
            if not taps:
                run(self.backend.kernels.copy, 0.0, long[:, phase :: self.stride])
                continue
            # A later tap belongs to an earlier window, so the taps go in reverse.
            gap = taps[1] - taps[0] if len(taps) > 1 else K
            matrix = kernels[:, :, taps[-1] :: -gap].swapaxes(1, 2)
            matrix = raw.reshape(self.backend, matrix, (G, len(taps) * out_channels, C))
            first = self.reach - taps[-1] * self.dilation // self.stride
            windows = self._windows(short, first, len(taps), 1, gap * self.dilation // self.stride)
            run(self.backend.kernels.matmul, windows, matrix, long[:, phase :: self.stride])
        return self._signal(long, self.period * self.stride, self.padding, self.length)

    def pair(self, long: Array, short: Array) -> Array:
        """A weight's shape: w[o, c, k] = Σ_t short[t, o] · long[tap k of window t, c]."""
        (G, _, C), out_channels = long.shape, short.shape[2]
        windows = self._windows(long, 0, self.taps, self.stride, self.dilation)
        rows = short[:, self.reach : self.reach + windows.shape[1]]
        kernels = self.backend.empty((G, out_channels, self.taps * C), long.dtype)
        run(self.backend.kernels.matmul, rows.swapaxes(1, 2), windows, kernels)
        weight = self.backend.empty((G * out_channels, C, self.taps), long.dtype)
        for k in range(self.taps):
            tap = kernels.reshape(-1, self.taps, C)[:, k]
            run(self.backend.kernels.copy, tap, weight[:, :, k])
        return weight

    def _windows(self, rows: Array, first: int, taps: int, stride: int, dilation: int) -> Array:
        """The matrices (G, windows, taps · channels). Only a dilation makes this a copy."""
        (G, height, width), item = rows.shape, rows.itemsize
        row, count = width * item, self.batch * self.period
        steps = height * row, stride * row, dilation * row, item
        view = strided(rows, first * row, (G, count, taps, width), steps)
        return raw.reshape(self.backend, view, (G, count, taps * width))

    def _rows(self, signal: Array, period: int, first: int) -> Array:
        B, channels, length = signal.shape
        G, width, stop = self.groups, channels // self.groups, first + B * period
        rows = self.backend.empty((G, max(stop, B * period + self.reach), width), signal.dtype)
        examples = rows[:, first:stop].reshape(G, B, period, width)
        values = signal.reshape(B, G, width, length).transpose(1, 0, 3, 2)
        run(self.backend.kernels.copy, values, examples[:, :, :length])
        for blank in (rows[:, :first], examples[:, :, length:], rows[:, stop:]):
            if blank.size:
                run(self.backend.kernels.copy, 0.0, blank)
        return rows

    def _signal(self, rows: Array, period: int, first: int, length: int) -> Array:
        G, _, width = rows.shape
        values = rows.reshape(G, self.batch, period, width)[:, :, first : first + length]
        signal = raw.copy(self.backend, values.transpose(1, 0, 3, 2))
        return signal.reshape(self.batch, G * width, length)
