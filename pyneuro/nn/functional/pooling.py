"""Summarising windows along the last axis of (C, L) or (N, C, L)."""

import math

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.checks import backend_of
from pyneuro.nn.checks import check_sizes
from pyneuro.nn.functional.padding import pad


def _check_input(caller: str, input: Tensor) -> None:
    backend_of(caller, input)
    if input.ndim not in (2, 3) or input.shape[-1] == 0:
        raise RuntimeError(f"{caller}: expected (C, L) or (N, C, L) with L > 0, got {input.shape}")


def _windows(
    caller: str, input: Tensor, size: int, stride: int | None, padding: int, filler: float
) -> Tensor:
    """(…, L) → (…, windows, size)."""
    stride = size if stride is None else stride
    _check_input(caller, input)
    check_sizes(caller, 1, kernel_size=size, stride=stride)
    check_sizes(caller, 0, padding=padding)
    if padding > size // 2 or size > input.shape[-1] + 2 * padding:
        raise RuntimeError(
            f"{caller}: a window of {size} must fit in length {input.shape[-1]} with its padding "
            f"of {padding}, and be at least twice that padding"
        )
    padded = pad(input, (padding, padding), value=filler) if padding else input
    if stride == size:  # windows that touch are only a change of shape
        count = padded.shape[-1] // size
        return padded.narrow(-1, 0, count * size).unflatten(-1, (count, size))
    return padded.unfold(-1, size, stride)


def max_pool1d(
    input: Tensor, kernel_size: int, stride: int | None = None, padding: int = 0
) -> Tensor:
    """Each window's largest value. By default the windows touch but do not overlap."""
    return _windows("max_pool1d", input, kernel_size, stride, padding, -math.inf).max(-1).values


def avg_pool1d(
    input: Tensor, kernel_size: int, stride: int | None = None, padding: int = 0
) -> Tensor:
    """Each window's mean, in which the padding counts as zeros."""
    return _windows("avg_pool1d", input, kernel_size, stride, padding, 0.0).mean(-1)


def _shares(caller: str, input: Tensor, count: int) -> list[Tensor]:
    """Share i is the entries from ⌊i L / count⌋ up to ⌈(i + 1) L / count⌉."""
    _check_input(caller, input)
    check_sizes(caller, 1, output_size=count)
    length = input.shape[-1]
    return [
        input[..., i * length // count : math.ceil((i + 1) * length / count)] for i in range(count)
    ]


def adaptive_max_pool1d(input: Tensor, output_size: int) -> Tensor:
    """The largest value in each of ``output_size`` windows, whatever the length."""
    shares = _shares("adaptive_max_pool1d", input, output_size)
    return ops.stack([share.max(-1).values for share in shares], -1)


def adaptive_avg_pool1d(input: Tensor, output_size: int) -> Tensor:
    """The mean of each of ``output_size`` windows, whatever the length."""
    shares = _shares("adaptive_avg_pool1d", input, output_size)
    return ops.stack([share.mean(-1) for share in shares], -1)
