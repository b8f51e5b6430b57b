"""Solving H w = b, which is finding the bottom of the bowl ½ wᵀH w − bᵀw."""

from collections.abc import Callable, Iterator

from pyneuro.autograd import Tensor, ops

type Product = Callable[[Tensor], Tensor]
"""v ↦ H v. The solvers need no more of H than this, so a wide table never builds it."""


def conjugate_gradients(
    product: Product, b: Tensor, reorthogonalize: bool = True
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield ever better w, each with its residual b − H w, for a positive semi-definite H.

    This is gradient descent in which no step undoes an earlier one, so it ends within len(b)
    steps. Starting from zero, it finds the shortest w where several are equally good.
    ``reorthogonalize`` stores every residual, which is too costly for very many unknowns.
    """
    w, residual, direction = b.new_zeros(len(b)), b, b
    earlier = b.new_zeros(0, len(b))  # the residuals so far, at length 1
    size = residual.dot(residual).item()
    yield w, residual
    for _ in range(len(b)):
        pushed = product(direction)
        curvature = direction.dot(pushed).item()
        if size == 0 or curvature <= 0:
            return
        if reorthogonalize:
            earlier = ops.cat([earlier, residual[None] / size**0.5])
        w = w + size / curvature * direction
        residual = residual - size / curvature * pushed
        # In exact arithmetic the residuals are at right angles. Rounding spoils that when
        # columns are nearly alike, and the method would then go round in circles.
        if reorthogonalize:
            residual = residual - (earlier @ residual) @ earlier
        previous, size = size, residual.dot(residual).item()
        direction = residual + size / previous * direction
        yield w, residual
