"""Both halves' VQ-VAEs together: from a whole body's motion to two streams of codes, and back."""

import numpy as np

from pyneuro.autograd import Tensor
from pyneuro.autograd.factories import tensor
from pyneuro.backends import Array
from pyneuro.dance.halves import Halves, channels, join, split
from pyneuro.dance.motion import Motion
from pyneuro.dance.skeleton import Skeleton
from pyneuro.dance.timing import STRIDE
from pyneuro.dance.vqvae import MotionVQVAE, motion_loss
from pyneuro.models.evaluation import evaluating
from pyneuro.nn import Module


class Codebooks(Module):
    """The halves share no weight, so any gesture of the arms can go with any step."""

    def __init__(
        self, skeleton: Skeleton, codes: int = 256, width: int = 64, depth: int = 1
    ) -> None:
        super().__init__()
        self.skeleton = skeleton
        upper_channels, lower_channels = channels(skeleton)
        self.upper = MotionVQVAE(upper_channels, codes, width, depth)
        self.lower = MotionVQVAE(lower_channels, codes, width, depth)

    def forward(self, upper: Tensor, lower: Tensor) -> Tensor:
        """The loss of rebuilding both halves' rows, (B, F, C) each."""
        upper_rebuilt, upper_commitment = self.upper(upper)
        lower_rebuilt, lower_commitment = self.lower(lower)
        errors = motion_loss(upper_rebuilt, upper) + motion_loss(lower_rebuilt, lower)
        loss: Tensor = errors + upper_commitment + lower_commitment
        return loss

    def encode(self, motion: Motion) -> Halves:
        """One code for each whole eight frames, in each half."""
        upper, lower = split(motion[: len(motion.joints) // STRIDE * STRIDE])
        with evaluating(self):
            upper_codes = self.upper.encode(self._batch(upper))
            lower_codes = self.lower.encode(self._batch(lower))
        return Halves(upper_codes[0].numpy(), lower_codes[0].numpy())

    def decode(self, codes: Halves) -> Halves:
        """Eight rows for each code."""
        with evaluating(self):
            upper = self.upper.decode(self._batch(codes.upper))
            lower = self.lower.decode(self._batch(codes.lower))
        return Halves(upper[0].numpy(), lower[0].numpy())

    def rebuild(self, motion: Motion) -> Motion:
        """What is left of a motion after it has been through its codes."""
        return join(self.decode(self.encode(motion)), motion.skeleton)

    def _batch(self, values: Array) -> Tensor:
        return tensor(np.expand_dims(values, 0), backend=self.upper.mean.backend)
