"""Lists how one engine's state differs from the leader's."""

from dataclasses import dataclass

import numpy as np

from tests.differential.trace import same_bits

ULPS = 4
"""The units in the last place by which values may differ with no explanation. 0 equals −0."""


@dataclass(frozen=True)
class Difference:
    engine: str
    position: int
    """The statement after which it was seen."""
    aspect: str
    """One of error, presence, shape, dtype, requires_grad, values and bits."""
    name: str = ""
    ours: object = None
    theirs: object = None
    wrong: object = None
    """For values, a mask of the entries that rounding does not explain."""
    is_gradient: bool = False

    def __str__(self):
        what = f"{self.name} {self.aspect}".strip()
        heading = f"{self.engine} differs after statement {self.position + 1}, in {what}"
        return f"{heading}\nexpected {self.ours!r}\n     got {self.theirs!r}"


def differences(engine, position, led, state):
    """Yield them for the states after one statement."""
    where = engine.name, position
    if led.error or state.error:
        if engine.kind_of(led.error) != engine.kind_of(state.error):
            yield Difference(*where, "error", "", led.error, state.error)
        return
    for name in {**led.values, **state.values}:
        ours, theirs = led.values.get(name), state.values.get(name)
        tracked = name in led.tracked, name in state.tracked
        if ours is None or theirs is None:
            yield Difference(*where, "presence", name, ours, theirs)
        elif ours.shape != theirs.shape:
            yield Difference(*where, "shape", name, ours, theirs)
        elif ours.dtype != theirs.dtype:
            yield Difference(*where, "dtype", name, ours, theirs)
        elif tracked[0] != tracked[1]:
            yield Difference(*where, "requires_grad", name, *tracked)
        elif not same_bits(ours, theirs) and (wrong := _differing(ours, theirs)).any():
            yield Difference(*where, "values", name, ours, theirs, wrong)


def distance(a, b):
    """|a − b|, where NaN is 0 from NaN and, like ±∞, infinitely far from all else."""
    gap = np.nan_to_num(abs(a.astype(np.float64) - b), nan=np.inf, posinf=np.inf)
    if a.dtype.kind != "f":
        gap = np.maximum(gap, 1)  # float64 cannot tell all integers apart
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0.0, gap)


def _differing(ours, theirs):
    if ours.dtype.kind != "f":
        return ours != theirs
    size = np.where(np.isfinite(ours), abs(ours), 0)
    return distance(ours, theirs) > ULPS * np.finfo(ours.dtype).eps * size
