"""A table with one learned vector for each token."""

from typing import Self, Unpack

from pyneuro.autograd import Tensor, ops
from pyneuro.nn import init
from pyneuro.nn.checks import check_sizes
from pyneuro.nn.layer import Layer, Placement, new_parameter
from pyneuro.nn.parameter import Parameter


class Embedding(Layer):
    """y = W[id], from int64 ids (…) to (…, embedding_dim): a one-hot vector times W.

    Row ``padding_idx`` starts as zeros and gets no gradient.
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(**placement)
        check_sizes("Embedding", 0, num_embeddings=num_embeddings, embedding_dim=embedding_dim)
        if padding_idx is not None:
            if not -num_embeddings <= padding_idx < num_embeddings:
                raise ValueError(
                    f"Embedding: padding_idx {padding_idx} is outside a table of "
                    f"{num_embeddings} rows"
                )
            padding_idx %= num_embeddings
        self.num_embeddings = num_embeddings
        self.embedding_dim = embedding_dim
        self.padding_idx = padding_idx
        self.weight = new_parameter(num_embeddings, embedding_dim, **placement)
        self.reset_parameters()

    @classmethod
    def from_pretrained(
        cls, embeddings: Tensor, freeze: bool = True, padding_idx: int | None = None
    ) -> Self:
        """A layer around an existing table, which is trained only if ``freeze`` is False."""
        if embeddings.ndim != 2:
            raise ValueError(
                f"from_pretrained: expected a (tokens, width) table, got {embeddings.shape}"
            )
        tokens, width = embeddings.shape
        layer = cls(tokens, 0, padding_idx)  # width 0, so that no random table is drawn in vain
        layer.embedding_dim = width
        layer.weight = Parameter(embeddings, requires_grad=not freeze)
        return layer

    def reset_parameters(self) -> None:
        """Draw W from N(0, 1)."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            init.zeros_(self.weight.detach()[self.padding_idx])

    def forward(self, input: Tensor) -> Tensor:
        return ops.embedding(input, self.weight, self.padding_idx)

    def extra_repr(self) -> str:
        padding = "" if self.padding_idx is None else f", padding_idx={self.padding_idx}"
        return f"{self.num_embeddings}, {self.embedding_dim}{padding}"
