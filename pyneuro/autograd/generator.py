"""The source of the keys from which the random kernels work out their numbers."""

import operator
import os
import threading
from functools import partial
from typing import Any

import numpy as np

from pyneuro.autograd.devices import device as Device
from pyneuro.autograd.dtypes import int64
from pyneuro.autograd.graph import is_tensor, wrap
from pyneuro.backends import Array, Backend, find_backend, host_step
from pyneuro.backends.splitmix import advanced, random_bits
lazy from pyneuro.autograd.tensor import Tensor

_lock = threading.Lock()  # one for all generators, which leaves them free to be copied and pickled
if hasattr(os, "register_at_fork"):  # a thread that holds it would not be there to let go
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def _signed(bits: int) -> int:
    """The int64 that has these 64 bits."""
    return bits - 2**64 if bits >= 2**63 else bits


class Generator:
    """A seed, and a count of the draws made from it. It serves every backend alike."""

    def __init__(self, device: str = "cpu") -> None:
        self.device = Device(device)
        self.place_in_batch = 0, 1
        """The first row that this process has of a batch that several share, and how many."""
        self.seed()

    def manual_seed(self, seed: int) -> Generator:
        """Start the sequence that ``seed`` names."""
        host_step("making or seeding a random generator")
        with _lock:
            self._seed, self._draws = operator.index(seed) % 2**64, 0
        return self

    def seed(self) -> int:
        """Start an unpredictable sequence, and return its seed."""
        return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()

    def initial_seed(self) -> int:
        """The seed of the present sequence."""
        return self._seed

    def get_state(self) -> Tensor:
        """The seed and the count, as an int64 tensor."""
        host_step("reading a random generator's state")
        with _lock:
            state = np.array([_signed(self._seed), self._draws], int64)
        backend = find_backend()
        return wrap(backend.upload(state), backend)

    def set_state(self, new_state: Tensor) -> Generator:
        """Carry on from where ``get_state`` was called."""
        if not is_tensor(new_state) or new_state.shape != (2,) or new_state.dtype != int64:
            raise TypeError("set_state: expected the two int64 numbers that get_state returns")
        seed, draws = new_state.tolist()
        with _lock:
            self._seed, self._draws = seed % 2**64, draws
        return self

    def _next_key(self, size: int = 0) -> tuple[int]:
        with _lock:
            seed, draw = self._seed, self._draws
            self._draws += 1
        # The seed is scrambled first, so that related seeds do not give overlapping sequences.
        key = random_bits(random_bits(seed, 0), draw)
        first, rows = self.place_in_batch
        return (_signed(advanced(key, size * first // rows)),)


default_generator = Generator()
get_rng_state = default_generator.get_state
set_rng_state = default_generator.set_state
initial_seed = default_generator.initial_seed
manual_seed = default_generator.manual_seed
seed = default_generator.seed


def draw_key(backend: Backend, generator: Generator | None = None) -> Array:
    """The key for one call of a random kernel."""
    return backend.live(partial((generator or default_generator)._next_key), int64)


def draw_dropout_key(backend: Backend, size: int) -> Array:
    """The key for a mask of ``size`` entries.

    It skips the numbers of other processes' rows, so sharing a batch changes no row's mask.
    """
    return backend.live(partial(default_generator._next_key, size), int64)


def undo_draw(next_key: Any) -> None:
    """Undo one call of ``next_key``, a function that one of the two above passed to ``live``."""
    with _lock:
        next_key.func.__self__._draws -= 1
