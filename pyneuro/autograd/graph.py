"""The graph that operations leave behind them, for ``engine.py`` to walk backwards.

An operation works out its result, defines a ``backward`` function from the result's gradient to
its inputs' gradients, and hands both to ``record``. A node points only at earlier nodes and at
leaves, and a ``backward`` holds arrays rather than tensors, so the graph has no cycles and is
freed as soon as its last tensor is.
"""

import itertools
from collections.abc import Callable, Sequence
lazy from typing import TypeIs
lazy from weakref import ref

from pyneuro.autograd import raw
from pyneuro.autograd.grad_mode import is_grad_enabled
from pyneuro.autograd.memory import Placement
from pyneuro.autograd.shapes import too_many_axes
from pyneuro.backends import Array, Backend, run
from pyneuro.backends.contract import MAX_DIMS
from pyneuro.backends.observer import current_observer
lazy from pyneuro.autograd.origins import Origin
lazy from pyneuro.autograd.tensor import Tensor

type Grads = Sequence[Array | None]
type Backward = Callable[..., Grads]
"""Takes a gradient for each output, which it must not change, and gives one for each input."""
type Edge = tuple[Node | Tensor, int]
"""Where a gradient goes: to an output of a node, or to a leaf."""
type Hook = Callable[[Tensor], Tensor | None]

_tensor_class: type[Tensor]


def bind_tensor_class(cls: type[Tensor]) -> None:
    """Tensor's methods are the operations, and they make Tensors. This closes that circle."""
    global _tensor_class
    _tensor_class = cls


def is_tensor(obj: object) -> TypeIs[Tensor]:
    """Whether ``obj`` is a Tensor."""
    return isinstance(obj, _tensor_class)


class Version:
    """Counts the writes to some memory. Every tensor that shares the memory shares this."""

    count = 0
    is_exposed = False
    """Set once the memory has been read or assigned as a ``.grad``. A replay cannot reuse it."""
    external: Array | None = None
    """The array, if the memory is another library's. Other Versions may then cover it too."""


def wrap(array: Array, backend: Backend, version: Version | None = None) -> Tensor:
    """A tensor around ``array``, with no history."""
    if array.ndim > MAX_DIMS:
        raise too_many_axes(array.shape)
    tensor = object.__new__(_tensor_class)
    tensor._start(array, backend, version or Version())
    return tensor


_clock = itertools.count()


class Node:
    """One recorded operation: what a tensor's ``grad_fn`` is."""

    __slots__ = (
        "backend",
        "backward",
        "edges",
        "fresh",
        "hooks",
        "keepers",
        "operation",
        "origin",
        "outputs",
        "saved",
        "shape",
        "time",
    )

    def __init__(
        self,
        operation: str,
        backend: Backend,
        edges: Sequence[Edge | None],
        backward: Backward,
        saved: Sequence[object] | None = None,
        fresh: bool = False,
        outputs: int = 1,
    ) -> None:
        self.operation = operation
        self.backend = backend
        self.edges = edges
        self.backward: Backward | None = backward  # None once it has been freed
        self.saved: list[tuple[Version, int]] | None = None
        if saved is not None:
            self.saved = [
                (x._version, x._version.count) for x in saved if isinstance(x, _tensor_class)
            ]
        self.fresh = fresh
        self.outputs = outputs
        self.time = next(_clock)
        # By output: the hooks from register_hook, and the tensor that called retain_grad.
        self.hooks: dict[int, dict[object, Hook]] | None = None
        self.keepers: dict[int, ref[Tensor]] | None = None
        self.shape: tuple[int, ...] | None = None  # of the first output, for drawing
        self.origin: Origin | None = None  # the user's line, if an observer cares to note it

    def name(self) -> str:
        """The name in PyTorch's style, such as ``MulBackward0``."""
        words = self.operation.split("_")
        return "".join(word[:1].upper() + word[1:] for word in words) + "Backward0"

    def __repr__(self) -> str:
        return f"<{self.name()}>"


def record(
    name: str,
    out: Tensor,
    inputs: Sequence[object],
    backward: Backward,
    saved: Sequence[object] | None = None,
    fresh: bool = False,
) -> Tensor:
    """Give ``out`` its history, if any of ``inputs`` needs a gradient, and return it.

    ``saved`` lists the tensors whose values ``backward`` reads. They must not change before it
    runs, and it is freed afterwards. ``fresh`` promises that each gradient is a new array that
    nothing else refers to, which the engine may then keep or add to without copying.
    Numbers and None among the inputs and the saved values are passed over.
    """
    edges = _edges(inputs)
    if edges is not None:
        _attach(out, Node(name, out._backend, edges, backward, saved, fresh), 0)
    return out


def record_many(
    name: str,
    outs: Sequence[Tensor | None],
    inputs: Sequence[object],
    backward: Backward,
    saved: Sequence[object] | None = None,
    fresh: bool = False,
) -> None:
    """``record`` for several outputs. ``backward`` gets None for those that were not used."""
    edges = _edges(inputs)
    tensors = {position: out for position, out in enumerate(outs) if out is not None}
    if edges is not None and tensors:
        backend = next(iter(tensors.values()))._backend
        node = Node(name, backend, edges, backward, saved, fresh, len(outs))
        for position, out in tensors.items():
            _attach(out, node, position)


