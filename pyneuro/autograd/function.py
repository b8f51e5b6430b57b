"""Operations that users define, by writing both the forward and the backward pass."""

from collections.abc import Callable
from typing import Any, ClassVar

from pyneuro.autograd import raw
from pyneuro.autograd.checks import backend_of
from pyneuro.autograd.dtypes import DType
from pyneuro.autograd.grad_mode import no_grad
from pyneuro.autograd.graph import Grads, is_tensor, needs_grad, record_many, wrap
from pyneuro.autograd.shapes import Shape, check_broadcasts_to
from pyneuro.autograd.tensor import Tensor
from pyneuro.backends import Array, Backend


class FunctionCtx:
    """The ``ctx`` that carries values from ``forward`` to ``backward``. It takes any attribute."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()
        self._constants: tuple[Tensor, ...] = ()
        self._materialize_grads = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors as ``saved_tensors``. Changing one in place before backward is an error."""
        if not all(tensor is None or is_tensor(tensor) for tensor in tensors):
            raise TypeError("save_for_backward takes tensors; keep other values as ctx attributes")
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """Declare that these outputs have no gradient."""
        self._constants = outputs

    def set_materialize_grads(self, value: bool) -> None:
        """With False, ``backward`` gets None instead of zeros for an output that was not used."""
        self._materialize_grads = value


class _Slot:
    """What the gradient of an input or output must look like. It does not hold the values."""

    def __init__(self, tensor: Tensor) -> None:
        self.backend: Backend = tensor._backend
        self.shape: Shape = tensor.shape
        self.dtype: DType = tensor.dtype

    def incoming(self, grad: Array | None) -> Tensor:
        """A gradient for the user's code: a copy, which it may change, or else zeros."""
        values = 0 if grad is None else grad
        return wrap(raw.full(self.backend, self.shape, values, self.dtype), self.backend)

    def outgoing(self, name: str, grad: Tensor) -> Array:
        """A gradient from the user's code, checked and fitted to its input."""
        if backend_of(name, grad) is not self.backend:
            raise RuntimeError(f"{name}: a gradient is on {grad.backend}, not {self.backend.name}")
        check_broadcasts_to(f"{name} (an input against its gradient)", self.shape, grad.shape)
        return raw.sum_to(self.backend, raw.cast(self.backend, grad._array, self.dtype), self.shape)


class Function:
    """Subclass this with static methods ``forward`` and ``backward``, and call ``apply``.

    ``forward(ctx, *inputs)`` gives a tensor or a tuple. ``backward(ctx, *grads)`` takes a gradient
    for each output and gives one, or None, for each input. With a ``setup_context(ctx, inputs,
    output)``, ``forward`` takes no ``ctx``.
    """

    setup_context: ClassVar[Callable[..., None] | None] = None

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Work out the outputs. Nothing is recorded meanwhile."""
        raise NotImplementedError("a Function needs a static method forward(ctx, ...)")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """Work out the inputs' gradients."""
        raise NotImplementedError("a Function needs a static method backward(ctx, ...)")

    @classmethod
    def apply(cls, *args: Any) -> Any:
        """Run ``forward``, and record ``backward`` as its gradient."""
        ctx = FunctionCtx(tuple(needs_grad(arg) for arg in args))
        with no_grad():
            if cls.setup_context is None:
                result = cls.forward(ctx, *args)
            else:
                result = cls.forward(*args)
                cls.setup_context(ctx, args, result)
        if not any(ctx.needs_input_grad):
            return result

        results = result if isinstance(result, tuple) else (result,)
        outputs = [_fresh_output(value, args) if is_tensor(value) else value for value in results]
        differentiable = [
            output if _has_gradient(value, ctx) else None
            for value, output in zip(results, outputs, strict=True)
        ]
        backward = _wrap_backward(cls, ctx, args, outputs)
        record_many(cls.__name__, differentiable, args, backward, ctx.saved_tensors or None)
        return tuple(outputs) if isinstance(result, tuple) else outputs[0]


def _has_gradient(value: object, ctx: FunctionCtx) -> bool:
    if not is_tensor(value) or not value.is_floating_point():
        return False
    return all(value is not constant for constant in ctx._constants)


def _fresh_output(value: Tensor, args: tuple[Any, ...]) -> Tensor:
    """A new tensor to carry the history: ``ctx`` may hold ``value``, which would be a cycle."""
    if any(is_tensor(arg) and arg._version is value._version for arg in args):
        return value.detach().clone()  # or a write to the output would slip past an input's history
    return value.detach()


def _wrap_backward(
    function: type[Function], ctx: FunctionCtx, args: tuple[Any, ...], outputs: list[Any]
) -> Callable[..., Grads]:
    name = f"{function.__name__}.backward"
    input_slots = [_Slot(arg) if needs_grad(arg) else None for arg in args]
    output_slots = [_Slot(output) if is_tensor(output) else None for output in outputs]

    def backward(*grads: Array | None) -> Grads:
        incoming = [
            slot.incoming(grad) if slot and (grad is not None or ctx._materialize_grads) else None
            for slot, grad in zip(output_slots, grads, strict=True)
        ]
        with no_grad():
            answer = function.backward(ctx, *incoming)
        answers = answer if isinstance(answer, tuple) else (answer,)
        count = len(input_slots)
        if len(answers) < count or any(extra is not None for extra in answers[count:]):
            raise RuntimeError(
                f"{name} returned {len(answers)} gradient(s), but forward took {count} input(s); "
                "return None for those that have no gradient"
            )
        return [
            None if slot is None or grad is None else slot.outgoing(name, grad)
            for slot, grad in zip(input_slots, answers, strict=False)
        ]

    return backward
