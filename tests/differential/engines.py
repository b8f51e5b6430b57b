"""What runs a program: each of pyneuro's backends, and PyTorch."""

import math
from contextlib import contextmanager, nullcontext, suppress

import pyneuro as pn
import pyneuro.nn.functional as F
from tests.differential.program import HELPERS, shared


class Engine:
    """A library with PyTorch's interface."""

    def __init__(self, name, library, functional, shared):
        self.name, self.library = name, library
        self.globals = {helper.__name__: helper for helper in HELPERS} | {"shared": shared}
        self.globals |= {"pn": library, "F": functional, "inf": math.inf, "nan": math.nan}

    def tensor(self, input):
        return self.library.tensor(input.values, requires_grad=input.requires_grad)

    def kind_of(self, error):
        """What an error, or None, must have in common with the leader's."""
        return type(error)

    def strictly(self):
        """The engine that refuses ``backward`` once a saved tensor has been overwritten."""
        return self

    def is_tracked(self, tensor):
        return tensor.requires_grad

    def settle(self, tensor):
        """Stands in for a statement's result."""
        return tensor

    def synchronize(self):
        """Raise any error that is still on its way."""


class Backend(Engine):
    def __init__(self, name):
        super().__init__(name, pn, F, shared)
        self._backend = pn.backends.find_backend(name)

    @contextmanager
    def running(self):
        with pn.use_backend(self.name):
            pn.manual_seed(0)
            yield

    def read(self, tensor):
        return self._backend.download(tensor._array, "a comparison").copy()

    def write(self, tensor, values):
        """Change the values behind autograd's back."""
        if self._backend.on_gpu:
            self._backend.kernels.copy(self._backend.upload(values), tensor._array)
        else:
            tensor._array[...] = values

    def synchronize(self):
        self._backend.synchronize()


class PyTorch(Engine):
    """PyTorch keeps copies of what it saves for backward, unless it is ``strict``.

    It then gives the right gradient whatever is overwritten later. So pyneuro, which saves other
    tensors, is checked even on a program that PyTorch would have refused.
    """

    def __init__(self, torch, strict=False):
        super().__init__("PyTorch", torch, torch.nn.functional, shared=torch.clone)
        self.strict = strict

    def kind_of(self, error):
        return error is not None

    def strictly(self):
        return PyTorch(self.library, strict=True)

    def is_tracked(self, tensor):
        with suppress(RuntimeError):  # until asked, it mistakes a view of a changed base for a leaf
            _ = tensor.grad_fn
        return tensor.requires_grad

    def running(self):
        self.library.default_generator.manual_seed(0)
        keeping_copies = self.library.autograd.graph.saved_tensors_hooks
        return nullcontext() if self.strict else keeping_copies(_copy_of, lambda x: x)

    def read(self, tensor):
        return tensor.numpy(force=True).copy()

    def write(self, tensor, values):
        tensor.numpy(force=True)[...] = values

    def settle(self, tensor):
        """PyTorch lays a new result out like its input, and pyneuro in C order.

        The layout decides whether a later ``reshape`` copies, so PyTorch is given pyneuro's.
        """
        if tensor._base is not None:
            return tensor.contiguous()
        tensor.data = tensor.detach().contiguous()  # a node that saved it still sees a write to it
        return tensor


def _copy_of(tensor):
    return tensor.detach().clone()


def leading_backend():
    return Backend("cython" if "cython" in pn.available_backends() else "python")