def record_partials(
    name: str,
    out: Tensor,
    *partials: tuple[object, Callable[[Array], Array], Sequence[object] | None],
    fresh: bool = False,
) -> Tensor:
    """``record`` for inputs that broadcast, given (input, its gradient, what that reads) for each.

    Only the gradients that are needed are kept, and each is summed back to its input's shape.
    """
    if not is_grad_enabled():
        return out
    backend = out._backend
    inputs, needed = [], []
    saved: list[object] | None = None
    for input, partial, reads in partials:
        if isinstance(input, _tensor_class) and input.requires_grad:
            inputs.append(input)
            needed.append((partial, input._array.shape))
            if reads is not None:
                saved = [*(saved or ()), *reads]

    if not inputs:
        return out

    def backward(grad: Array) -> Grads:
        return [raw.sum_to(backend, partial(grad), shape) for partial, shape in needed]

    return record(name, out, inputs, backward, saved, fresh)


def needs_grad(value: object) -> bool:
    """Whether ``value`` is a tensor that wants a gradient from what is being recorded now."""
    return isinstance(value, _tensor_class) and value.requires_grad and is_grad_enabled()


def edge_to(tensor: Tensor) -> Edge:
    """Where the gradient of a tensor that requires one goes."""
    return tensor._node or tensor, tensor._output


def _edges(inputs: Sequence[object]) -> list[Edge | None] | None:
    """An edge for each input that needs a gradient, or None if there is nothing to record."""
    if not is_grad_enabled():
        return None
    edges: list[Edge | None] = []
    for input in inputs:
        if isinstance(input, _tensor_class) and input.requires_grad:
            edges.append((input._node or input, input._output))
        else:
            edges.append(None)
    return edges if any(edges) else None


def _attach(tensor: Tensor, node: Node, position: int) -> None:
    old = tensor._node
    if old is not None and old.keepers and tensor._output in old.keepers:
        node.keepers = {position: old.keepers.pop(tensor._output)}  # .grad is for the new values
    tensor._node, tensor._output, tensor._requires_grad = node, position, True
    if position == 0:
        node.shape = tensor._array.shape
    if observer := current_observer.get():
        observer.on_node(node, tensor)


# Views. Each one knows its base, the tensor that owns the memory. A write through any view goes
# into the history of the base, and the other views catch up from there when they are next used.

UNTRACKED = object()
"""The ``_base_node`` of a view that was made with recording off, and so follows no history."""


def view_of(source: Tensor, array: Array) -> Tensor:
    """A tensor around ``array``, which is a view of the memory of ``source``."""
    view = wrap(array, source._backend, source._version)
    base = view._base = source if source._base is None else source._base
    tracked = is_grad_enabled() and source._base_node is not UNTRACKED
    view._base_node = base._node if tracked else UNTRACKED
    return view


def standalone(tensor: Tensor) -> Tensor:
    """Make a view its own base, as befits a view of something that nobody else can reach."""
    tensor._base = tensor._base_node = None
    return tensor


def catch_up(view: Tensor, base: Tensor) -> None:
    """If the base has a new history, derive the view from that."""
    if view._version is not base._version:  # ``base.data = …`` has moved it to other memory
        standalone(view)
    elif view._base_node is not base._node and view._base_node is not UNTRACKED:
        view._base_node = base._node
        if base._node is not None:
            _attach(view, _view_node(view, base), 0)


def _view_node(view: Tensor, base: Tensor) -> Node:
    backend = base._backend
    placement = Placement(base._array, view._array)

    def backward(grad: Array) -> Grads:
        whole, part = placement.allocate(backend)
        run(backend.kernels.copy, 0, whole)
        run(backend.kernels.copy, raw.sum_to(backend, grad, part.shape), part)
        return (whole,)

    return Node("as_strided", backend, [edge_to(base)], backward, fresh=True)


def record_write(
    name: str,
    target: Tensor,
    source: object,
    backward: Backward,
    saved: Sequence[object] | None = None,
) -> Tensor:
    """``record`` for a write in place. ``backward``'s inputs are the old target and ``source``."""
    if target._array.dtype.kind != "f" or not (needs_grad(target) or needs_grad(source)):
        return target
    base, backend = target._base, target._backend
    if base is None:
        return record(name, target, (target, source), backward, saved)
    placement = Placement(base._array, target._array)

    def backward_through_view(grad: Array) -> Grads:
        # Outside the view nothing changed, so there the gradient passes straight through.
        whole, part = placement.allocate(backend)
        run(backend.kernels.copy, grad, whole)
        grad_old, grad_source = backward(raw.copy(backend, part))
        run(backend.kernels.copy, 0 if grad_old is None else grad_old, part)
        return whole, grad_source

    record(name, base, (base, source), backward_through_view, saved)
    catch_up(target, base)
    return target
