"""Guards the objects that existed before the step, as the step gets references to them.

Invariant: traced code holds only objects that it created, and objects that went through
``add_object``. That method guards whatever C code can read from an object, such as a list's items,
and rejects every type that it does not know. Attributes are guarded when they are read.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from types import (
    BuiltinFunctionType,
    CellType,
    ClassMethodDescriptorType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    LazyImportType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
    UnionType,
    WrapperDescriptorType,
)
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pyneuro.autograd.capture import allowlist
from pyneuro.autograd.capture.allowlist import BUILTIN_TYPES, Source, classify_code
from pyneuro.autograd.capture.guards import (
    MISSING,
    AttributeGuard,
    EntryGuard,
    Guard,
    ItemsGuard,
    LengthGuard,
    ResultGuard,
)
from pyneuro.autograd.tensor import Tensor
from pyneuro.backends import Backend, observing

MAX_ITEM_COUNT = 10_000
"""The largest collection or NumPy array that is compared before each replay."""
MAX_OBJECT_COUNT = 100_000

UNKNOWN: Any = object()
"""A value that is not known without running code, such as the result of a call."""

MOVE_OUTSIDE = "do this outside the captured function, and pass the result in as a tensor"


class _Record(NamedTuple):
    field: object


_CONSTANT_TYPES = (np.dtype, np.ufunc, Backend, TypeVar, type(vars(_Record)["field"]))
_UNBOUND_C_METHODS = (MethodDescriptorType, WrapperDescriptorType, ClassMethodDescriptorType)
_C_ATTRIBUTES = (MemberDescriptorType, GetSetDescriptorType)


class NotReplayable(Exception):
    """The step did something that a replay would not repeat. The message includes the fix."""


class GuardBuilder:
    """Collects the guards of one recording. Any method may raise ``NotReplayable``."""

    def __init__(self) -> None:
        self.location = ""
        """The file and line of the user's code that is running."""
        self.guards: dict[tuple[type, object, object], Guard] = {}
        self.objects: dict[int, Any] = {}
        self.input_ids: set[int] = set()
        self.tensors: list[Tensor] = []
        self.arrays: list[np.ndarray] = []
        self._receivers: dict[int, object] = {}  # what an expression of unknown value may be
        self._untracked_ids: set[int] = set()
        self._class_lookups: set[tuple[int, str]] = set()
        self._checked_counts: dict[tuple[str, bool], int] = {}  # of _receivers, by attribute
        self._functions: dict[int, list[FunctionType]] = {}  # by code; guarded when it runs
        self._special_methods: dict[int, list[tuple[type, str]]] = {}  # likewise
        self._cells: dict[str, list[CellType]] = {}

    def add_guard(
        self, kind: type[Guard], owner: Any, key: Any, label: str, identity: object = None
    ) -> Any:
        """Add a guard unless it exists, and return its expected value.

        ``identity`` replaces ``id(owner)`` where ``owner`` is a new view or bound method each time.
        """
        index = kind, identity or id(owner), key
        if index not in self.guards:
            self.guards[index] = kind(owner, key, label, self.location)
        return self.guards[index].expected

    # Objects

    def add_object(self, root: object, label: str, is_tracked: bool = False) -> None:
        """Guard ``root`` and its items. ``is_tracked``: the tracer has it on its stack."""
        if type(root) in allowlist.IMMUTABLE_TYPES or id(root) in self._untracked_ids:
            return
        pending = [root]
        while pending:
            obj = pending.pop()
            if type(obj) in allowlist.IMMUTABLE_TYPES:
                continue
            if id(obj) not in self.objects:
                self.objects[id(obj)] = obj
                if len(self.objects) > MAX_OBJECT_COUNT:
                    raise _make_size_error(label, f"over {MAX_OBJECT_COUNT:,} objects")
                pending.extend(self._guard_object(obj, label))
            if not (is_tracked and obj is root):
                self.mark_untracked(obj)

    def mark_untracked(self, obj: object) -> None:
        """From now on, any expression of unknown value may be ``obj``."""
        if id(obj) in self.objects and id(obj) not in self._untracked_ids:
            self._untracked_ids.add(id(obj))
            if type(obj) in (ModuleType, SimpleNamespace):  # other receivers were added at once
                self._receivers[id(obj)] = obj
            if isinstance(obj, SimpleNamespace):  # its == and repr read the attributes in C
                self.guard_all_attributes(obj)

    def _guard_object(self, obj: Any, label: str) -> Iterable[object]:
        """Add the guards for one object, and return the objects that C code can get from it."""
        cls = type(obj)
        if id(obj) in allowlist.PURE_CALLABLE_IDS or issubclass(cls, _CONSTANT_TYPES):
            return ()
        if cls is FunctionType:
            return self._add_function(obj, label)
        if cls is MethodType:
            return obj.__func__, obj.__self__
        if cls in (BuiltinFunctionType, MethodWrapperType, *_UNBOUND_C_METHODS):
            return _check_c_function(obj, label)
        if cls is partial:
            return obj.func, obj.args, obj.keywords
        if cls is property:
            return obj.fget, obj.fset, obj.fdel
        if cls in (staticmethod, classmethod):
            return (obj.__func__,)
        if cls is slice:
            return obj.start, obj.stop, obj.step
        if cls is UnionType:
            return (obj.__args__,)
        if cls is np.ndarray:
            return self._guard_array(obj, label)
        if issubclass(cls, type):
            return self._guard_class(obj, label)
        if cls is ModuleType:
            return ()
        return self._guard_instance(obj, label)

    def _guard_instance(self, obj: Any, label: str) -> Iterable[object]:
        cls = type(obj)
        if issubclass(cls, BaseException):  # str() reads its arguments in C
            raise NotReplayable(f"{label} is an exception from outside the step; {MOVE_OUTSIDE}")
        if cls not in BUILTIN_TYPES:
            try:
                self.add_object(cls, label)
                if id(cls) in allowlist.PURE_CALLABLE_IDS:  # an iterator, such as a map
                    raise NotReplayable
            except NotReplayable:
                raise NotReplayable(
                    f"{label} has a value of type {cls.__module__}.{cls.__qualname__}, whose state "
                    f"cannot be guarded; {MOVE_OUTSIDE}"
                ) from None
        if issubclass(cls, Tensor):
            return self._guard_tensor(obj, label)
        if cls not in (*allowlist.COLLECTION_TYPES, SimpleNamespace):
            self._receivers[id(obj)] = obj
            self.add_guard(AttributeGuard, obj, "__class__", label)
            if issubclass(cls, SimpleNamespace):
                self.mark_untracked(obj)
        if issubclass(cls, allowlist.COLLECTION_TYPES):
            return self.guard_items(obj, label)
        return ()

    def _guard_tensor(self, tensor: Tensor, label: str) -> Iterable[object]:
        if id(tensor) in self.input_ids:  # the recording's key describes it
            return ()
        self.tensors.append(tensor)
        if type(tensor) is not Tensor:
            self._receivers[id(tensor)] = tensor
        for name in ("_array", "_requires_grad", *(["_node"] if tensor._node else [])):
            self.add_guard(AttributeGuard, tensor, name, label)
        return tensor._base, tensor._hooks

    def _guard_array(self, array: np.ndarray, label: str) -> Iterable[object]:
        if array.size > MAX_ITEM_COUNT:
            raise _make_size_error(label, f"an array of {array.size:,} elements")
        if array.dtype.hasobject:
            raise NotReplayable(f"{label} has an array of Python objects; {MOVE_OUTSIDE}")
        self.arrays.append(array)
        self.add_guard(
            ResultGuard, lambda: (array.shape, array.dtype, array.tobytes()), None, label
        )
        return ()

    def guard_items(self, collection: Any, label: str, is_limited: bool = True) -> list[object]:
        """Guard a collection's items, or a dict's keys and values, and return them."""
        cls = type(collection)
        base: Any = next(base for base in allowlist.COLLECTION_TYPES if issubclass(cls, base))
        is_mapping = issubclass(base, dict | frozendict)
        views = [base.keys(collection), base.values(collection)] if is_mapping else [collection]
        if (
            is_limited
            and not is_mapping
            and (cls.__iter__, cls.__len__) != (base.__iter__, base.__len__)
        ):
            raise NotReplayable(f"{label} overrides how a {base.__name__} is read; use a plain one")
        if is_limited and len(views[0]) > MAX_ITEM_COUNT:
            raise _make_size_error(label, f"a {cls.__name__} of {len(views[0]):,} items")
        if base not in (tuple, frozenset, frozendict):
            if cls is dict and not collection:
                views = [collection]  # one fast check, for the many empty tables of hooks
            for index, view in enumerate(views):
                self.add_guard(ItemsGuard, view, index, label, id(collection))
        items = [item for view in views for item in view]
        if base is defaultdict:
            items.append(self.add_guard(AttributeGuard, collection, "default_factory", label))
        return items

    def _guard_class(self, cls: type, label: str) -> Iterable[object]:
        """Syntax calls special methods without naming them, so they are added with their class."""
        if "__getattribute__" in vars(cls):
            raise NotReplayable(f"{label} overrides __getattribute__; {MOVE_OUTSIDE}")
        self._receivers[id(cls)] = cls
        if not _is_pyneuro(cls):
            self.add_guard(LengthGuard, vars(cls), None, f"class {cls.__name__}", id(cls))
        bases = self.add_guard(AttributeGuard, cls, "__bases__", f"class {cls.__name__}")
        found: list[object] = [type(cls), *bases]
        for name, value in vars(cls).items():
            if not allowlist.is_special_name(name) or type(value) in _C_ATTRIBUTES:
                continue
            if type(value) in (staticmethod, classmethod):
                value = value.__func__
            if type(value) is FunctionType:
                self._special_methods.setdefault(id(value.__code__), []).append((cls, name))
                found.append(value)
            elif callable(value) or hasattr(type(value), "__get__"):
                if not _is_pyneuro(cls):
                    self._guard_class_entry(cls, name)
                found.append(value)
        return found

    # Functions

    def _add_function(self, function: FunctionType, label: str) -> Iterable[object]:
        source = classify_code(function.__code__, function.__globals__)
        if source is Source.THIRD_PARTY:
            name = f"{function.__module__}.{function.__qualname__}"
            raise NotReplayable(f"{label} uses {name}, from another library; {MOVE_OUTSIDE}")
        if function is observing:
            raise NotReplayable(f"{label} hides kernel calls from the recording; {MOVE_OUTSIDE}")
        if source is Source.REPLAY_SAFE:  # a decorator such as no_grad calls what it wraps
            return (vars(function).get("__wrapped__"),)
        self._receivers[id(function)] = function
        self._functions.setdefault(id(function.__code__), []).append(function)
        return ()

    def enter_code(self, code: CodeType) -> bool:
        """Guard the functions that have this code, and return whether any has been added."""
        for cls, name in self._special_methods.pop(id(code), ()):
            self._guard_class_lookup(cls, name)
        functions = self._functions.get(id(code))
        while functions:
            function = functions.pop()
            label = f"the function {function.__qualname__}"
            if not _is_pyneuro(function):  # a notebook's autoreload replaces the code
                self.add_guard(AttributeGuard, function, "__code__", label)
            for name in ("__defaults__", "__kwdefaults__"):
                if getattr(function, name):
                    self.add_object(self.add_guard(AttributeGuard, function, name, label), label)
            for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
                self._cells.setdefault(name, []).append(cell)
        return functions is not None

    # Variables

    def guard_cells(self, name: str, is_read: bool) -> None:
        """Guard each closure variable called ``name``, in the functions that have been entered."""
        for cell in self._cells.get(name, ()):
            value = self.add_guard(AttributeGuard, cell, "cell_contents", f"`{name}`")
            if is_read:
                self.add_object(value, f"`{name}`", is_tracked=True)

    def guard_variable(self, namespace: dict[str, Any], name: str) -> Any:
        """Guard a variable of a module or an instance, and return its value or ``MISSING``."""
        if type(namespace.get(name)) is LazyImportType:  # or its resolution would count as a write
            namespace[name] = namespace[name].resolve()
        self.add_guard(EntryGuard, namespace, name, f"`{name}`")
        return namespace.get(name, MISSING)

    def _guard_class_entry(self, cls: type, name: str) -> None:
        self.add_guard(EntryGuard, vars(cls), name, f"`{cls.__name__}.{name}`", id(cls))

    # Attributes

    def guard_attribute(self, obj: Any, name: str, is_tracked: bool = False) -> Any:
        """Guard each step of the lookup of ``obj.name``, and return its value or ``UNKNOWN``."""
        cls = type(obj)
        if name == "__dict__":
            self.guard_all_attributes(obj)
            return UNKNOWN
        if id(obj) not in self.objects:  # the step created it, so only its class needs guards
            self._guard_class_lookup(obj if issubclass(cls, type) else cls, name)
            return UNKNOWN
        label, is_class = f"`{name}`", issubclass(cls, type)
        namespace = None if is_class else _get_namespace(obj)

        value, descriptor = MISSING, _find_in_classes(cls, name)
        if namespace is not None and name in namespace and descriptor is MISSING:
            value = self.add_guard(AttributeGuard, obj, name, label)  # one check in place of two
        elif namespace is not None:
            if cls is not ModuleType:
                self.add_guard(AttributeGuard, obj, "__dict__", label)
            value = self.guard_variable(namespace, name)
            if value is MISSING and cls is ModuleType:
                self.add_object(self.guard_variable(namespace, "__getattr__"), label)
        if value is MISSING or descriptor is not MISSING:
            self._guard_class_lookup(cls, name)
        if is_class:
            self._guard_class_lookup(obj, name)
            value = _find_in_classes(obj, name)
            if hasattr(type(value), "__get__"):
                return UNKNOWN
        if type(descriptor) in _C_ATTRIBUTES and name not in Tensor.__slots__:
            value, descriptor = self.add_guard(AttributeGuard, obj, name, label), MISSING
        is_known = value is not MISSING and not hasattr(type(descriptor), "__get__")
        self.add_object(value, label, is_tracked and is_known)
        return value if is_known else UNKNOWN

    def _guard_class_lookup(self, cls: type, name: str) -> None:
        """Guard ``name`` in the method resolution order, up to the class that defines it."""
        if (id(cls), name) in self._class_lookups:
            return
        if id(cls) in self.objects:
            self._class_lookups.add((id(cls), name))
        method = _find_in_classes(cls, name)
        if type(method) is FunctionType and id(cls) in self._receivers:
            self.add_guard(AttributeGuard, cls, name, f"`{cls.__name__}.{name}`")
            self.add_object(method, f"`{name}`")
            return
        for base in cls.__mro__:
            is_guarded = id(base) in self._receivers
            if is_guarded:
                self._guard_class_entry(base, name)
            if name in vars(base):
                value = vars(base)[name]
                if is_guarded and type(value) not in _C_ATTRIBUTES:
                    self.add_object(value, f"`{name}`")
                return

    def guard_attribute_everywhere(self, name: str, is_write: bool) -> None:
        """Guard ``name`` on every object that an expression of unknown value may be.

        A read from an object that lacks the attribute raises AttributeError, which the tracer sees.
        """
        start = self._checked_counts.get((name, is_write), 0)
        self._checked_counts[name, is_write] = len(self._receivers)
        for obj in list(self._receivers.values())[start:]:
            if is_write or _has_attribute(obj, name) or _has_attribute(obj, "__getattr__"):
                self.guard_attribute(obj, name)

    def guard_all_attributes(self, obj: Any) -> None:
        """For ``vars(obj)``, or an attribute whose name is computed."""
        is_class = issubclass(type(obj), type)
        if id(obj) in self.objects and not is_class and _get_namespace(obj) is not None:
            label = f"an attribute of a {type(obj).__name__}"
            self.add_object(self.add_guard(AttributeGuard, obj, "__dict__", label), label)
        for base in (obj if is_class else type(obj)).__mro__:
            if id(base) in self._receivers:
                for name in list(vars(base)):
                    if not allowlist.is_special_name(name):
                        self.guard_attribute(obj, name)


