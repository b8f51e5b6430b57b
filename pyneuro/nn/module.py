"""The base class of every layer and model: a tree of named parameters, buffers and children."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from pyneuro.autograd import Tensor
from pyneuro.autograd.devices import gpu_called
from pyneuro.autograd.dtypes import DType, float32, float64
from pyneuro.autograd.hooks import RemovableHandle
from pyneuro.autograd.interop import get_type_name
from pyneuro.missing import explain_missing_methods
from pyneuro.missing.methods import MODULE_METHODS
from pyneuro.nn.loading import (
    EXTRA_STATE_KEY,
    IncompatibleKeys,
    get_persistent_tensors,
    is_overridden,
    load_own_state,
    load_tree,
)
from pyneuro.nn.members import TABLE_NAMES, MemberTable
from pyneuro.nn.moving import convert_own_tensors, move
from pyneuro.nn.parameter import Parameter

type Hook = Callable[..., Any]


class Module:
    """Subclass it, assign layers and parameters in ``__init__``, and write ``forward``.

    Members are ordinary attributes, so reading ``self.weight`` costs nothing extra. Assigning one
    also lists it in one of three tables, which is how ``parameters()`` and the rest find it.
    """

    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _modules: dict[str, Module | None]
    _version = 1  # of the state's format; ``_load_from_state_dict`` gets the saved one

    def __init__(self) -> None:
        for table_name in TABLE_NAMES:
            object.__setattr__(self, table_name, MemberTable(self, {}))
        self._non_persistent_buffers_set: set[str] = set()
        self._forward_pre_hooks: dict[object, Hook] = {}
        self._forward_hooks: dict[object, Hook] = {}
        self.training = True

    # Calling

    def _missing_forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no forward method to call")

    forward: Callable[..., Any] = _missing_forward  # typed so that subclasses choose the arguments

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._forward_pre_hooks or self._forward_hooks:
            return self._forward_with_hooks(args, kwargs)
        return self.forward(*args, **kwargs)

    def _forward_with_hooks(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        # The tables are copied because a hook may remove itself.
        for hook in list(self._forward_pre_hooks.values()):
            if (new_args := hook(self, args)) is not None:
                args = new_args if isinstance(new_args, tuple) else (new_args,)
        output = self.forward(*args, **kwargs)
        for hook in list(self._forward_hooks.values()):
            if (new_output := hook(self, args, output)) is not None:
                output = new_output
        return output

    def register_forward_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call ``hook(module, args)`` before ``forward``; a result replaces the arguments."""
        return RemovableHandle(self._forward_pre_hooks, hook)

    def register_forward_hook(self, hook: Hook) -> RemovableHandle:
        """Call ``hook(module, args, output)`` after ``forward``; a result replaces the output."""
        return RemovableHandle(self._forward_hooks, hook)

    # Members

    def __setattr__(self, name: str, value: Any) -> None:
        if name in TABLE_NAMES:
            self._replace_table(name, value)
        elif not hasattr(self, "_modules"):
            if isinstance(value, Parameter | Module):
                raise AttributeError(
                    f"{type(self).__name__}: call super().__init__() before assigning {name!r}"
                )
            object.__setattr__(self, name, value)
        elif isinstance(value, Parameter) or name in self._parameters:
            self._store(self._parameters, Parameter, name, value)
        elif isinstance(value, Module) or name in self._modules:
            self._store(self._modules, Module, name, value)
        elif name in self._buffers:
            self._store(self._buffers, Tensor, name, value)
        else:
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        for table in (self._parameters, self._buffers, self._modules):
            table.pop(name, None)
        self._non_persistent_buffers_set.discard(name)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Give a copied or unpickled module tables of its own."""
        vars(self).update(state)
        for table_name in TABLE_NAMES:
            self._replace_table(table_name, getattr(self, table_name, {}))

    def _replace_table(self, table_name: str, members: Mapping[str, Any]) -> None:
        old_names, table = list(getattr(self, table_name, ())), MemberTable(self, members)
        object.__setattr__(self, table_name, table)
        table.sync_attributes([*old_names, *table])

    def _store(self, table: dict[str, Any], kind: type, name: str, value: Any) -> None:
        """Make ``value`` an attribute, and list it in ``table`` alone."""
        if value is not None and not isinstance(value, kind):
            raise TypeError(
                f"{type(self).__name__}.{name} must be a {kind.__name__} or None, "
                f"but got {get_type_name(value)}"
            )
        for other in (self._parameters, self._buffers, self._modules):
            if other is not table:
                other.pop(name, None)
        table[name] = value
        object.__setattr__(self, name, value)

    def _register(self, table: dict[str, Any], kind: type, name: str, value: Any) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a member's name must be a string, but got {name!r}")
        if not name or "." in name:
            raise KeyError(f"a member's name must not be empty or hold a dot, but got {name!r}")
        if name not in table and hasattr(self, name):
            raise KeyError(f"{type(self).__name__} already has an attribute {name!r}")
        self._store(table, kind, name, value)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter, or with None keep the name for one."""
        self._register(self._parameters, Parameter, name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that moves with the module but is not trained, saved if ``persistent``."""
        self._register(self._buffers, Tensor, name, tensor)
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child under a name that is only known at run time."""
        self._register(self._modules, Module, name, module)

    register_module = add_module

    # Walking the tree. A member that appears twice, such as a tied weight, is visited once.

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules directly inside this one, with their names."""
        seen = set()
        for name, child in self._modules.items():
            if child is not None and id(child) not in seen:
                seen.add(id(child))
                yield name, child

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all those inside it, parents first, with their dotted paths."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(memo, _dotted(prefix, name), remove_duplicate)

    def _named_tensors(
        self, table: str, prefix: str, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        owners = self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        for path, owner in owners:
            for name, tensor in getattr(owner, table).items():
                if tensor is not None and not (remove_duplicate and id(tensor) in seen):
                    seen.add(id(tensor))
                    yield _dotted(path, name), tensor

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Every parameter, with its dotted path."""
        return self._named_tensors("_parameters", prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Every buffer, with its dotted path."""
        return self._named_tensors("_buffers", prefix, recurse, remove_duplicate)

    def children(self) -> Iterator[Module]:
        """The modules directly inside this one."""
        return (child for _, child in self.named_children())

    def modules(self) -> Iterator[Module]:
        """This module and all those inside it."""
        return (module for _, module in self.named_modules())

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Every parameter: what an optimiser is given."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Every buffer."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def get_submodule(self, target: str) -> Module:
        """The module at a dotted path."""
        return self._find("module", self.named_modules(remove_duplicate=False), target)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a dotted path."""
        return self._find("parameter", self.named_parameters(remove_duplicate=False), target)

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a dotted path."""
        return self._find("buffer", self.named_buffers(remove_duplicate=False), target)

    def _find[Member](
        self, kind: str, members: Iterator[tuple[str, Member]], target: str
    ) -> Member:
        for path, member in members:
            if path == target:
                return member
        raise AttributeError(f"{type(self).__name__} has no {kind} {target!r}; see named_{kind}s()")

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call ``fn`` on every module, children before their parent."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    # Training

    def train(self, mode: bool = True) -> Self:
        """Switch dropout and its like on, or with False off, here and in every child."""
        if not isinstance(mode, bool):
            raise ValueError(f"train: mode must be True or False, but got {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """``train(False)``."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze or thaw every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the gradients, to which the next ``backward`` would otherwise add."""
        for parameter in self.parameters():
            if set_to_none:
                parameter.grad = None
            elif parameter.grad is not None:
                parameter.grad.zero_()

    # Saving

    def state_dict(
        self, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """Parameters, persistent buffers and extra state, by dotted path.

        The tensors share the module's memory. Each child's ``state_dict`` adds to ``destination``.
        """
        if destination is None:
            destination = OrderedDict()
            vars(destination)["_metadata"] = {}
        if (metadata := getattr(destination, "_metadata", None)) is not None:
            metadata[prefix[:-1]] = {"version": self._version}
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                path = f"{prefix}{name}."
                child.state_dict(destination=destination, prefix=path, keep_vars=keep_vars)
        return destination

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        """Add this module's own entries, without its children's. A subclass may override it."""
        for name, tensor in get_persistent_tensors(self).items():
            destination[prefix + name] = tensor if keep_vars else tensor.detach()
        if is_overridden(self, "get_extra_state"):
            destination[prefix + EXTRA_STATE_KEY] = self.get_extra_state()

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Copy in tensors of any backend, NumPy arrays or PyTorch's tensors.

        With ``strict`` the keys must be exactly this module's. If it fails, every tensor and
        extra state keeps its value.
        """
        return load_tree(self, state_dict, strict)

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Load this module's own entries, without its children's. A subclass may override it."""
        keys = load_own_state(self, state_dict, prefix, local_metadata, error_msgs)
        if strict:
            missing_keys += keys.missing_keys
            unexpected_keys += keys.unexpected_keys

    def get_extra_state(self) -> Any:
        """Override this and ``set_extra_state`` to put any other value in the ``state_dict``."""
        raise RuntimeError(f"{type(self).__name__} does not override get_extra_state")

    def set_extra_state(self, state: Any) -> None:
        """Receives, from ``load_state_dict``, the value that ``get_extra_state`` returned."""
        raise RuntimeError(f"{type(self).__name__} does not override set_extra_state")

    # Moving

    def to(
        self,
        *targets: Any,
        device: Any = None,
        dtype: DType | None = None,
        backend: Any = None,
        non_blocking: bool = False,
    ) -> Self:
        """Move to a backend, cast the float tensors, or both, as ``Tensor.to`` reads its arguments.

        Parameters stay the same objects, so tied weights and existing optimisers keep working.
        """
        move(self, [*targets, device, dtype, backend])
        return self

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Convert every tensor with ``fn``. A subclass may override it to convert others too."""
        if recurse:
            for child in self.children():
                child._apply(fn)
        convert_own_tensors(self, fn)
        return self

    def cpu(self) -> Self:
        """``to("cpu")``."""
        return self.to("cpu")

    def cuda(self, device: str | int | None = None) -> Self:
        """``to("cuda")``. The GPU's number is 0."""
        return self.to(gpu_called(device))

    def float(self) -> Self:
        """``to(float32)``."""
        return self.to(float32)

    def double(self) -> Self:
        """``to(float64)``."""
        return self.to(float64)

    # Printing

    def extra_repr(self) -> str:
        """The settings that ``repr`` shows in brackets."""
        return ""

    def __repr__(self) -> str:
        lines = self.extra_repr().splitlines()
        if len(lines) <= 1 and not self._modules:
            return f"{type(self).__name__}({''.join(lines)})"
        for name, child in self._modules.items():
            lines += f"({name}): {child!r}".splitlines()
        return "\n  ".join([f"{type(self).__name__}(", *lines]) + "\n)"


explain_missing_methods(Module, "pyneuro.nn.Module", MODULE_METHODS)


def _dotted(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
