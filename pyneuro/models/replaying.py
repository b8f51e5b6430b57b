"""Captures a model's decoding step, once the step has proved to be a repeated one."""

import copy
from collections.abc import Callable
from weakref import WeakKeyDictionary

from pyneuro.autograd import Tensor, is_grad_enabled
from pyneuro.autograd.capture import capture
from pyneuro.nn import Module
from pyneuro.nn.members import TABLE_NAMES
lazy from pyneuro.models.gpt import GPT

WARMUP_CALL_COUNT = 4  # with the same shapes, before a recording is likely to repay its cost

_captured_steps: WeakKeyDictionary[Module, tuple[Module, Callable[..., Tensor]]]
_captured_steps = WeakKeyDictionary()


class Replaying:
    """Calls the ``_step`` of ``model`` on tensors: plainly at first, and then through ``capture``.

    A model with a hook or a layer of the user's is always called plainly, since that code may
    want to look at every step.
    """

    def __init__(self, model: GPT) -> None:
        self._model = model
        self._call: Callable[..., Tensor] = model._step
        self._shapes: list[tuple[int, ...]] = []
        self._repeats = 0

    def __call__(self, *tensors: Tensor) -> Tensor:
        shapes = [tensor.shape for tensor in tensors]
        if shapes != self._shapes or is_grad_enabled():
            self._shapes, self._repeats, self._call = shapes, 0, self._model._step
        self._repeats += 1
        if self._repeats == WARMUP_CALL_COUNT and all(map(_is_built_in, self._model.modules())):
            self._call = _get_captured_step(self._model)
        return self._call(*tensors)


def _get_captured_step(model: GPT) -> Callable[..., Tensor]:
    """The model's captured step, whose recordings later calls of ``generate`` use again.

    It is the step of a shallow copy: recordings that referred to ``model`` would keep it alive.
    """
    cached = _captured_steps.get(model)
    if cached is None or _get_attribute_ids(cached[0]) != _get_attribute_ids(model):
        shallow_copy = copy.copy(model)
        cached = _captured_steps[model] = shallow_copy, capture(shallow_copy._step)
    return cached[1]


def _get_attribute_ids(model: Module) -> dict[str, int]:
    return {name: id(value) for name, value in vars(model).items() if name not in TABLE_NAMES}


def _is_built_in(module: Module) -> bool:
    changed = module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module)
    return not changed and type(module).forward.__module__.startswith("pyneuro.")
