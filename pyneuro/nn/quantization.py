"""Vector quantisation (van den Oord et al., 2017): turning vectors into tokens."""

from typing import Unpack

from pyneuro.autograd import Tensor, is_grad_enabled, ops
from pyneuro.autograd.checks import backend_of, check_probability
from pyneuro.autograd.factories import empty, zeros, zeros_like
from pyneuro.autograd.random import randint
from pyneuro.nn import init
from pyneuro.nn.checks import check_sizes
from pyneuro.nn.layer import Layer, Placement

_DEAD = 0.05  # of a fair share of the inputs; a code that is used less is moved


class VectorQuantizer(Layer):
    """Replaces each vector x (…, width) by the nearest of ``codes`` vectors, e.

    The choice has no gradient, so the output's is passed straight through to x. The codebook
    learns without one: in training, each code is a moving average of the vectors that chose it.
    A code that is hardly chosen starts again at a random input, as they all do on the first batch.
    """

    codebook: Tensor  # (codes, width)
    usage: Tensor  # (codes,): a moving average of the share of the inputs that chose each code

    def __init__(
        self,
        codes: int,
        width: int,
        decay: float = 0.99,
        commitment: float = 0.02,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(**placement)
        check_sizes("VectorQuantizer", 1, codes=codes, width=width)
        check_probability("VectorQuantizer", "decay", decay)
        self.codes = codes
        self.width = width
        self.decay = decay
        self.commitment = commitment
        self.register_buffer("codebook", init.normal_(empty(codes, width, **placement)))
        self.register_buffer("usage", zeros(codes, **placement))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The nearest codes, their ids (…), and the loss commitment · mean (x − e)²."""
        backend_of("VectorQuantizer", x)
        if x.shape[-1:] != (self.width,):
            raise RuntimeError(f"VectorQuantizer: expected (…, {self.width}), but got {x.shape}")
        vectors = x.detach().reshape(-1, self.width)
        learns = self.training and is_grad_enabled() and len(vectors) > 0
        if learns:
            self._revive(vectors)
        # ‖x − e‖² = ‖x‖² − 2 x·e + ‖e‖², and the first term is the same for every code.
        squares = self.codebook.square().sum(dim=1)
        ids = ops.linear(vectors, -2 * self.codebook, squares).argmin(dim=1)
        nearest = self.lookup(ids)
        if learns:
            self._follow(ids, vectors - nearest)

        nearest = nearest.view(x.shape)
        loss = self.commitment * (x - nearest).square().mean()
        straight_through = nearest + (x - x.detach())  # e's value, with x's gradient
        return straight_through, ids.view(x.shape[:-1]), loss

    def lookup(self, ids: Tensor) -> Tensor:
        """The codes (…, width) that the ids stand for."""
        return ops.embedding(ids, self.codebook)

    def _revive(self, vectors: Tensor) -> None:
        least = _DEAD / self.codes
        dead = self.usage < least
        drawn = randint(len(vectors), (self.codes,), backend=vectors.backend)
        fresh = ops.embedding(drawn, vectors)
        self.codebook.copy_(ops.where(dead.unsqueeze(1), fresh, self.codebook))
        self.usage.masked_fill_(dead, 2 * least)  # which gives it a while to be chosen

    def _follow(self, ids: Tensor, gaps: Tensor) -> None:
        """e = average(Σ x) / average(count), kept up by adding each batch's share of Σ (x − e)."""
        weight = (1 - self.decay) / len(ids)
        counts = zeros_like(self.usage).scatter_add_(0, ids, gaps.new_ones(len(ids)))
        pulls = zeros_like(self.codebook).scatter_add_(0, ids.unsqueeze(1).expand_as(gaps), gaps)
        self.usage.mul_(self.decay).add_(counts, alpha=weight)
        self.codebook.add_(pulls / self.usage.clamp(min=1e-30).unsqueeze(1), alpha=weight)

    def extra_repr(self) -> str:
        return f"{self.codes}, {self.width}, decay={self.decay}, commitment={self.commitment}"
