"""Modules that only hold other modules, or parameters, so that ``parameters()`` finds them."""

import operator
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Self, Unpack, cast, overload

from pyneuro.autograd import Tensor
from pyneuro.nn.layer import Layer, Placement
from pyneuro.nn.module import Module
from pyneuro.nn.parameter import Parameter


class _MemberList[Member](Layer):
    """A list whose entries are members named "0", "1", …"""

    def __init__(self, members: Iterable[Any] | None, **placement: Unpack[Placement]) -> None:
        super().__init__(**placement)
        if members is not None:
            self.extend(members)
        if placement:
            self.to(**placement)

    def _table(self) -> dict[str, Any]:
        return self._modules

    def _put(self, name: str, member: Any) -> None:
        self.add_module(name, self._checked(member))

    def _checked(self, member: Any) -> Any:
        if not isinstance(member, Module):
            raise TypeError(
                f"{type(self).__name__} holds modules, such as nn.ReLU(), but got {member!r}"
            )
        return member

    def _name(self, index: int) -> str:
        index = operator.index(index)
        if not -len(self) <= index < len(self):
            raise IndexError(f"index {index} is out of range for {len(self)} entries")
        return list(self._table())[index]

    def _renumber(self, members: list[Any]) -> None:
        for name in list(self._table()):
            delattr(self, name)
        self.extend(members)

    def _slice(self, index: slice) -> Self:
        return type(self)(list(self)[index])

    def __len__(self) -> int:
        return len(self._table())

    def __iter__(self) -> Iterator[Member]:
        return iter(self._table().values())

    @overload
    def __getitem__(self, index: int) -> Member: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Member | Self:
        if isinstance(index, slice):
            return self._slice(index)
        return cast(Member, self._table()[self._name(index)])

    def __setitem__(self, index: int, member: Member) -> None:
        self._put(self._name(index), member)

    def __delitem__(self, index: int | slice) -> None:
        members = list(self)
        del members[index]
        self._renumber(members)

    def __iadd__(self, members: Iterable[Member]) -> Self:
        return self.extend(members)

    def append(self, member: Member) -> Self:
        """Add an entry at the end."""
        number = len(self)
        while str(number) in self._table():  # a slice of a Sequential keeps its original numbers
            number += 1
        self._put(str(number), member)
        return self

    def extend(self, members: Iterable[Member]) -> Self:
        """Add several entries at the end."""
        for member in list(members):
            self.append(member)
        return self

    def insert(self, index: int, member: Member) -> Self:
        """Add an entry before position ``index``."""
        members = list(self)
        members.insert(index, self._checked(member))
        self._renumber(members)
        return self

    def pop(self, index: int = -1) -> Member:
        """Remove an entry and return it."""
        member = self[index]
        del self[index]
        return member


class Sequential(_MemberList[Module]):
    """Composition: y = f_n(… f_2(f_1(x))). One dictionary in place of the layers names them."""

    def __init__(
        self, *layers: Module | Mapping[str, Module], **placement: Unpack[Placement]
    ) -> None:
        if len(layers) == 1 and isinstance(layers[0], Mapping):
            super().__init__(None, **placement)
            for name, layer in layers[0].items():
                self._put(name, layer.to(**placement) if placement else layer)
        else:
            super().__init__(layers, **placement)

    def _slice(self, index: slice) -> Self:
        return type(self)(OrderedDict(list(self._table().items())[index]))

    def forward(self, input: Any) -> Any:
        for layer in self._modules.values():
            input = layer(input)  # type: ignore[misc]  # _put lets no None in
        return input


class ModuleList(_MemberList[Module]):
    """A list of modules, for a ``forward`` of your own to loop over."""

    def __init__(
        self, modules: Iterable[Module] | None = None, **placement: Unpack[Placement]
    ) -> None:
        super().__init__(modules, **placement)


class ParameterList(_MemberList[Parameter]):
    """A list of parameters. A plain tensor put into it becomes one."""

    _tensor_settings = 1

    def __init__(
        self, values: Iterable[Tensor] | None = None, **placement: Unpack[Placement]
    ) -> None:
        super().__init__(values, **placement)

    def _table(self) -> dict[str, Any]:
        return self._parameters

    def _put(self, name: str, member: Any) -> None:
        self.register_parameter(name, self._checked(member))

    def _checked(self, member: Any) -> Any:
        return member if isinstance(member, Parameter) else Parameter(member)

    def extra_repr(self) -> str:
        return "\n".join(f"({i}): {p.dtype} of shape {p.shape}" for i, p in enumerate(self))


class ModuleDict(Layer):
    """A dictionary of modules, in the order given. Each is an attribute too."""

    def __init__(
        self,
        modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(**placement)
        if modules is not None:
            self.update(modules)
        if placement:
            self.to(**placement)

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __contains__(self, key: str) -> bool:
        return key in self._modules

    def __getitem__(self, key: str) -> Module:
        return cast(Module, self._modules[key])

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def keys(self) -> KeysView[str]:
        """The names."""
        return self._modules.keys()

    def values(self) -> ValuesView[Module]:
        """The modules."""
        return cast(ValuesView[Module], self._modules.values())

    def items(self) -> ItemsView[str, Module]:
        """The pairs of name and module."""
        return cast(ItemsView[str, Module], self._modules.items())

    def update(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]]) -> None:
        """Add or replace several entries."""
        for key, module in dict(modules).items():
            self[key] = module

    def pop(self, key: str) -> Module:
        """Remove an entry and return it."""
        module = self[key]
        delattr(self, key)
        return module

    def clear(self) -> None:
        """Remove every entry."""
        for key in list(self):
            self.pop(key)
