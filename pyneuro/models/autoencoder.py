"""The autoencoder: it learns to squeeze a row into a few numbers and to rebuild it from them."""

from collections.abc import Sequence

from pyneuro.autograd import Tensor
from pyneuro.models.mlp import MLP
from pyneuro.nn import GELU, Module


class Autoencoder(Module):
    """x (N, features) to a code z = encoder(x), (N, code), and back to x̂ = decoder(z).

    Train it on the mean of (x̂ − x)². With no ``hidden`` layers, it learns the same plane as
    principal component analysis.
    """

    def __init__(
        self,
        features: int,
        hidden: Sequence[int] = (64,),
        code: int = 2,
        *,
        dropout: float = 0.0,
        backend: str | None = None,
    ) -> None:
        super().__init__()
        self.encoder = MLP(
            features, hidden, code, activation=GELU, dropout=dropout, backend=backend
        )
        self.decoder = MLP(
            code, hidden[::-1], features, activation=GELU, dropout=dropout, backend=backend
        )

    def forward(self, x: Tensor) -> Tensor:
        rebuilt: Tensor = self.decoder(self.encoder(x))
        return rebuilt
