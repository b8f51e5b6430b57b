"""Backpropagation: the walk from results back to leaves."""

from collections.abc import Collection, Sequence
from heapq import heappop, heappush

from pyneuro.autograd import raw
from pyneuro.autograd.checks import backend_of, check_gradient
from pyneuro.autograd.grad_mode import no_grad
from pyneuro.autograd.graph import Edge, Grads, Hook, Node, edge_to, is_tensor, wrap
from pyneuro.backends import Array, Backend, Binary, run
from pyneuro.backends.observer import current_observer
lazy from pyneuro.autograd.tensor import Tensor

type Tensors = Tensor | Sequence[Tensor]
type Seeds = Tensor | Sequence[Tensor | None] | None
type Total = tuple[Array, bool]
"""A gradient, and whether the walk owns its memory and so may change it or give it away."""


class _Walk:
    """One backward pass.

    A node is always younger than its inputs. So if the youngest waiting node goes first, every
    use of a result has sent its gradient before that result's own node runs.
    """

    def __init__(self) -> None:
        self.totals: dict[Edge, Total] = {}
        self.waiting: list[tuple[int, Node]] = []
        self.reached: set[Node] = set()

    def send(self, edge: Edge, grad: Array, owned: bool) -> None:
        """Add to the gradient of a leaf, or of a node's output."""
        source = edge[0]
        earlier = self.totals.get(edge)
        if earlier is None:
            self.totals[edge] = grad, owned
            if isinstance(source, Node) and source not in self.reached:
                self.reached.add(source)
                heappush(self.waiting, (-source.time, source))
            return
        backend = source.backend if isinstance(source, Node) else source._backend
        total, total_is_owned = earlier
        out = total if total_is_owned else grad if owned else backend.empty(grad.shape, grad.dtype)
        run(backend.kernels.binary, Binary.ADD, total, grad, out)
        self.totals[edge] = out, True

    def finish(self, retain_graph: bool, inputs: Collection[Edge] | None) -> dict[Edge, Total]:
        """Return the gradients of ``inputs``, or else of every leaf, running only needed nodes."""
        needed = None if inputs is None else _nodes_leading_to(inputs, self.reached)
        found: dict[Edge, Total] = {}
        while self.waiting:
            node = heappop(self.waiting)[1]
            grads: list[Array | None] = []
            for index in range(node.outputs):
                total = self.totals.pop((node, index), None)
                grads.append(None if total is None else total[0])
            is_needed = needed is None or node in needed
            if inputs is None:
                if node.hooks or node.keepers:
                    grads = _apply_output_hooks(node, grads)
            elif is_needed:
                # As in PyTorch, a node that runs reports its gradients from before its hooks.
                found |= _select_gradients(node, grads, inputs)
                grads = _apply_output_hooks(node, grads)
            elif _select_gradients(node, grads, inputs):
                found |= _select_gradients(node, _apply_output_hooks(node, grads), inputs)
            if is_needed:
                for edge, grad in zip(node.edges, _run(node, grads, retain_graph), strict=True):
                    if edge is not None and grad is not None:
                        self.send(edge, grad, node.fresh)

        for edge, total in self.totals.items():
            leaf = edge[0]
            assert not isinstance(leaf, Node)
            if leaf._requires_grad and (inputs is None or edge in inputs):
                hooks = leaf._hooks
                found[edge] = _call_hooks(hooks, total, leaf._backend) if hooks else total
        return found


def _run(node: Node, grads: Grads, retain_graph: bool) -> Grads:
    backward = node.backward
    if backward is None:
        raise RuntimeError(
            f"backward is going through {node.operation} a second time, but the first pass freed "
            "the graph; pass retain_graph=True to the first, or detach() what is carried over"
        )
    if node.saved is not None:
        for version, count in node.saved:
            if version.count != count:
                raise RuntimeError(
                    f"a tensor that the gradient of {node.operation} needs has been modified by "
                    "an inplace operation; change a clone() of it, or call backward first"
                )
        if not retain_graph:
            node.backward = None  # and with it go the arrays that it holds
    if observer := current_observer.get():
        observer.on_backward(node, grads)
    return backward(*grads)


def _nodes_leading_to(inputs: Collection[Edge], roots: Collection[Node]) -> set[Node]:
    seen, unvisited = set(roots), list(roots)
    while unvisited:
        for edge in unvisited.pop().edges:
            if edge is not None and isinstance(edge[0], Node) and edge[0] not in seen:
                seen.add(edge[0])
                unvisited.append(edge[0])
    useful: set[Node] = set()
    for node in sorted(seen, key=lambda node: node.time):
        if any(edge in inputs or edge[0] in useful for edge in node.edges if edge is not None):
            useful.add(node)
    return useful


def _take(backend: Backend, total: Total) -> Tensor:
    """A gradient as a contiguous tensor that shares its memory with nothing."""
    grad, owned = total
    return wrap(grad if owned and grad.flags.c_contiguous else raw.copy(backend, grad), backend)