def _is_pyneuro(definition: type | FunctionType) -> bool:
    return str(definition.__module__).startswith("pyneuro.")


def _get_namespace(obj: object) -> dict[str, Any] | None:
    return vars(obj) if type(obj).__dictoffset__ else None


def _find_in_classes(cls: type, name: str) -> Any:
    for base in cls.__mro__:
        if name in (namespace := base.__dict__):
            return namespace[name]
    return MISSING


def _has_attribute(obj: Any, name: str) -> bool:
    """``hasattr`` without running any code."""
    if issubclass(type(obj), Tensor) and _is_pyneuro(type(obj)):  # its methods are operations
        return name in (_get_namespace(obj) or ())
    if _find_in_classes(type(obj), name) is not MISSING:
        return True
    if issubclass(type(obj), type):
        return _find_in_classes(obj, name) is not MISSING
    return name in (_get_namespace(obj) or ())


def _check_c_function(function: Any, label: str) -> Iterable[object]:
    """Accept a method of a type that can be guarded, and return the object that it is bound to."""
    name, owner = function.__name__, getattr(function, "__self__", None)
    is_safe = not (
        name in (*allowlist.REFLECTIVE_METHODS, "format", "format_map")
        or allowlist.is_introspection(name)
    )
    if type(function) in _UNBOUND_C_METHODS:
        is_safe &= function.__objclass__ in BUILTIN_TYPES
    else:
        is_safe &= owner is not None and not isinstance(owner, ModuleType)
    if not is_safe:
        raise NotReplayable(
            f"{label} uses {function.__qualname__}(), which is not known to be a pure function; "
            f"{MOVE_OUTSIDE}"
        )
    return (owner,)


def _make_size_error(label: str, size: str) -> NotReplayable:
    return NotReplayable(
        f"{label} holds {size}, too many to compare on every call; keep the data in a tensor, or "
        "pass the part that is needed as an argument"
    )
