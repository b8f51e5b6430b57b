"""Saving tensors, and nested containers of them, as safetensors files. Loading runs no code.

The tensors are stored under their dotted paths, so any safetensors reader sees a ``state_dict``
under its own keys. One metadata entry, "pyneuro", holds JSON with the format's version, a
checksum, and the structure: the object itself, with each tensor replaced by its name.
"""

import hashlib
import json
import math
import os
from collections import Counter, OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pyneuro import disk, limits
from pyneuro.autograd import Tensor
from pyneuro.autograd.factories import empty, tensor
from pyneuro.backends import Array

FORMAT_VERSION = 1

_METADATA_KEY = "pyneuro"
_VERSION_FIELD = "pyneuro_format"
_RESERVED_NAME = "__metadata__"  # safetensors' own
_INTEGERS = ("I64", "I32", "I16", "I8", "U32", "U16", "U8")
_LOADED_BYTES = {"F64": 8, "F32": 4, "F16": 4, "BOOL": 1, **dict.fromkeys(_INTEGERS, 8)}
_MEMORY_A_HEADER_BYTE = 30  # once its JSON has become Python's objects
_MOST_KEYS_A_HASH = 1000


def save(obj: Any, path: str | os.PathLike[str]) -> None:
    """Write a tensor, or dictionaries, lists and tuples of tensors and plain values.

    Whatever goes wrong, ``path`` holds either what it held before or the whole new file.
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"save: got a {type(path).__name__} as the path; call save(obj, path)")
    packer = _Packer()
    try:
        structure = packer.describe(obj, ())
    except RecursionError:
        raise ValueError("save: the object contains itself, or is nested too deeply") from None
    record = {
        _VERSION_FIELD: FORMAT_VERSION,
        "sha256": _checksum(structure, packer.arrays),
        "structure": structure,
    }
    # One entry, because safetensors orders several at random and equal saves should be equal files.
    _write_atomically(Path(path), packer.arrays, {_METADATA_KEY: json.dumps(record)})


def load(
    path: str | os.PathLike[str],
    map_location: Any = None,
    *,
    weights_only: bool = True,
    backend: Any = None,
) -> Any:
    """Read what ``save`` wrote, or any other safetensors file as a flat dictionary.

    The tensors go to the backend that either argument names, or else to the current one. A file
    holds only tensors and plain values, so either value of ``weights_only`` loads all of it.
    """
    device = empty(0, device=map_location, backend=backend).device
    arrays, metadata = _read(Path(path))
    record = _checked_record(Path(path), arrays, metadata)
    tensors = {name: tensor(arrays.pop(name), device=device) for name in list(arrays)}
    if record is None:
        return tensors
    try:
        return _rebuild(record["structure"], tensors)
    except (ArithmeticError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"load: {path} is damaged: its structure makes no sense") from error


class _Packer:
    """Splits an object into named arrays and a description that JSON can hold."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self._first_names: dict[int, tuple[str, Tensor]] = {}

    def describe(self, value: Any, path: tuple[Any, ...]) -> Any:
        """``path`` is the keys and positions that lead to ``value``."""
        if isinstance(value, np.bool_ | np.integer | np.floating):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}  # JSON has no inf or NaN
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, Tensor):
            return {"tensor": [self._store(value, path), value.requires_grad]}
        if isinstance(value, list | tuple):
            items = [self.describe(item, (*path, i)) for i, item in enumerate(value)]
            return {"list" if isinstance(value, list) else "tuple": items}
        if isinstance(value, Mapping):
            # Pairs, because JSON would turn an int key into a string.
            pairs = [
                [self.describe(key, path), self.describe(item, (*path, key))]
                for key, item in value.items()
            ]
            # A state_dict's format versions, stored only if a module has declared its own.
            metadata = getattr(value, "_metadata", None)
            if isinstance(metadata, dict) and any(v != {"version": 1} for v in metadata.values()):
                return {"dict": pairs, "metadata": self.describe(metadata, (*path, "_metadata"))}
            return {"dict": pairs}
        place = "obj" + "".join(f"[{key!r}]" for key in path)
        advice = "; save its state_dict() instead" if hasattr(value, "state_dict") else ""
        raise TypeError(
            f"save: {place} is a {type(value).__module__}.{type(value).__name__}, and only pyneuro "
            f"tensors, numbers, strings, None, lists, tuples and dictionaries can be saved{advice}"
        )

    def _store(self, value: Tensor, path: tuple[Any, ...]) -> str:
        # A tied tensor is loaded by its first name, so that it comes back tied. In a plain
        # state_dict it is stored under the others too, for other readers.
        if len(path) > 1 and id(value._array) in self._first_names:
            return self._first_names[id(value._array)][0]
        name = ".".join(map(str, path)) if path else "tensor"
        while name in self.arrays or name == _RESERVED_NAME:  # {"a.b": x, "a": {"b": y}}
            name += "_"
        # safetensors reads an array's memory from start to end, whatever its strides.
        self.arrays[name] = np.require(value.detach().cpu().numpy(), requirements="C")
        # Holding the tensor keeps its array's id from being reused.
        return self._first_names.setdefault(id(value._array), (name, value))[0]


