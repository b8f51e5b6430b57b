"""Moving a module's tensors to another backend or dtype."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyneuro.autograd import Tensor, no_grad
from pyneuro.autograd.factories import empty
from pyneuro.autograd.memory import find_overlapping
from pyneuro.autograd.storage import StorageCopier
lazy from pyneuro.nn.module import Module


def move(module: Module, targets: list[Any]) -> None:
    """Rebind every parameter, gradient and buffer. ``targets`` are the arguments of ``to``."""
    device, dtype = _device_and_dtype(targets)

    parameters = list(module.parameters())
    tensors = [*parameters, *module.buffers()]
    aliased = {id(tensors[index]._array) for index in find_overlapping(tensors)}
    converted: dict[int, tuple[Tensor, Tensor]] = {}  # the source keeps its array's id in use

    def convert_values(tensor: Tensor) -> Tensor:
        return tensor.to(device=device, dtype=dtype if tensor.is_floating_point() else None)

    copier = StorageCopier(convert_values)

    def convert(tensor: Tensor) -> Tensor:
        """Tensors that share memory, such as a weight and its transpose, still share it."""
        key = id(tensor._array)
        if key not in converted:
            source = tensor.detach()
            result = copier.copy_view(source) if key in aliased else convert_values(source)
            converted[key] = source, source if result._version is source._version else result
        return converted[key][1]

    # Everything is converted before anything is rebound, so that running out of memory leaves the
    # module unchanged.
    for tensor in (*tensors, *(p.grad for p in parameters)):
        if tensor is not None:
            convert(tensor)
    module._apply(convert)


def convert_own_tensors(module: Module, convert: Callable[[Tensor], Tensor]) -> None:
    """Rebind the parameters, gradients and buffers of ``module`` itself to ``convert(tensor)``."""
    with no_grad():
        for name, buffer in module._buffers.items():
            if buffer is not None and (data := convert(buffer))._array is not buffer._array:
                module._buffers[name] = data
        for parameter in module._parameters.values():
            if parameter is not None:
                data, grad = convert(parameter), parameter.grad
                if data._array is not parameter._array:
                    parameter.grad = None
                    parameter.data = data
                    parameter.grad = None if grad is None else convert(grad)


def _device_and_dtype(targets: list[Any]) -> tuple[Any, np.dtype[Any] | None]:
    devices, dtypes = [], []
    for target in targets:
        if isinstance(target, Tensor):
            devices.append(target.device)
            dtypes.append(target.dtype)
        elif isinstance(target, np.dtype | type):
            dtypes.append(np.dtype(target))
        elif target is not None:
            devices.append(target)
    if len(devices) > 1 or len(dtypes) > 1:
        raise TypeError(f"to: give one backend and one dtype at most, but got {devices + dtypes}")
    device = devices[0] if devices else None
    dtype = dtypes[0] if dtypes else None
    check_placement("to", device=device, dtype=dtype)
    return device, dtype


def check_placement(caller: str, **placement: Any) -> None:
    """Refuse a backend or dtype that parameters could not have."""
    probe = empty(0, **placement)
    if not probe.is_floating_point():
        raise TypeError(f"{caller}: a module's dtype is float32 or float64, but got {probe.dtype}")
