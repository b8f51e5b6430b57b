"""Convolution along one axis, as the matrix products of ``autograd/windows.py``.

In the shapes, B is the batch, C and O the channels in and out, G their groups, L the signal's
length, K the taps of the kernel and T the number of windows.
"""

from collections.abc import Sequence

from pyneuro.autograd.checks import check_shape, float_backend_of
from pyneuro.autograd.graph import Grads, needs_grad, record, standalone, wrap
from pyneuro.autograd.shapes import as_ints
from pyneuro.autograd.windows import Windows
from pyneuro.backends import Array
lazy from pyneuro.autograd.tensor import Tensor

type Size = int | Sequence[int]


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Tensor:
    """y[o, t] = bias[o] + Σ_c Σ_k weight[o, c, k] · x[c, t · stride + k · dilation − padding].

    x is (B, C, L) or (C, L), and zero beyond its ends; the weight is (O, C / G, K). ``padding`` may
    also be "valid" (none) or "same" (as much as keeps the length).

    ``backends/python/convolution.py`` has the definition in plain loops, to read and step through.
    """
    name = "conv1d"
    x = _as_batch(name, input, weight, bias, groups, transposed=False)
    (B, _, L), K = x.shape, weight.shape[2]
    stride, dilation = one_size(name, "stride", stride, 1), one_size(name, "dilation", dilation, 1)
    reach = dilation * (K - 1)
    added = total_padding(name, padding, reach, stride)
    if L + added <= reach:
        raise RuntimeError(
            f"{name}: a kernel that spans {reach + 1} does not fit in a padded length of "
            f"{L + added}; use a longer input or more padding"
        )
    T = (L + added - reach - 1) // stride + 1

    windows = Windows(x._backend, B, groups, L, T, K, stride, dilation, added // 2)
    long, kernels = windows.long_rows(x._array), windows.kernels(weight._array)
    needed = needs_grad(x), needs_grad(weight)

    def backward(grad: Array) -> Grads:
        short = windows.short_rows(grad)
        grad_x = windows.spread(short, kernels) if needed[0] else None
        return grad_x, windows.pair(long, short) if needed[1] else None

    y = wrap(windows.gather(long, kernels), x._backend)
    return _finish(record(name, y, (x, weight), backward, saved=(), fresh=True), bias, input)


def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
) -> Tensor:
    """``conv1d`` run backwards: x[b, c, t] adds a scaled copy of kernel c to window t of y.

    The weight is (C, O / G, K). ``output_padding`` lengthens y at its end, since with a stride
    several lengths have the same number of windows.

    ``backends/python/convolution.py`` has the definition in plain loops, to read and step through.
    """
    name = "conv_transpose1d"
    x = _as_batch(name, input, weight, bias, groups, transposed=True)
    (B, _, T), K = x.shape, weight.shape[2]
    stride, dilation = one_size(name, "stride", stride, 1), one_size(name, "dilation", dilation, 1)
    padding = one_size(name, "padding", padding, 0)
    extra = one_size(name, "output_padding", output_padding, 0)
    if extra >= max(stride, dilation):
        raise RuntimeError(f"{name}: output_padding {extra} must be below the stride or dilation")
    L = (T - 1) * stride + dilation * (K - 1) + 1 - 2 * padding + extra
    if L < 1 or T < 1:
        raise RuntimeError(f"{name}: a length of {T} with a padding of {padding} leaves no output")

    windows = Windows(x._backend, B, groups, L, T, K, stride, dilation, padding)
    short, kernels = windows.short_rows(x._array), windows.kernels(weight._array)
    needed = needs_grad(x), needs_grad(weight)

    def backward(grad: Array) -> Grads:
        long = windows.long_rows(grad)
        grad_x = windows.gather(long, kernels) if needed[0] else None
        return grad_x, windows.pair(long, short) if needed[1] else None

    y = wrap(windows.spread(short, kernels), x._backend)
    return _finish(record(name, y, (x, weight), backward, saved=(), fresh=True), bias, input)


def one_size(name: str, argument: str, size: Size, least: int) -> int:
    """A size along the one axis, given as a number or as a tuple of one."""
    sizes = as_ints(name, (size,))
    if len(sizes) != 1 or sizes[0] < least:
        raise ValueError(f"{name}: {argument} must be one integer of {least} or more, got {size}")
    return sizes[0]


def total_padding(name: str, padding: Size | str, reach: int, stride: int) -> int:
    """The zeros at both ends together. If they are odd, the end gets one more than the start."""
    if not isinstance(padding, str):
        return 2 * one_size(name, "padding", padding, 0)
    if padding == "valid" or (padding == "same" and stride == 1):
        return reach if padding == "same" else 0
    raise ValueError(
        f"{name}: got padding={padding!r}; use a number, 'valid', or 'same' with a stride of 1"
    )


def _as_batch(
    name: str, input: Tensor, weight: Tensor, bias: Tensor | None, groups: int, transposed: bool
) -> Tensor:
    float_backend_of(name, input, weight, bias)
    if weight.ndim != 3 or 0 in weight.shape or groups < 1 or len(weight) % groups:
        raise RuntimeError(
            f"{name}: expected a weight with three axes, the first a multiple of groups={groups}, "
            f"but got {weight.shape}"
        )
    whole = weight.shape[0], weight.shape[1] * groups
    in_channels, out_channels = whole if transposed else whole[::-1]
    if input.ndim not in (2, 3) or input.shape[-2] != in_channels:
        raise RuntimeError(
            f"{name}: a weight of shape {weight.shape} needs an input (batch, {in_channels}, "
            f"length), but got {input.shape}; the channels come before the length"
        )
    check_shape(name, "the bias", bias, (out_channels,))
    return input if input.ndim == 3 else input.unsqueeze(0)


def _finish(y: Tensor, bias: Tensor | None, input: Tensor) -> Tensor:
    y = y if bias is None else y + bias.unsqueeze(1)
    return standalone(y if input.ndim == 3 else y.squeeze(0))
