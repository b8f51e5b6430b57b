"""Square brackets: ``x[key]`` and ``x[key] = value``.

Integers, slices, None and ``...`` give a view. Index tensors, lists and masks then pick entries
out of that view, which makes a copy.
"""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyneuro.autograd import raw
from pyneuro.autograd.checks import backend_of
from pyneuro.autograd.dtypes import bool_, int64
from pyneuro.autograd.factories import tensor
from pyneuro.autograd.graph import Grads, is_tensor, needs_grad, record, record_write, wrap
from pyneuro.autograd.interop import is_torch_tensor
from pyneuro.autograd.memory import apart_from
from pyneuro.autograd.ops.casts import Value, convert, move, unwrap
from pyneuro.autograd.ops.indexing import gather_array, true_positions
from pyneuro.autograd.ops.inplace import begin_write, overwrite
from pyneuro.autograd.ops.masking import masked_fill
from pyneuro.autograd.ops.views import check_position, sliced
from pyneuro.autograd.shapes import Shape, broadcast_shapes, check_broadcasts_to
from pyneuro.backends import Array, Backend, run
lazy from pyneuro.autograd.tensor import Tensor

_PLAIN_BOUNDS = (int, type(None))


def _as_index(input: Tensor, item: Any) -> Any:
    """One item of a key as None, ``...``, a slice, an int, a mask or a tensor of positions."""
    if item is None or item is ... or type(item) is int:
        return item
    if isinstance(item, slice):
        bounds = [x if x is None else operator.index(x) for x in (item.start, item.stop, item.step)]
        if bounds[2] is not None and bounds[2] <= 0:
            raise ValueError(f"a slice's step must be positive, got {item.step}; flip reverses")
        return slice(*bounds)
    if isinstance(item, (Sequence, np.ndarray, bool, np.bool_)):
        values = np.asarray(item)
        holds_positions = values.dtype.kind in "iu" or (values.size == 0 and values.dtype != bool_)
        item = tensor(values, dtype=int64 if holds_positions else None, backend=input.backend)
    if not is_tensor(item):
        if not hasattr(item, "__index__"):
            raise IndexError(
                f"cannot index with {item!r}; use integers, slices, None, ..., lists or tensors"
            )
        return operator.index(item)
    if input._backend.on_gpu and not item._backend.on_gpu:  # as in logits[arange(n), labels]
        item = move(item, input._backend)
    backend_of("indexing", input, item)
    if item.is_floating_point():
        raise IndexError(f"an index must be int64 or bool, got {item.dtype}; convert with .long()")
    return operator.index(item) if item.ndim == 0 and item.dtype == int64 else item


