"""Looking up a vector for each token."""

from pyneuro.autograd import raw
from pyneuro.autograd.checks import backend_of, check_dtype, float_backend_of
from pyneuro.autograd.dtypes import int64
from pyneuro.autograd.graph import Grads, record, wrap
from pyneuro.backends import Array, run
lazy from pyneuro.autograd.tensor import Tensor


def embedding(input: Tensor, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    """The rows of ``weight`` that the ids name. Row ``padding_idx`` gets no gradient."""
    float_backend_of("embedding", weight)
    backend = backend_of("embedding", input, weight)
    check_dtype("embedding", "the ids", input, int64)
    if weight.ndim != 2:
        raise RuntimeError(f"embedding: the weight must be (tokens, width), got {weight.shape}")
    tokens, width = weight.shape
    if padding_idx is not None and not -tokens <= padding_idx < tokens:
        raise IndexError(f"embedding: padding_idx {padding_idx} is not one of {tokens} tokens")
    padding = -1 if padding_idx is None else padding_idx % tokens
    ids = raw.reshape(backend, input._array, (input._array.size,))
    vectors = backend.empty((len(ids), width), weight.dtype)
    run(backend.kernels.embedding, raw.dense_rows(backend, weight._array), ids, vectors)

    def backward(grad: Array) -> Grads:
        grad_table = backend.empty((tokens, width), grad.dtype)
        run(backend.kernels.embedding_backward, ids, padding, raw.rows(backend, grad), grad_table)
        return (grad_table,)

    out = wrap(vectors.reshape(*input.shape, width), backend)
    return record("embedding", out, (weight,), backward, saved=(input,), fresh=True)
