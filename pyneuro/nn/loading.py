"""``load_state_dict``: copying a state into a tree of modules, atomically."""

import copy
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from pyneuro.autograd import Tensor, no_grad
from pyneuro.autograd.factories import tensor
from pyneuro.autograd.interop import is_torch_tensor, torch_to_numpy
from pyneuro.autograd.memory import has_internal_overlap
from pyneuro.backends import Array
from pyneuro.backends.views import is_writable
lazy from pyneuro.nn.module import Module

EXTRA_STATE_KEY = "_extra_state"
_DRY_RUN = "dry_run"  # a key of local_metadata: validate the entries, and copy nothing


class IncompatibleKeys(NamedTuple):
    """The keys that only the module has, and those that only the ``state_dict`` has."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return (
            f"IncompatibleKeys(missing_keys={self.missing_keys}, "
            f"unexpected_keys={self.unexpected_keys})"
        )


def is_overridden(module: Module, method_name: str) -> bool:
    """Whether the class of ``module`` replaces this method of ``Module``."""
    return getattr(type(module), method_name) is not getattr(Module, method_name)


def load_tree(root: Module, state_dict: Mapping[str, Any], strict: bool) -> IncompatibleKeys:
    """Load ``root`` and its descendants. On an error, their tensors keep their values."""
    if not isinstance(state_dict, Mapping):
        raise TypeError(
            f"load_state_dict: expected a dictionary of tensors, got {type(state_dict).__name__}"
        )
    overridable = "_load_from_state_dict", "set_extra_state"
    if any(is_overridden(module, name) for module in root.modules() for name in overridable):
        with _roll_back_on_error(root):  # an override has side effects, so it runs only once
            return _visit_modules(root, state_dict, strict, {})
    _visit_modules(root, state_dict, strict, {_DRY_RUN: True})
    return _visit_modules(root, state_dict, strict, {})


def _visit_modules(
    root: Module, state_dict: Mapping[str, Any], strict: bool, options: dict[str, Any]
) -> IncompatibleKeys:
    """Call each module's ``_load_from_state_dict``, parents first, and raise what they report."""
    metadata = getattr(state_dict, "_metadata", None) or {}
    missing: list[str] = []
    unexpected: list[str] = []
    errors: list[str] = []

    def visit(module: Module, entries: dict[str, Any], prefix: str) -> None:
        local_metadata = {**metadata.get(prefix[:-1], {}), **options}
        module._load_from_state_dict(
            entries, prefix, local_metadata, True, missing, unexpected, errors
        )
        for name, child in module._modules.items():
            if child is not None:
                path = f"{prefix}{name}."
                visit(child, {k: v for k, v in entries.items() if str(k).startswith(path)}, path)

    visit(root, OrderedDict(state_dict), "")  # a copy, since an override may rename keys
    if strict and unexpected:
        errors.insert(0, f"unexpected keys: {unexpected} (strict=False skips them)")
    if strict and missing:
        errors.insert(0, f"missing keys: {missing} (strict=False leaves them as they are)")
    if errors:
        owner = type(root).__name__
        heading = f"load_state_dict: the state does not fit this {owner}, so nothing was loaded"
        raise RuntimeError("\n  ".join([heading, *errors]))
    return IncompatibleKeys(missing, unexpected)


@contextmanager
def _roll_back_on_error(root: Module) -> Iterator[None]:
    """Restore the parameters, buffers and extra state under ``root`` if the block raises."""
    tensors = [x for x in (*root.parameters(), *root.buffers()) if _is_assignable(x)]
    backups = [(x.detach(), x.detach().clone()) for x in tensors]
    extra_states = [
        (module, copy.deepcopy(module.get_extra_state()))
        for module in root.modules()
        if is_overridden(module, "get_extra_state") and is_overridden(module, "set_extra_state")
    ]
    try:
        yield
    except Exception:
        for target, backup in backups:
            target.copy_(backup)
        for module, extra_state in extra_states:
            module.set_extra_state(extra_state)
        raise


def load_own_state(
    module: Module,
    state_dict: Mapping[str, Any],
    prefix: str,
    local_metadata: Mapping[str, Any],
    errors: list[str],
) -> IncompatibleKeys:
    """Load the tensors and extra state of ``module`` itself, and append problems to ``errors``."""
    targets = {prefix + name: target for name, target in get_persistent_tensors(module).items()}
    for key, target in targets.items():
        if key in state_dict:
            try:
                source = _validate_source(target, state_dict[key])
            except (TypeError, ValueError) as error:
                errors.append(f"{key}: {error}")
                continue
            if not local_metadata.get(_DRY_RUN):
                if not isinstance(source, Tensor):
                    source = tensor(source, dtype=target.dtype, device=target.device)
                with no_grad():
                    target.copy_(source)

    own_keys = list(targets)
    if is_overridden(module, "set_extra_state"):
        own_keys.append(key := prefix + EXTRA_STATE_KEY)
        if key in state_dict:
            module.set_extra_state(state_dict[key])

    def is_unexpected(key: str) -> bool:
        child_name, dot, _ = key.removeprefix(prefix).partition(".")
        is_for_child = dot and module._modules.get(child_name) is not None
        return key.startswith(prefix) and not is_for_child and key not in own_keys

    return IncompatibleKeys(
        [key for key in own_keys if key not in state_dict],
        [key for key in state_dict if is_unexpected(str(key))],
    )


def get_persistent_tensors(module: Module) -> dict[str, Tensor]:
    """The parameters and persistent buffers of ``module`` itself, by name."""
    excluded = module._non_persistent_buffers_set
    buffers = {name: x for name, x in module._buffers.items() if name not in excluded}
    return {name: x for name, x in (module._parameters | buffers).items() if x is not None}


def _is_assignable(target: Tensor) -> bool:
    array = target._array
    return is_writable(array) and not has_internal_overlap(array.shape, array.strides)


def _validate_source(target: Tensor, value: Any) -> Tensor | Array:
    """Return ``value`` as a tensor or a NumPy array, or raise if it does not fit ``target``."""
    if not isinstance(value, Tensor):
        if not hasattr(value, "__array__"):
            raise TypeError(f"expected a tensor or an array, got {type(value).__name__}")
        value = torch_to_numpy(value) if is_torch_tensor(value) else np.asarray(value)
        if value.dtype.kind not in "biuf":
            raise TypeError(f"expected real numbers, got {value.dtype}")
    if value.shape != target.shape:
        raise ValueError(
            f"size mismatch: the state has shape {value.shape}, the module {target.shape}"
        )
    if not _is_assignable(target):
        raise ValueError("the module's tensor is expanded or read-only; give it a clone()")
    source: Tensor | Array = value
    return source