def _call_hooks(hooks: dict[object, Hook], total: Total, backend: Backend) -> Total:
    grad = _take(backend, total)
    with no_grad():
        for hook in list(hooks.values()):
            replacement = hook(grad)
            if replacement is not None:
                check_gradient("a hook's result", replacement, grad)
                grad = replacement
    return grad._array, False  # a hook may have kept it


def _apply_output_hooks(node: Node, grads: Grads) -> list[Array | None]:
    """Return ``grads`` after the outputs' hooks, and add them to any retained ``.grad``."""
    results = list(grads)
    for index, hooks in (node.hooks or {}).items():
        if (grad := results[index]) is not None:
            results[index] = _call_hooks(hooks, (grad, False), node.backend)[0]
    for index, reference in (node.keepers or {}).items():
        tensor, grad = reference(), results[index]
        if tensor is not None and grad is not None:
            _accumulate(tensor, (grad, False))
    return results


def _select_gradients(node: Node, grads: Grads, inputs: Collection[Edge]) -> dict[Edge, Total]:
    """The gradients of those outputs of ``node`` that are in ``inputs``."""
    return {
        (node, index): (grad, False)
        for index, grad in enumerate(grads)
        if grad is not None and (node, index) in inputs
    }


def _accumulate(tensor: Tensor, total: Total) -> None:
    """tensor.grad += total."""
    backend, earlier = tensor._backend, tensor.grad
    if earlier is None:
        tensor.grad = _take(backend, total)
        return
    check_gradient("backward", wrap(total[0], backend), earlier)
    earlier._version.count += 1
    run(backend.kernels.binary, Binary.ADD, earlier._array, total[0], earlier._array)


def _start(name: str, outputs: Tensors, seeds: Seeds, create_graph: bool) -> _Walk:
    if create_graph:
        raise NotImplementedError(
            f"{name}: create_graph=True is not supported; pyneuro has only first derivatives"
        )
    outputs = [outputs] if is_tensor(outputs) else outputs
    seeds = [None] * len(outputs) if seeds is None else [seeds] if is_tensor(seeds) else seeds
    if len(seeds) != len(outputs):
        raise RuntimeError(f"{name}: got {len(outputs)} outputs but {len(seeds)} gradients")
    walk = _Walk()
    for output, seed in zip(outputs, seeds, strict=True):
        backend, array = backend_of(name, output, seed), output._array
        if not output.requires_grad:
            raise RuntimeError(
                f"{name}: the tensor does not require grad, so it has no history; compute it, "
                "outside no_grad, from a tensor with requires_grad=True"
            )
        if seed is None and array.size != 1:
            raise RuntimeError(
                f"{name}: the tensor has shape {array.shape}, not that of a scalar; "
                "reduce it with sum() or mean(), or pass its gradient"
            )
        if seed is not None and seed.shape != array.shape:
            raise RuntimeError(f"{name}: the gradient is {seed.shape}, its tensor {array.shape}")
        if seed is None:
            walk.send(edge_to(output), raw.full(backend, array.shape, 1, array.dtype), True)
        else:
            walk.send(edge_to(output), raw.cast(backend, seed._array, array.dtype), False)
    return walk


def _listed_inputs(name: str, inputs: Tensors) -> list[Tensor]:
    listed = [inputs] if is_tensor(inputs) else list(inputs)
    for position, tensor in enumerate(listed):
        if not (is_tensor(tensor) and tensor.requires_grad):
            raise RuntimeError(f"{name}: input {position} is not a tensor that requires grad")
    return listed


def backward(
    tensors: Tensors,
    grad_tensors: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensors | None = None,
) -> None:
    """Add the gradient of ``tensors`` to the ``.grad`` of every leaf, or of ``inputs`` only."""
    walk = _start("backward", tensors, grad_tensors, create_graph)
    edges = None
    if inputs is not None:
        listed = _listed_inputs("backward", inputs)
        edges = {edge_to(tensor) for tensor in listed}
        for tensor in listed:
            tensor.retain_grad()  # which fills the .grad of a non-leaf
    for (source, _), total in walk.finish(bool(retain_graph), edges).items():
        if not isinstance(source, Node):
            _accumulate(source, total)


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    allow_unused: bool | None = None,
) -> tuple[Tensor | None, ...]:
    """The gradient of ``outputs`` for each of ``inputs``. No leaf's ``.grad`` changes."""
    walk = _start("grad", outputs, grad_outputs, create_graph)
    listed = _listed_inputs("grad", inputs)
    found = walk.finish(bool(retain_graph), {edge_to(tensor) for tensor in listed})
    grads = []
    for position, tensor in enumerate(listed):
        total = found.get(edge_to(tensor))
        if total is None and not allow_unused:
            raise RuntimeError(
                f"grad: the outputs do not depend on input {position}; "
                "pass allow_unused=True to get None for it"
            )
        grads.append(None if total is None else _take(tensor._backend, total))
        if total is not None:
            found[edge_to(tensor)] = total[0], False  # an input that is listed again gets a copy
    return tuple(grads)
