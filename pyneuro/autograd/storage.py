"""Copying tensors so that those which shared memory still do."""

from collections.abc import Callable

from pyneuro.autograd import raw
from pyneuro.autograd.graph import Version, wrap
from pyneuro.backends import Array
from pyneuro.backends.views import address_of, byte_span, owner_of, strided
lazy from pyneuro.autograd.tensor import Tensor


class StorageCopier:
    """Copies the whole storage under a tensor once, and rebuilds each tensor as a view of it.

    ``copy`` maps a 1-d tensor to a new contiguous one, of any backend and dtype.
    """

    def __init__(self, copy: Callable[[Tensor], Tensor]) -> None:
        self._copy = copy
        self._copies: dict[tuple[Version, range], Tensor] = {}

    def copy_view(self, tensor: Tensor) -> Tensor:
        """Return a leaf with the shape, strides and offset of ``tensor``, in the new storage."""
        array, version = tensor._array, tensor._version
        if array.size == 0:
            return self._copy(tensor.detach())
        storage = _find_storage(tensor)
        addresses = _get_address_range(storage)
        if (version, addresses) not in self._copies:
            flat = _flatten_range(storage, len(addresses) // array.itemsize)
            self._copies[version, addresses] = self._copy(wrap(flat, tensor._backend, version))
        new = self._copies[version, addresses]
        if array.flags.c_contiguous and array.size == new.numel():
            return wrap(new._array.reshape(array.shape), new._backend, new._version)
        offset, *strides = (
            byte_count // array.itemsize * new.element_size()
            for byte_count in (address_of(array) - addresses.start, *array.strides)
        )
        return wrap(strided(new._array, offset, array.shape, strides), new._backend, new._version)


def _get_address_range(array: Array) -> range:
    span, address = byte_span(array.shape, array.strides, array.itemsize), address_of(array)
    return range(address + span.start, address + span.stop)


def _find_storage(tensor: Tensor) -> Array:
    """The array that was allocated or imported for ``tensor``, or else the tensor's own."""
    array, external = tensor._array, tensor._version.external
    storage = owner_of(array) if external is None else external
    inner, outer = _get_address_range(array), _get_address_range(storage)
    is_inside = outer.start <= inner.start and inner.stop <= outer.stop
    return storage if is_inside and storage.dtype == array.dtype else array


def _flatten_range(array: Array, length: int) -> Array:
    """A 1-d view of ``length`` elements, from the lowest address of ``array``."""
    if array.flags.c_contiguous:
        return array.reshape(length)
    ascending = array[tuple(slice(None, None, -1 if s < 0 else 1) for s in array.strides)]
    return raw.as_strided(ascending, (length,), (array.itemsize,))