def _rebuild(description: Any, tensors: dict[str, Tensor]) -> Any:
    """The inverse of ``_Packer.describe``."""
    match description:
        case {"float": text}:
            return float(text)
        case {"tensor": [name, requires_grad]}:
            return tensors[name].detach().requires_grad_(requires_grad)
        case {"list": items}:
            return [_rebuild(item, tensors) for item in items]
        case {"tuple": items}:
            return tuple(_rebuild(item, tensors) for item in items)
        case {"dict": pairs, "metadata": metadata}:
            state_dict = OrderedDict(_rebuild({"dict": pairs}, tensors))
            vars(state_dict)["_metadata"] = _rebuild(metadata, tensors)
            return state_dict
        case {"dict": pairs}:
            keys = [_rebuild(key, tensors) for key, _ in pairs]
            # Numbers can be chosen to share a hash, and then each costs as much as all before it.
            if max(Counter(map(hash, keys)).values(), default=0) > _MOST_KEYS_A_HASH:
                raise ValueError("its keys were chosen to collide")
            return dict(zip(keys, (_rebuild(item, tensors) for _, item in pairs), strict=True))
        case None | bool() | int() | float() | str():
            return description
    raise ValueError(f"unknown entry {description!r}")


def _checksum(structure: Any, arrays: dict[str, Array]) -> str:
    names = sorted(arrays)
    layout = [[name, arrays[name].dtype.name, arrays[name].shape] for name in names]
    digest = hashlib.sha256(json.dumps([structure, layout]).encode())
    for name in names:
        digest.update(arrays[name].reshape(-1).data)
    return digest.hexdigest()


def _write_atomically(path: Path, arrays: dict[str, Array], metadata: dict[str, str]) -> None:
    """Write beside ``path`` and then rename, which either happens whole or not at all."""
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    target = path.resolve()  # so that a symbolic link is written through, not replaced
    if not target.parent.is_dir():
        raise FileNotFoundError(f"save: the folder {path.parent} does not exist; make it first")
    if target.exists() and not target.is_file():
        raise OSError(f"save: {path} is a folder or a device; give the name of a file")
    try:
        with disk.replace_atomically(path) as temporary:
            save_file(arrays, temporary, metadata)  # straight from the arrays, with no copy
    except SafetensorError as error:
        raise OSError(f"save: cannot write {path}: {error}") from error


def _read(path: Path) -> tuple[dict[str, Array], dict[str, str]]:
    from safetensors import SafetensorError, safe_open

    if path.exists() and not path.is_file():
        raise OSError(f"load: {path} is a folder or a device; give a file that save wrote")
    with path.open("rb") as stream:  # a missing or unreadable file gets Python's own error
        opening = stream.read(9)
    # A safetensors file is 8 bytes of length and then JSON. torch.save writes a zip of pickles.
    if opening[8:] != b"{" and opening.startswith((b"\x80", b"PK\x03\x04")):
        raise ValueError(
            f"load: {path} is a pickle or a zip archive, such as torch.save writes. Unpickling can "
            "run any code, so only safetensors files are read; convert it with safetensors.torch"
        )
    job, remedy = f"load: {path}", "use a larger machine"
    header_size = min(int.from_bytes(opening[:8], "little"), path.stat().st_size)
    limits.require_memory(job, remedy, host=_MEMORY_A_HEADER_BYTE * header_size)
    try:
        with safe_open(path, framework="numpy") as file:
            names = file.keys()
            sizes = [_loaded_size(path, name, file.get_slice(name)) for name in names]
            limits.require_memory(job, remedy, host=sum(sizes) + max(sizes, default=0))
            return {name: _widened(file.get_tensor(name)) for name in names}, file.metadata() or {}
    except SafetensorError as error:
        raise ValueError(
            f"load: {path} is truncated, damaged or not a safetensors file ({error})"
        ) from error


def _loaded_size(path: Path, name: str, stored: Any) -> int:
    """The bytes that a stored tensor will take, if it is of a dtype that we can read."""
    if (dtype := stored.get_dtype()) not in _LOADED_BYTES:
        raise ValueError(
            f"load: {name!r} in {path} has the dtype {dtype}, which cannot be read; "
            "save it as float32 or int64"
        )
    return int(math.prod(stored.get_shape())) * _LOADED_BYTES[dtype]


def _widened(array: Array) -> Array:
    """Another program's narrow numbers in the nearest of our dtypes, which loses nothing."""
    if array.dtype.kind in "iu":
        return array.astype(np.int64, copy=False)
    return array.astype(np.float32) if array.dtype == np.float16 else array


def _checked_record(
    path: Path, arrays: dict[str, Array], metadata: dict[str, str]
) -> dict[str, Any] | None:
    """Our metadata entry, if this version can read the file and it is intact; None if foreign."""
    # Either mark will do, so that damage to one does not pass the file off as another program's.
    if _METADATA_KEY not in metadata and not any(_VERSION_FIELD in v for v in metadata.values()):
        return None
    try:
        record: dict[str, Any] = json.loads(metadata[_METADATA_KEY])
        newer = record[_VERSION_FIELD] > FORMAT_VERSION
        intact = record[_VERSION_FIELD] == FORMAT_VERSION and record["sha256"] == _checksum(
            record["structure"], arrays
        )
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"load: {path} is damaged: its metadata cannot be read") from error
    if newer:
        raise ValueError(
            f"load: {path} is in format {record[_VERSION_FIELD]}, which is newer than this "
            f"pyneuro's {FORMAT_VERSION}; upgrade pyneuro"
        )
    if not intact:
        raise ValueError(f"load: {path} was altered or damaged: its checksum does not match")
    return record
