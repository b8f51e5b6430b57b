"""The code and the types that need no guards. Whatever is not listed is traced or rejected."""

import builtins
import itertools
import math
import operator
import site
import sys
from abc import ABCMeta
from collections import OrderedDict, defaultdict, deque
from enum import Enum, auto
from functools import cache, partial, reduce
from types import (
    CodeType,
    EllipsisType,
    FunctionType,
    GeneratorType,
    GenericAlias,
    ModuleType,
    NoneType,
    NotImplementedType,
    SimpleNamespace,
)
from typing import Any, Generic, Union

import numpy as np

from pyneuro.autograd.grad_mode import is_grad_enabled

REPLAY_SAFE = {
    f"pyneuro.{name}"
    for package, names in {
        "backends.": "base contract cupy cython machine observer operators program python splitmix "
        "switch views",
        "autograd.": "capture checks devices dtypes engine factories grad_mode graph hooks memory "
        "interop methods ops origins random raw shapes tensor typed windows",
        "autograd.generator.": "Generator._next_key _signed draw_dropout_key draw_key",
        "nn.": "cache._own_rows checks functional utils.clip_grad",
        "optim.": "adam adaptive sgd stepping",
        "optim.optimizer.Optimizer.": "zero_grad _declare_parameters",
        "": "limits linalg missing special",
    }.items()
    for name in (package + name for name in names.split())
}
"""Packages, modules and functions whose kernel calls depend only on their arguments.

They report any other dependency or side effect to the observer. The rest of pyneuro, including
every layer and model, is traced like the user's code.
"""

IMMUTABLE_TYPES = frozenset(
    {NoneType, EllipsisType, NotImplementedType, bool, int, float, complex, str, bytes, range}
    | {object, *np.sctypeDict.values()} - {np.void, np.object_}
)
COLLECTION_TYPES = (tuple, frozenset, list, set, deque, OrderedDict, defaultdict, dict, frozendict)

BUILTIN_TYPES = IMMUTABLE_TYPES | {
    *COLLECTION_TYPES,
    *(type, ABCMeta, Generic, FunctionType, ModuleType, SimpleNamespace),
    *(
        value
        for value in vars(builtins).values()
        if type(value) is type and issubclass(value, BaseException)
    ),
}
"""Classes that are implemented in C, and whose instances have no state hidden from the guards."""

_PURE_CALLABLES = (
    *BUILTIN_TYPES,
    *(abs, all, any, bin, callable, chr, divmod, enumerate, filter, format, hex, isinstance),
    *(issubclass, iter, len, map, max, min, next, ord, pow, repr, reversed, round, slice, sorted),
    *(sum, super, zip, partial, reduce, GeneratorType, GenericAlias, Union),
    is_grad_enabled,  # it is part of a recording's key
    *(np.ndarray, np.generic, np.number, np.integer, np.floating, np.dtype),
    *(value for module in (math, itertools, operator) for value in vars(module).values()),
)
PURE_CALLABLE_IDS = frozenset(id(value) for value in _PURE_CALLABLES if callable(value)) - {
    id(operator.attrgetter),
    id(operator.methodcaller),
}
"""Functions and classes that use their arguments only through special methods."""

REFLECTIVE_FUNCTION_IDS = frozenset(map(id, (getattr, hasattr, setattr, delattr, vars, id)))
REFLECTIVE_METHODS = frozenset({"__getattribute__", "__setattr__", "__delattr__"})
"""These take an attribute's name as a value, so they are allowed only in a direct call."""

_SPECIAL_NAMES = {
    *(name for cls in (int, float, list, dict, set) for name in dir(cls)),
    *("__call__", "__enter__", "__exit__", "__next__", "__getattr__", "__post_init__", "__get__"),
    *("__name__", "__qualname__", "__module__", "__dict__", "__wrapped__", "__optional_keys__"),
} - {"__reduce__", "__reduce_ex__", "__getstate__", "__dir__", "__sizeof__"}
_UNSAFE_NAMES = {"gi_frame", "cr_frame", "ag_frame", "tofile", "dump", "ctypes"}


@cache
def is_introspection(name: str) -> bool:
    """Whether this attribute of a built-in object leads to frames, raw memory or files."""
    return name in _UNSAFE_NAMES or (is_special_name(name) and name not in _SPECIAL_NAMES)


def is_special_name(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


class Source(Enum):
    """Where some Python code comes from."""

    REPLAY_SAFE = auto()
    PYNEURO = auto()
    STANDARD_LIBRARY = auto()
    THIRD_PARTY = auto()
    USER = auto()


_SITE_DIRECTORIES = (*site.getsitepackages(), site.getusersitepackages())


def classify_code(code: CodeType, namespace: dict[str, Any]) -> Source:
    """``namespace`` is the globals of ``code``."""
    module = str(namespace.get("__name__"))
    name = f"{module}.{code.co_qualname}"
    while name:
        if name in REPLAY_SAFE:
            return Source.REPLAY_SAFE
        name = name.rpartition(".")[0]
    package = module.partition(".")[0]
    if package == "pyneuro":
        return Source.PYNEURO
    if package in sys.stdlib_module_names or package.startswith("namedtuple_"):
        return Source.STANDARD_LIBRARY
    is_installed = code.co_filename.startswith(_SITE_DIRECTORIES)
    return Source.THIRD_PARTY if is_installed and package != "__main__" else Source.USER
