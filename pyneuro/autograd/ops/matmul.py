"""Matrix products."""

from pyneuro.autograd.checks import backend_of, check_dtype
from pyneuro.autograd.graph import record_partials, standalone, wrap
from pyneuro.autograd.shapes import broadcast_shapes
from pyneuro.backends import Array, Backend, run
lazy from pyneuro.autograd.tensor import Tensor


def _product(backend: Backend, a: Array, b: Array) -> Array:
    left, right = a.shape, b.shape
    batch = broadcast_shapes("matmul (the batch axes)", left[:-2], right[:-2])
    out = backend.empty((*batch, left[-2], right[-1]), a.dtype)
    run(backend.kernels.matmul, a, b, out)
    return out


def _matrix_product(left: Tensor, right: Tensor) -> Tensor:
    """C = A B, so ∂L/∂A = (∂L/∂C) Bᵀ and ∂L/∂B = Aᵀ (∂L/∂C)."""
    backend, a, b = left._backend, left._array, right._array
    if a.dtype.kind != "f":  # the kernel is for floats; integers follow the definition
        return (left.unsqueeze(-1) * right.unsqueeze(-3)).sum(-2)
    out = wrap(_product(backend, a, b), backend)

    def grad_a(grad: Array) -> Array:
        return _product(backend, grad, b.swapaxes(-1, -2))

    def grad_b(grad: Array) -> Array:
        return _product(backend, a.swapaxes(-1, -2), grad)

    partials = (left, grad_a, (right,)), (right, grad_b, (left,))
    return record_partials("matmul", out, *partials, fresh=True)


def matmul(input: Tensor, other: Tensor) -> Tensor:
    """(…, m, k) @ (…, k, n) → (…, m, n). A vector is a row on the left, a column on the right."""
    backend_of("matmul", input, other)
    check_dtype("matmul", "the second tensor, like the first,", other, input.dtype)
    left, right = input.shape, other.shape
    if not left or not right or left[-1] != right[max(len(right) - 2, 0)]:
        raise RuntimeError(
            f"matmul: shapes {left} and {right} cannot be multiplied; "
            "expected (…, m, k) and (…, k, n), with the same k"
        )
    if input.dtype.kind == "b":
        raise RuntimeError("matmul is not defined for bools; convert with .float()")
    if len(right) == 1:
        return standalone(matmul(input, other.unsqueeze(1)).squeeze(-1))
    if len(left) == 1:
        return standalone(matmul(input.unsqueeze(0), other).squeeze(-2))
    if len(right) == 2 < len(left):  # one tall product is quicker than a batch of short ones
        product = _matrix_product(input.flatten(0, -2), other)
        return standalone(product.view(*left[:-1], right[-1]))
    return _matrix_product(input, other)


def _check_ranks(name: str, a: Tensor, b: Tensor, ranks: tuple[int, int]) -> None:
    backend_of(name, a, b)
    if (a.ndim, b.ndim) != ranks or a.shape[:-2] != b.shape[:-2]:
        raise RuntimeError(
            f"{name}: expected tensors with {ranks[0]} and {ranks[1]} axes and no broadcasting, "
            f"got shapes {a.shape} and {b.shape}; matmul is more general"
        )


def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """(m, k) @ (k, n)."""
    _check_ranks("mm", input, mat2, (2, 2))
    return matmul(input, mat2)


def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """(b, m, k) @ (b, k, n)."""
    _check_ranks("bmm", input, mat2, (3, 3))
    return matmul(input, mat2)


def mv(input: Tensor, vec: Tensor) -> Tensor:
    """(m, k) @ (k,)."""
    _check_ranks("mv", input, vec, (2, 1))
    return matmul(input, vec)


def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """Σ_k a_k b_k."""
    _check_ranks("dot", input, tensor, (1, 1))
    return matmul(input, tensor)


def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The matrix of all the products a_i b_j."""
    _check_ranks("outer", input, vec2, (1, 1))
    return input.unsqueeze(1) * vec2
