"""Random noise for training."""

from pyneuro.autograd import Tensor, ops


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, y = 0 with probability p and x / (1 − p) otherwise."""
    output = ops.dropout(input, p, training)
    return input.copy_(output) if inplace and output is not input else output
