"""The Tensor: an array, the backend that computes with it, and its place in the graph."""

import builtins
import copy
import weakref
from collections.abc import Iterator
from typing import Any, Self, overload

import numpy as np

from pyneuro.autograd import devices, dtypes, engine, factories, graph, printing, random, typed
from pyneuro.autograd.checks import backend_of, check_gradient
from pyneuro.autograd.dtypes import DType
from pyneuro.autograd.grad_mode import is_grad_enabled
from pyneuro.autograd.graph import Hook, Node, Version
from pyneuro.autograd.hooks import RemovableHandle
from pyneuro.autograd.methods import TensorMethods
from pyneuro.autograd.ops import casts, masking
from pyneuro.autograd.ops.casts import Value
from pyneuro.autograd.shapes import Shape, as_axis
from pyneuro.autograd.storage import StorageCopier
from pyneuro.backends import Array, Backend, host_step
from pyneuro.backends.observer import current_observer, prevent_replay
from pyneuro.backends.views import address_of, is_writable
from pyneuro.missing import explain_missing_methods
from pyneuro.missing.methods import TENSOR_METHODS

LEAF_HOOKS_ADDED = Version()
"""One count for all leaves, so that a captured function notices a new hook with one check."""


def _is_comparable(value: object) -> bool:
    # An array is listed so that comparing with one is an error, rather than quietly False.
    return isinstance(value, (Tensor, int, float, np.number, np.bool_, np.ndarray))


