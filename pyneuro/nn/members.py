"""The dictionaries ``_parameters``, ``_buffers`` and ``_modules`` of a module."""

import weakref
from collections.abc import Iterable, Mapping
from typing import Any, Self

TABLE_NAMES = ("_parameters", "_buffers", "_modules")
"""In order of precedence, for a name that is in more than one table."""


class MemberTable(dict[str, Any]):
    """A write-through dictionary: a change to a key also changes that attribute of the module.

    PyTorch looks members up in ``__getattr__``, which is slow. Here they are instance attributes,
    and this class keeps ``module._modules["fc"] = layer`` equivalent to ``module.fc = layer``.
    """

    __slots__ = ("_module",)

    def __init__(self, module: object, members: Mapping[str, Any]) -> None:
        super().__init__(members)
        self._module = weakref.ref(module)  # a reference cycle would delay freeing the weights

    def sync_attributes(self, names: Iterable[str]) -> None:
        """Set each attribute in ``names`` from the module's tables, or else delete it."""
        if (module := self._module()) is None:
            return
        for name in names:
            for table_name in TABLE_NAMES:
                if name in (table := getattr(module, table_name, {})):
                    object.__setattr__(module, name, table[name])
                    break
            else:
                vars(module).pop(name, None)

    def __setitem__(self, name: str, member: Any) -> None:
        super().__setitem__(name, member)
        self.sync_attributes([name])

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name)
        self.sync_attributes([name])

    # The other mutating methods of dict do not call the two above.

    def update(self, *args: Any, **kwargs: Any) -> None:
        for name, member in dict(*args, **kwargs).items():
            self[name] = member

    def __ior__(self, members: Any) -> Self:  # type: ignore[override, misc]
        self.update(members)
        return self

    def setdefault(self, name: str, default: Any = None) -> Any:
        if name not in self:
            self[name] = default
        return self[name]

    def pop(self, name: str, *default: Any) -> Any:
        is_present = name in self
        member = super().pop(name, *default)
        if is_present:
            self.sync_attributes([name])
        return member

    def popitem(self) -> tuple[str, Any]:
        name, member = super().popitem()
        self.sync_attributes([name])
        return name, member

    def clear(self) -> None:
        names = list(self)
        super().clear()
        self.sync_attributes(names)

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy and pickle as a plain dictionary, which ``Module.__setstate__`` wraps again."""
        return dict, (), None, None, iter(self.items())
