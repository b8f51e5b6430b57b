"""A VQ-VAE, which turns motion into codes and codes back into motion.

In the shapes, B is the batch, F the frames, T = F / 8 the codes, and C the numbers in a frame.
"""

from pyneuro.autograd import Tensor
from pyneuro.autograd.factories import zeros
from pyneuro.nn import Conv1d, ConvTranspose1d, Module, ReLU, Sequential, VectorQuantizer, init

HALVINGS = 3


class Residual(Module):
    """x + f(x), where f looks ``dilation`` steps to either side."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.change = Sequential(
            ReLU(),
            Conv1d(width, width, 3, padding=dilation, dilation=dilation),
            ReLU(),
            Conv1d(width, width, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = x + self.change(x)
        return out


class MotionVQVAE(Module):
    """Three convolutions halve time, a codebook rounds the result, and three double time again.

    Each of the six has ``depth`` residual blocks beside it.
    """

    mean: Tensor

    def __init__(self, channels: int, codes: int = 256, width: int = 64, depth: int = 1) -> None:
        super().__init__()
        self.register_buffer("mean", zeros(channels))  # the mean pose: only changes are coded
        self.encoder = Sequential()
        self.quantizer = VectorQuantizer(codes, width, decay=0.99, commitment=0.02)
        self.decoder = Sequential(Conv1d(width, width, 3, padding=1))
        for level in range(HALVINGS):
            self.encoder.append(Conv1d(width if level else channels, width, 4, 2, padding=1))
            self.encoder.extend(Residual(width, 3**block) for block in range(depth))
            self.decoder.extend(Residual(width, 3**block) for block in reversed(range(depth)))
            self.decoder.append(ConvTranspose1d(width, width, 4, 2, padding=1))
        self.encoder.append(Conv1d(width, width, 3, padding=1))
        self.decoder.append(Conv1d(width, channels, 3, padding=1))
        # The default weights shrink a signal at each layer. After so many, every pose would
        # choose the same code, and training would be slow to start.
        for layer in [*self.encoder, *self.decoder][:-1]:
            if not isinstance(layer, Residual):
                init.xavier_normal_(layer.weight)
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                init.zeros_(parameter)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Motion (B, F, C) rebuilt from its codes, and the commitment loss."""
        vectors, _, commitment = self.quantizer(self._describe(rows))
        return self._draw(vectors), commitment

    def encode(self, rows: Tensor) -> Tensor:
        """Motion (B, F, C) to codes (B, T)."""
        ids: Tensor = self.quantizer(self._describe(rows))[1]
        return ids

    def decode(self, ids: Tensor) -> Tensor:
        """Codes (B, T) to motion (B, F, C)."""
        return self._draw(self.quantizer.lookup(ids))

    def _describe(self, rows: Tensor) -> Tensor:
        vectors: Tensor = self.encoder((rows - self.mean).transpose(1, 2))  # (B, width, T)
        return vectors.transpose(1, 2)

    def _draw(self, vectors: Tensor) -> Tensor:
        changes: Tensor = self.decoder(vectors.transpose(1, 2))  # (B, C, F)
        return changes.transpose(1, 2) + self.mean


def motion_loss(rebuilt: Tensor, rows: Tensor) -> Tensor:
    """The mean of |e| + |e′| + |e″|, where e is the error and ′ its change from frame to frame.

    By position alone, a figure that trembles about the right pose would score well.
    """
    position = rebuilt - rows  # (B, F, C)
    velocity = position[:, 1:] - position[:, :-1]
    acceleration = velocity[:, 1:] - velocity[:, :-1]
    return position.abs().mean() + velocity.abs().mean() + acceleration.abs().mean()
