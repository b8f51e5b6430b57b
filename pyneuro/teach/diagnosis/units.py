"""What one layer's neurons did: which ReLUs ever fired, and how often the others were flat."""

import numpy as np

from pyneuro.backends import Activation, Array

FLAT = 0.04
"""A sigmoid or tanh is saturated where its slope is less than this share of its steepest."""
FAR_BELOW = -2.0
"""A ReLU whose input never rises to this was driven there: no usual initialisation does it."""


class Units:
    """The neurons of one activation function, or of one gate, over all the examples seen."""

    def __init__(self, name: str, kind: Activation, width: int, layer: str) -> None:
        self.name = name
        self.kind = kind
        self.layer = layer
        """The layer whose weights feed them."""
        self.examples = 0
        self.counts = np.zeros(width, np.int64)
        """For each neuron, on how many examples it was flat: off, or saturated."""
        self._highest_inputs: Array | None = None
        self._pulled_back = 0
        self._graded = 0

    @property
    def dead(self) -> list[int]:
        """The ReLUs that were off for every example."""
        if self.kind != Activation.RELU or not self.examples:
            return []
        return [int(unit) for unit in np.flatnonzero(self.counts == self.examples)]

    @property
    def share(self) -> float:
        """The share of ReLUs that are dead, or of a sigmoid's or tanh's values that are flat."""
        if self.kind == Activation.RELU:
            return len(self.dead) / len(self.counts)
        return float(self.counts.mean()) / max(1, self.examples)

    @property
    def buried(self) -> float:
        """The share of ReLUs that never even came near to firing."""
        highest = self._highest_inputs
        return 0.0 if highest is None else float((highest < FAR_BELOW).mean())

    @property
    def stuck(self) -> float:
        """The share of values that are saturated although the loss wants them at the other end."""
        return self._pulled_back / max(1, self._graded)

    def add_inputs(self, z: Array) -> None:
        """Note the weighted sums (examples, width) of a forward pass."""
        highest, before = z.max(axis=0), self._highest_inputs
        self._highest_inputs = highest if before is None else np.maximum(highest, before)

    def add_outputs(self, a: Array) -> None:
        """Count the outputs (examples, width) of a forward pass."""
        self.examples += len(a)
        self.counts += self._is_flat(a).sum(axis=0)

    def add_gradients(self, a: Array, grad: Array) -> None:
        """Count the saturated outputs that a step against their gradient would move inwards."""
        inwards = np.sign(self._centred(a)) == np.sign(grad)
        self._pulled_back += int((self._is_flat(a) & inwards).sum())
        self._graded += a.size

    def _centred(self, a: Array) -> Array:
        return 2 * a - 1 if self.kind == Activation.SIGMOID else a  # 2σ(z) − 1 is tanh(z / 2)

    def _is_flat(self, a: Array) -> Array:
        flat: Array = a <= 0 if self.kind == Activation.RELU else 1 - self._centred(a) ** 2 < FLAT
        return flat
