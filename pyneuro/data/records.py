"""Reading stored JSON, which may be a stranger's, as the types that the code declares."""

import json
import math
import reprlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, TypeAliasType, get_args, get_origin, get_type_hints

from pyneuro import limits

MISREADINGS = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)
"""What code raises when stored values are not as it wrote them."""

_LONGEST_CAUSE = 400
_MEMORY_A_BYTE = 30  # at worst: each `{},` becomes a dictionary

_fields_of = cache(get_type_hints)


def read_json(path: Path, title: str) -> dict[str, Any]:
    """The object in a file, which ``title`` names in messages."""
    size = path.stat().st_size
    limits.FILE_BYTES.check(size, title, "no real one is so large", _MEMORY_A_BYTE * size)
    limits.require_memory(f"reading {title}", "use a larger machine", host=_MEMORY_A_BYTE * size)
    try:
        fields = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{title} is not JSON ({error})") from error
    if not isinstance(fields, dict):
        raise ValueError(f"{title} holds a {type(fields).__name__}, not entries by name")
    return fields


def cause_of(error: BaseException) -> str:
    """One of the ``MISREADINGS`` in words, and short however much of the file it quotes."""
    cause = f"it has no entry {error}" if isinstance(error, KeyError) else str(error)
    return cause if len(cause) <= _LONGEST_CAUSE else cause[:_LONGEST_CAUSE] + "…"


def entry[T](record: Any, name: str, kind: type[T]) -> T:
    """``record[name]`` as a ``kind``: a plain value, a list, a dataclass, or a union of those."""
    value: T = _read(record[name], name, kind)
    return value


def _read(value: Any, name: str, kind: Any) -> Any:
    if isinstance(kind, TypeAliasType):
        return _read(value, name, kind.__value__)
    if isinstance(kind, UnionType):
        for choice in get_args(kind):
            with suppress(TypeError):
                return _read(value, name, choice)
    elif get_origin(kind) in (list, Sequence):
        if isinstance(value, list):
            (item_kind,) = get_args(kind)
            return [_read(item, f"an item of {name}", item_kind) for item in value]
    elif isinstance(kind, type) and is_dataclass(kind):
        fields = _fields_of(kind)
        if isinstance(value, dict) and value.keys() <= fields.keys():
            return kind(**{key: _read(item, key, fields[key]) for key, item in value.items()})
    elif kind in (int, float):
        if type(value) in (int, kind) and math.isfinite(value):
            return value
    elif type(value) is kind:
        return value
    raise TypeError(f"{name} cannot be {reprlib.repr(value)}")