class Tensor(TensorMethods):
    """An array of numbers that remembers how it was computed, so that it can be differentiated.

    Make one with ``pyneuro.tensor``, ``zeros``, ``randn`` and their like. Whatever is computed from
    a tensor that ``requires_grad`` is recorded, and ``loss.backward()`` then adds ∂loss/∂x to
    ``x.grad``. A method whose name ends in ``_`` changes the tensor in place.
    """

    __slots__ = (
        "__weakref__",
        "_array",
        "_backend",
        "_base",
        "_base_node",
        "_grad",
        "_hooks",
        "_node",
        "_output",
        "_requires_grad",
        "_version",
    )

    def __init__(self, *data: Any, backend: str | None = None, device: str | None = None) -> None:
        """A float32 tensor: ``Tensor([1, 2])`` has those values, ``Tensor(2, 3)`` that shape."""
        self._adopt(
            typed.values_or_shape(data, dtype=dtypes.float32, backend=backend, device=device)
        )

    def _start(self, array: Array, backend: Backend, version: Version) -> None:
        self._array = array
        self._backend = backend
        self._version = version
        self._requires_grad = False
        self._grad: Tensor | None = None
        self._hooks: dict[object, Hook] | None = None
        self._node: Node | None = None  # the operation that made this; None for a leaf
        self._output = 0  # which of the node's outputs this is
        self._base: Tensor | None = None  # for a view, the tensor that owns the memory
        self._base_node: object = None  # the base's node when this view last caught up with it

    def _adopt(self, data: Tensor) -> None:
        """Become a leaf that shares the memory of ``data``."""
        self._start(data._array, data._backend, data._version)

    # What it is

    @property
    def shape(self) -> Shape:
        """The size of each axis."""
        shape: Shape = self._array.shape
        return shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._array.ndim

    @property
    def dtype(self) -> DType:
        """The type of the entries."""
        return self._array.dtype

    @property
    def backend(self) -> str:
        """The name of the backend."""
        return self._backend.name

    @property
    def device(self) -> devices.device:
        """The backend, in PyTorch's terms."""
        return devices.device(self._backend.name)

    @property
    def is_cuda(self) -> builtins.bool:
        """Whether the values are on a GPU."""
        return self.device.type == "cuda"

    @property
    def is_cpu(self) -> builtins.bool:
        """Whether the values are in the computer's main memory."""
        return not self.is_cuda

    @overload
    def size(self, dim: None = None) -> Shape: ...
    @overload
    def size(self, dim: int) -> int: ...
    def size(self, dim: int | None = None) -> Shape | int:
        """The shape, or the size of one axis."""
        return self.shape if dim is None else self.shape[as_axis("size", dim, self.ndim)]

    def stride(self, dim: int | None = None) -> Shape | int:
        """How many entries apart in memory the neighbours along each axis, or one axis, are."""
        strides = tuple(stride // self._array.itemsize for stride in self._array.strides)
        return strides if dim is None else strides[as_axis("stride", dim, self.ndim)]

    def dim(self) -> int:
        """The number of axes."""
        return self._array.ndim

    def numel(self) -> int:
        """The number of entries."""
        return self._array.size

    nelement, ndimension = numel, dim

    @property
    def nbytes(self) -> int:
        """The bytes that all the entries take."""
        return self._array.nbytes

    def data_ptr(self) -> int:
        """The address of the first entry, which tells whether two tensors share their memory."""
        prevent_replay("data_ptr() differs between calls; compare tensors with `is`")
        return address_of(self._array)

    def element_size(self) -> int:
        """The bytes that one entry takes."""
        return self._array.itemsize

    def is_contiguous(self) -> builtins.bool:
        """Whether the entries lie in C order with no gaps."""
        return self._array.flags.c_contiguous

    def is_floating_point(self) -> builtins.bool:
        """Whether the dtype is float32 or float64."""
        return self._array.dtype.kind == "f"

    # Its place in the graph

    @property
    def requires_grad(self) -> builtins.bool:
        """Whether operations on this tensor are recorded."""
        if self._base is not None:
            graph.catch_up(self, self._base)
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: builtins.bool) -> None:
        if wanted and not self.is_floating_point():
            raise RuntimeError(
                f"only float tensors can require gradients, not {self.dtype} ones; "
                "write 2.0 for 2, or convert with .float()"
            )
        if self.is_leaf:
            self._requires_grad = builtins.bool(wanted)
            if wanted:
                graph.standalone(self)  # gradients stop here, even if it began as a view
        elif not wanted:
            raise RuntimeError("only a leaf's requires_grad can be turned off; use detach()")

    def requires_grad_(self, requires_grad: builtins.bool = True) -> Self:
        """Set ``requires_grad``."""
        self.requires_grad = requires_grad
        return self

    @property
    def grad_fn(self) -> Node | None:
        """The recorded operation that made this tensor."""
        return self._node if self.requires_grad else None

    @property
    def is_leaf(self) -> builtins.bool:
        """Whether the tensor has no history."""
        return self.grad_fn is None

    @property
    def grad(self) -> Tensor | None:
        """The sum of the gradients that ``backward`` has left here. It is always contiguous."""
        if observer := current_observer.get():
            observer.on_gradient(self, reading=True)
        if self._grad is not None:
            self._grad._version.is_exposed = True
        return self._grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        if grad is not None:
            check_gradient("grad", grad, self)
            if not (grad._array.flags.c_contiguous and is_writable(grad._array)):
                grad = grad.detach().clone()
            grad._version.is_exposed = True
        if observer := current_observer.get():
            observer.on_gradient(self, reading=False)
        self._grad = grad

    @property
    def data(self) -> Tensor:
        """The values without the history. Assigning to this swaps the values for others."""
        return self.detach()

    @data.setter
    def data(self, data: Tensor) -> None:
        backend = backend_of("data", data)
        if self.requires_grad and not data.is_floating_point():
            raise RuntimeError(f"data: a tensor that requires grad cannot hold {data.dtype}")
        if data._version is not self._version:
            graph.standalone(self)
        self._array, self._backend, self._version = data._array, backend, data._version

    def detach(self) -> Tensor:
        """A leaf that shares this tensor's memory, and requires no gradient."""
        return graph.wrap(self._array, self._backend, self._version)

    def detach_(self) -> Self:
        """Forget the history."""
        self._node, self._output, self._requires_grad = None, 0, False
        graph.standalone(self)
        return self

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: builtins.bool | None = None,
        create_graph: builtins.bool = False,
        inputs: engine.Tensors | None = None,
    ) -> None:
        """Add this tensor's gradient to the ``.grad`` of every leaf that it came from."""
        engine.backward(self, gradient, retain_graph, create_graph, inputs)

    def _watched_node(self, name: str) -> Node | None:
        if not self.requires_grad:
            raise RuntimeError(f"{name}: the tensor does not require grad, so it will get none")
        return self._node

    def retain_grad(self) -> None:
        """Have ``backward`` fill ``.grad`` here too, although this is not a leaf."""
        if node := self._watched_node("retain_grad"):
            node.keepers = {**(node.keepers or {}), self._output: weakref.ref(self)}

    def register_hook(self, hook: Hook) -> RemovableHandle:
        """Call ``hook(grad)`` when the gradient is complete. What it returns replaces that."""
        if node := self._watched_node("register_hook"):
            node.hooks = node.hooks or {}
            return RemovableHandle(node.hooks.setdefault(self._output, {}), hook)
        self._hooks = self._hooks or {}
        LEAF_HOOKS_ADDED.count += 1
        return RemovableHandle(self._hooks, hook)

    # Its values, for Python

    def item(self) -> Any:
        """The one entry, as a Python number."""
        if self._array.size != 1:
            raise RuntimeError(
                f"a tensor of shape {self.shape} is not a single value; "
                "reduce it with any(), all() or sum(), or use tolist()"
            )
        return self._backend.download(self._array, ".item()").item()

    def tolist(self) -> Any:
        """The entries as nested lists."""
        return self._backend.download(self._array, ".tolist()").tolist()

    def numpy(self, *, force: builtins.bool = False) -> Array:
        """The values as a NumPy array, which shares their memory unless that is a GPU's."""
        if self.requires_grad and not force and is_grad_enabled():
            raise RuntimeError("numpy: the tensor requires grad; use tensor.detach().numpy()")
        return self._backend.download(self._array, ".numpy()").view()

    def __array__(self, dtype: DType | None = None, copy: builtins.bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        if self.requires_grad:
            raise BufferError("DLPack: the tensor requires grad; pass tensor.detach()")
        host_step("sharing a tensor with another library")
        return self._backend.to_dlpack(self._array, options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()

    __array_priority__ = 1000  # so that np.float32(2) * x is left to the tensor

    def __bool__(self) -> builtins.bool:
        return builtins.bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> builtins.float:
        return builtins.float(self.item())

    def __index__(self) -> int:
        if self.is_floating_point() or self._array.size != 1:
            raise TypeError(f"a {self.dtype} tensor of shape {self.shape} is not one integer")
        return int(self.item())

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("a 0-d tensor has no length; item() gives its value")
        return len(self._array)

    def __iter__(self) -> Iterator[Tensor]:
        if self.ndim == 0:
            raise TypeError("a 0-d tensor cannot be iterated over; item() gives its value")
        return iter(self.unbind())

    def __contains__(self, value: Value) -> builtins.bool:
        return builtins.bool(self.eq(value).any())

    def __format__(self, spec: str) -> str:
        if self.ndim == 0:
            return format(self.item(), spec)
        if spec:
            raise TypeError(
                f"format: {spec!r} is for one number, but the tensor has shape {self.shape}; "
                "use item() or mean(), or set_printoptions"
            )
        return repr(self)

    def __repr__(self) -> str:
        return printing.describe(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if not self.is_leaf:
            raise RuntimeError("only a leaf can be deep-copied, not its history; use detach()")
        twin = memo[id(self)] = object.__new__(type(self))
        twin._adopt(self._copy_data(memo))
        twin.requires_grad, twin.grad = self.requires_grad, copy.deepcopy(self.grad, memo)
        if attributes := getattr(self, "__dict__", None):
            vars(twin).update(copy.deepcopy(attributes, memo))
        return twin

    def _copy_data(self, memo: dict[int, Any]) -> Tensor:
        """Tensors that share memory share it after one ``deepcopy`` of them all, as in PyTorch."""
        copier: StorageCopier = memo.setdefault(id(StorageCopier), StorageCopier(casts.clone))
        return copier.copy_view(self)

    def __reduce__(self) -> tuple[Any, ...]:
        values = self._backend.download(self._array, "pickling a tensor")
        arguments = type(self), values, self.backend, self.requires_grad
        return _unpickle, arguments, getattr(self, "__dict__", None)

    # Conversions

    def type_as(self, other: Tensor) -> Tensor:
        """This tensor with the dtype and backend of ``other``."""
        return self.to(other)

    def float(self) -> Tensor:
        """This tensor in float32."""
        return casts.cast(self, dtypes.float32)

    def double(self) -> Tensor:
        """This tensor in float64."""
        return casts.cast(self, dtypes.float64)

    def long(self) -> Tensor:
        """This tensor in int64, rounded towards zero."""
        return casts.cast(self, dtypes.int64)

    def bool(self) -> Tensor:
        """Whether each entry is non-zero."""
        return casts.cast(self, dtypes.bool_)

    def cpu(self) -> Tensor:
        """This tensor on a CPU backend."""
        return self.to("cpu")

    def cuda(self, device: str | int | None = None, non_blocking: builtins.bool = False) -> Tensor:
        """This tensor on the GPU, whose number is 0."""
        return self.to(devices.gpu_called(device))

    def pin_memory(self) -> Tensor:
        """This tensor: pinning is a speed hint, which changes nothing here."""
        return self

    # The operations that exist only as methods. The rest are listed in methods.py.

    @property
    def T(self) -> Tensor:
        """A view with the axes in reverse order."""
        return self.transpose(0, 1) if self.ndim == 2 else self.permute(*range(self.ndim)[::-1])

    @property
    def mT(self) -> Tensor:
        """A view with each matrix transposed."""
        return self.transpose(-2, -1)

    def view_as(self, other: Tensor) -> Tensor:
        """``view`` to the shape of ``other``."""
        return self.view(other.shape)

    def reshape_as(self, other: Tensor) -> Tensor:
        """``reshape`` to the shape of ``other``."""
        return self.reshape(other.shape)

    def expand_as(self, other: Tensor) -> Tensor:
        """``expand`` to the shape of ``other``."""
        return self.expand(other.shape)

    def where(self, condition: Tensor, other: Value) -> Tensor:
        """This tensor where the condition holds, and ``other`` elsewhere."""
        return masking.where(condition, self, other)

    def __pos__(self) -> Tensor:
        return self

    def __eq__(self, other: Any) -> Tensor:  # type: ignore[override]
        return self.eq(other) if _is_comparable(other) else NotImplemented

    def __ne__(self, other: Any) -> Tensor:  # type: ignore[override]
        return self.ne(other) if _is_comparable(other) else NotImplemented

    __hash__ = object.__hash__  # sets and dictionaries tell tensors apart by identity

    def bernoulli_(self, p: Value = 0.5, *, generator: random.Generator | None = None) -> Tensor:
        """Fill with 1 with probability p, and otherwise 0."""
        chances = self.new_empty(self.shape, dtype=dtypes.float64).copy_(p).detach()
        return self.copy_(chances.bernoulli(generator=generator))

    def random_(
        self, low: int, high: int | None = None, /, *, generator: random.Generator | None = None
    ) -> Tensor:
        """Fill as ``randint`` does."""
        return self.copy_(random.randint_like(self, low, high, generator=generator))


graph.bind_tensor_class(Tensor)
explain_missing_methods(Tensor, "pyneuro.Tensor", TENSOR_METHODS)


def _unpickle(cls: type[Tensor], values: Array, backend: str, requires_grad: bool) -> Tensor:
    tensor = object.__new__(cls)
    tensor._adopt(factories.tensor(values, backend=backend))
    return tensor.requires_grad_(requires_grad)
