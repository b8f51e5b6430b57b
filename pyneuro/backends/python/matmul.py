"""Products of vectors and matrices, where a network does nearly all of its arithmetic."""

import numpy as np

from pyneuro.backends.contract import Array, Out
from pyneuro.backends.python.lists import Matrix, Vector, store


def dot(a: Vector, b: Vector) -> float:
    """a · b = Σ_k a_k b_k, which is large when a and b point the same way."""
    total = 0.0
    for a_k, b_k in zip(a, b, strict=True):
        total += a_k * b_k
    return total


def transpose(a: Matrix) -> Matrix:
    """(Aᵀ)_ji = A_ij: the columns become the rows."""
    return [list(column) for column in zip(*a, strict=True)]


def matvec(a: Matrix, x: Vector) -> Vector:
    """(A x)_i = Σ_k A_ik x_k."""
    return [dot(row, x) for row in a]


def matmul(a: Matrix, b: Matrix) -> Matrix:
    """(A B)_ij = Σ_k A_ik B_kj: each row of A meets each column of B."""
    columns = transpose(b)
    product = []
    for row in a:
        product_row = []
        for column in columns:
            total = 0.0
            for k in range(len(row)):
                total += row[k] * column[k]
            product_row.append(total)
        product.append(product_row)
    return product


# The same, for arrays.


def matmul_kernel(a: Array, b: Array, out: Out) -> None:
    if a.shape[-1] == 0:  # every sum is empty, and a list of no rows cannot tell its width
        out[...] = 0
        return
    batch = out.shape[:-2]
    a = np.broadcast_to(a, batch + a.shape[-2:])
    b = np.broadcast_to(b, batch + b.shape[-2:])
    for position in np.ndindex(batch):
        store(out[position], matmul(a[position].tolist(), b[position].tolist()))