def _axes_used(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return item.ndim if is_tensor(item) and item.dtype == bool_ else 1


def _parse(input: Tensor, key: Any) -> tuple[tuple[Any, ...], dict[int, Tensor]]:
    """The key for the view, and the index tensors by the first axis of that view they act on."""
    items = [_as_index(input, item) for item in (key if isinstance(key, tuple) else (key,))]
    shape = input.shape
    spare = len(shape) - sum(map(_axes_used, items))
    if spare < 0:
        raise IndexError(f"too many indices for a tensor of shape {shape}")
    basic: list[Any] = []
    picks: dict[int, Tensor] = {}
    added: list[Any]
    axis = view_axis = 0
    for item in items:
        used = _axes_used(item)
        if item is ...:
            added, used, spare = [slice(None)] * spare, spare, 0
        elif is_tensor(item):
            if item.dtype == bool_ and item.shape != shape[axis : axis + used]:
                raise IndexError(
                    f"a mask of shape {item.shape} does not match shape {shape} from axis {axis}"
                )
            picks[view_axis] = item if item.ndim else item.view(1)
            added = [slice(None)] * used or [None]  # a 0-d mask acts on a new axis
        else:
            added = [item]
        basic += added
        if isinstance(item, int):
            check_position("indexing", item, axis, shape[axis])
        else:
            view_axis += len(added)
        axis += used
    return tuple(basic), picks


def _merged_positions(backend: Backend, shape: Shape, picks: dict[int, Tensor]) -> Array:
    """Where the picked entries are, once the indexed axes have been merged into one."""
    merged = None
    for first, index in picks.items():
        positions, size = index._array, shape[first]
        if positions.dtype.kind == "b":
            size = math.prod(shape[first : first + positions.ndim])
            positions = true_positions(backend, positions)
        elif len(picks) > 1:
            # Looking them up in 0, 1, 2, … checks their range and makes them non-negative.
            flat = raw.reshape(backend, positions, (positions.size,))
            flat = gather_array(backend, raw.arange(backend, size), 0, flat, True)
            positions = flat.reshape(positions.shape)
        if merged is not None:
            try:
                broadcast_shapes("indexing", merged.shape, positions.shape)
            except RuntimeError as error:
                raise IndexError(error) from None
            positions = raw.add(backend, raw.mul(backend, merged, size), positions)
        merged = positions
    assert merged is not None
    return merged


class _Selection:
    """The entries that index tensors pick.

    The indexed axes are brought together and merged, so that the array is (outer, n, inner) and
    one list of positions along its middle axis serves for any number of indices.
    """

    def __init__(self, backend: Backend, shape: Shape, picks: dict[int, Tensor]) -> None:
        self.backend = backend
        axes = [first + i for first, index in picks.items() for i in range(_axes_used(index))]
        others = [axis for axis in range(len(shape)) if axis not in axes]
        # The picked entries stand where the indexed axes stood or, if those are apart, in front.
        self.start = axes[0] if axes[-1] - axes[0] < len(axes) else 0
        self.stop = self.start + len(axes)
        self.order = others[: self.start] + axes + others[self.start :]
        positions = _merged_positions(backend, shape, picks)
        before, after = (
            tuple(shape[axis] for axis in part)
            for part in (others[: self.start], others[self.start :])
        )
        self.shape = before + positions.shape + after
        column = raw.reshape(backend, positions, (positions.size, 1))
        self.index = raw.expand(column, (math.prod(before), positions.size, math.prod(after)))

    def read(self, x: Array) -> Array:
        """The picked entries of ``x``."""
        block = raw.around(self.backend, x.transpose(self.order), self.start, self.stop)
        return gather_array(self.backend, block, 1, self.index, True).reshape(self.shape)

    def write(self, x: Array, values: Array, add: bool) -> None:
        """Set the picked entries of ``x``, or add to them."""
        backend, ordered = self.backend, x.transpose(self.order)
        block = raw.around(backend, ordered, self.start, self.stop)
        values = raw.reshape(backend, raw.expand(values, self.shape), self.index.shape)
        index = apart_from(backend, self.index, x)
        run(backend.kernels.scatter, apart_from(backend, values, x), 1, index, True, add, block)
        if not np.may_share_memory(block, x):  # merging the axes took a copy
            run(backend.kernels.copy, block.reshape(ordered.shape), ordered)


def _view(input: Tensor, basic: tuple[Any, ...]) -> Tensor:
    is_everything = all(item == slice(None) for item in basic)
    return input if is_everything else sliced("slice", input, basic)


# Loops index on every turn, so the two commonest kinds of key skip the general parsing.


def _plain_view(input: Tensor, items: tuple[Any, ...]) -> Tensor | None:
    """The view for a key of integers and simple slices, as in ``x[3, 1:]``, or else None."""
    name = "slice"
    for item in items:
        if type(item) is int:
            name = "select"
        elif not (
            type(item) is slice
            and item.step is None
            and type(item.start) in _PLAIN_BOUNDS
            and type(item.stop) in _PLAIN_BOUNDS
        ):
            return None
    try:
        return sliced(name, input, items)
    except IndexError:  # the general way will say what is wrong
        return None


def _are_positions(input: Tensor, items: tuple[Any, ...]) -> bool:
    """Whether a key is only tensors of positions, as in ``x[rows]`` or ``x[rows, columns]``."""
    for item in items:
        if not is_tensor(item) or item._backend is not input._backend:
            return False
        if item._array.dtype.kind != "i" or item._array.ndim == 0:
            return False
    return 0 < len(items) <= input._array.ndim


def _take(input: Tensor, indices: tuple[Tensor, ...]) -> Tensor:
    """``input[indices]``: rows of the matrix that has the indexed axes down its side."""
    backend, shape = input._backend, input._array.shape
    positions = _merged_positions(backend, shape, dict(enumerate(indices)))
    rest = shape[len(indices) :]
    table_shape = math.prod(shape[: len(indices)]), math.prod(rest)
    column = raw.reshape(backend, positions, (positions.size, 1))
    index = raw.expand(column, (positions.size, table_shape[1]))
    rows = gather_array(backend, raw.reshape(backend, input._array, table_shape), 0, index, True)

    def backward(grad: Array) -> Grads:  # a row that was picked twice gets both gradients
        total = raw.full(backend, table_shape, 0, grad.dtype)
        run(
            backend.kernels.scatter,
            raw.reshape(backend, grad, index.shape),
            0,
            index,
            True,
            True,
            total,
        )
        return (total.reshape(shape),)

    out = wrap(rows.reshape(positions.shape + rest), backend)
    return record("index", out, (input,), backward, saved=indices, fresh=True)


def getitem(input: Tensor, key: Any) -> Tensor:
    """``input[key]``."""
    items = key if isinstance(key, tuple) else (key,)
    if (view := _plain_view(input, items)) is not None:
        return view
    if _are_positions(input, items):
        return _take(input, items)
    basic, picks = _parse(input, key)
    if not picks:
        return sliced("select" if int in map(type, basic) else "slice", input, basic)
    source = _view(input, basic)
    backend, shape = source._backend, source.shape
    selection = _Selection(backend, shape, picks)
    out = wrap(selection.read(source._array), backend)

    def backward(grad: Array) -> Grads:  # an entry that was picked twice gets both gradients
        total = raw.full(backend, shape, 0, grad.dtype)
        selection.write(total, grad, add=True)
        return (total,)

    return record("index", out, (source,), backward, saved=tuple(picks.values()), fresh=True)


def _as_value(input: Tensor, value: Any) -> Value:
    """The right-hand side, in the dtype of ``input`` and without leading axes of size 1."""
    if isinstance(value, (Sequence, np.ndarray)) or is_torch_tensor(value):
        value = tensor(value, dtype=input.dtype, backend=input.backend)
    if is_tensor(value):
        backend_of("assignment", input, value)
        while value.shape[:1] == (1,):
            value = value.squeeze(0)
    return convert("assignment", value, input.dtype)


def setitem(input: Tensor, key: Any, value: Any) -> None:
    """``input[key] = value``."""
    if (view := _plain_view(input, key if isinstance(key, tuple) else (key,))) is not None:
        overwrite("assignment", view, _as_value(input, value))
        return
    basic, picks = _parse(input, key)
    target, source = _view(input, basic), _as_value(input, value)
    source_shape = source.shape if is_tensor(source) else ()
    if not picks:
        overwrite("assignment", target, source)
    elif source_shape == () and [index.dtype for index in picks.values()] == [bool_]:
        # One value under one mask is a fill, which need not count the mask's entries.
        ((first, mask),) = picks.items()
        if trailing := target.ndim - first - mask.ndim:
            mask = mask.view(mask.shape + (1,) * trailing)
        overwrite("assignment", target, masked_fill(target, mask, source), is_update=True)
    else:
        _put(target, picks, source, source_shape)


def _put(target: Tensor, picks: dict[int, Tensor], source: Value, source_shape: Shape) -> None:
    backend, dtype = target._backend, target.dtype
    selection = _Selection(backend, target.shape, picks)
    check_broadcasts_to("assignment", source_shape, selection.shape)
    values = source._array if is_tensor(source) else raw.full(backend, (), unwrap(source), dtype)
    begin_write("assignment", target, source)
    selection.write(target._array, values, add=False)
    source_needs_grad = needs_grad(source)

    def backward(grad: Array) -> Grads:
        grad_old = raw.copy(backend, grad)  # except where it was overwritten
        selection.write(grad_old, raw.full(backend, (), 0, dtype), add=False)
        if not source_needs_grad:
            return grad_old, None
        return grad_old, raw.sum_to(backend, selection.read(grad), source_shape)

    record_write("index_put", target, source, backward, saved=tuple(picks.values()))
