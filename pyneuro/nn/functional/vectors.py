"""Directions of vectors, and the vectors that stand for classes."""

from pyneuro.autograd import Tensor
from pyneuro.autograd.checks import backend_of, check_dtype
from pyneuro.autograd.dtypes import int64
from pyneuro.autograd.shapes import broadcast_shapes
from pyneuro.nn.checks import indexing_by_class


def normalize(input: Tensor, p: float = 2.0, dim: int = 1, eps: float = 1e-12) -> Tensor:
    """v / max(‖v‖_p, ε), for each vector along ``dim``."""
    backend_of("normalize", input)
    return input / input.norm(p, dim, keepdim=True).clamp(min=eps)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """cos θ = (x₁ / ‖x₁‖) · (x₂ / ‖x₂‖), along ``dim`` of the shape that both broadcast to."""
    backend_of("cosine_similarity", x1, x2)
    shape = broadcast_shapes("cosine_similarity", x1.shape, x2.shape)
    x1, x2 = x1.expand(shape), x2.expand(shape)
    return (normalize(x1, 2.0, dim, eps) * normalize(x2, 2.0, dim, eps)).sum(dim=dim)


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """Classes (…) as int64 vectors (…, num_classes); by default, the largest class is the last."""
    backend_of("one_hot", tensor)
    check_dtype("one_hot", "the classes", tensor, int64)
    if num_classes == -1:
        if tensor.numel() == 0:
            raise ValueError("one_hot: an empty tensor has no largest class; pass num_classes")
        num_classes = max(int(tensor.max().item()), 0) + 1
    with indexing_by_class("one_hot"):
        return tensor.new_zeros(*tensor.shape, num_classes).scatter_(-1, tensor.unsqueeze(-1), 1)
