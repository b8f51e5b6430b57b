"""What every loss shares: checking its arguments, and making one number of many."""

from pyneuro.autograd import Tensor
from pyneuro.autograd.checks import backend_of
from pyneuro.autograd.factories import zeros
from pyneuro.nn.checks import check_choice


def check_reduction(caller: str, reduction: str) -> None:
    """Refuse an unknown ``reduction``."""
    check_choice(caller, "reduction", reduction, ("mean", "sum", "none"))


def reduce_losses(caller: str, losses: Tensor, reduction: str) -> Tensor:
    """The mean or the sum of the losses, or with "none" the losses themselves."""
    check_reduction(caller, reduction)
    if reduction == "mean":
        return losses.mean()
    return losses.sum() if reduction == "sum" else losses


def check_same_shape(caller: str, input: Tensor, target: Tensor) -> None:
    """Refuse to broadcast: (n, 1) against (n,) would compare every prediction with every target."""
    backend_of(caller, input, target)
    if input.shape != target.shape:
        raise ValueError(
            f"{caller}: the input has shape {input.shape} and the target "
            f"{target.shape}; make them equal, with squeeze or unsqueeze if need be"
        )


def refuse_any(wrong: Tensor, message: str) -> None:
    """Raise ``ValueError`` if any of these bools is true."""
    # Reading the answer into Python would make a GPU wait. So it becomes an index into one entry,
    # which the kernel checks: any index but 0 is out of range.
    index = wrong.any().reshape(1) * wrong._backend.index_that_means(message)
    try:
        zeros(1, device=wrong.device).gather(0, index)
    except IndexError:
        raise ValueError(message) from None
