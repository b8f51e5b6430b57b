"""Lengthening a tensor's axes with a constant."""

from collections.abc import Sequence

from pyneuro.autograd import Tensor
from pyneuro.autograd.checks import backend_of
from pyneuro.nn.checks import check_choice


def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Add ``value`` (0 by default) before and after the last axes; a negative amount crops.

    ``pad`` is (before, after) for the last axis, then for the one before it, and so on.
    """
    backend_of("pad", input)
    check_choice("pad", "mode", mode, ("constant",))
    if len(pad) % 2 or len(pad) > 2 * input.ndim:
        raise ValueError(
            f"pad: expected up to {input.ndim} pairs (before, after) for shape "
            f"{input.shape}, but got {tuple(pad)}"
        )
    amounts = [(0, 0)] * (input.ndim - len(pad) // 2)
    amounts += reversed(list(zip(pad[::2], pad[1::2], strict=True)))

    shape, source, destination = [], [], []
    for size, (before, after) in zip(input.shape, amounts, strict=True):
        start, stop = max(-before, 0), size - max(-after, 0)
        if start > stop:
            raise ValueError(f"pad: {(before, after)} crops more than an axis of size {size} has")
        shape.append(before + size + after)
        source.append(slice(start, stop))
        destination.append(slice(before + start, before + stop))
    padded = input.new_full(tuple(shape), value or 0)
    padded[tuple(destination)] = input[tuple(source)]
    return padded
