"""The embedding table, which gives each token a learned vector."""

from pyneuro.backends.contract import Array, Out
from pyneuro.backends.python.elementwise import add
from pyneuro.backends.python.lists import Matrix, store


def embedding(table: Matrix, ids: list[int]) -> Matrix:
    """y_i = E[id_i]: look up each token's row."""
    return [table[token] for token in ids]


def embedding_backward(ids: list[int], grad: Matrix, tokens: int, width: int) -> Matrix:
    """∂L/∂E[t] = Σ ∂L/∂y_i, over the positions i at which token t appears."""
    grad_table = [[0.0] * width for _ in range(tokens)]
    for token, grad_row in zip(ids, grad, strict=True):
        grad_table[token] = add(grad_table[token], grad_row)
    return grad_table


# The same, for arrays.


def embedding_kernel(table: Array, ids: Array, out: Out) -> None:
    _check_range(ids, len(table))
    store(out, embedding(table.tolist(), ids.tolist()))


def embedding_backward_kernel(ids: Array, padding: int, grad: Array, out: Out) -> None:
    tokens, width = out.shape
    _check_range(ids, tokens)
    store(out, embedding_backward(ids.tolist(), grad.tolist(), tokens, width))
    if padding >= 0:  # the padding token stands for nothing, so it must not learn
        out[padding] = 0


def _check_range(ids: Array, tokens: int) -> None:
    for token in ids.tolist():
        if not 0 <= token < tokens:
            raise IndexError(
                f"embedding: token id {token} is out of range for a table of {tokens} rows"
            )
