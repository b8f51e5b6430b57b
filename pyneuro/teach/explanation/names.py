"""Learns what the user calls things, by looking at their variables and their modules."""

import weakref
from types import FrameType

from pyneuro.autograd import Tensor
from pyneuro.backends import Array
from pyneuro.nn import Module, Parameter
from pyneuro.teach.explanation.labels import Rank, View
from pyneuro.teach.explanation.memory import Memory


class Names:
    """Puts labels on the buffers of one trace."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._paths: dict[int, tuple[weakref.ref[Module], str, str]] = {}

    def read_variables(self, frame: FrameType, rank: Rank) -> None:
        """Name the tensors and modules that a frame's variables hold."""
        used = {name: frame.f_globals.get(name) for name in frame.f_code.co_names}
        for name, held in {**used, **frame.f_locals}.items():
            if not name.isidentifier() or name.startswith("_") or name == "self":
                continue
            # By type, since isinstance would wake any lazy proxy among the user's variables.
            if issubclass(type(held), Tensor):
                self.tensor(held, (rank, name))
            elif issubclass(type(held), Module):
                self._model(held, name)

    def tensor(self, tensor: Tensor, label: tuple[Rank, str] | None = None) -> View:
        """Note a tensor's shape, its name if it has one, and its ``.grad``."""
        view = self.array(tensor._array, label)
        if tensor._grad is not None:
            self.array(tensor._grad._array, (Rank.GRAD, view))
        return view

    def array(self, array: Array, label: tuple[Rank, str | View] | None) -> View:
        """Note the shape and label of an array that is a tensor or a tensor's gradient."""
        allocation, layout = self._memory.place(array)
        allocation.buffer.shape_like(layout)
        if label is not None:
            allocation.buffer.label(layout, *label)
        return allocation.buffer.view(layout)

    def path(self, module: Module) -> tuple[str, str] | None:
        """The name of the model that a module belongs to, and its path there."""
        known = self._paths.get(id(module))
        return known[1:] if known is not None and known[0]() is module else None

    def place_module(self, module: Module) -> None:
        """Make sure that a module has a path, if only from the name of its class."""
        self._model(module, type(module).__name__)

    def _model(self, model: Module, name: str) -> None:
        if self.path(model) is not None or not hasattr(model, "_modules"):
            return
        self._paths = {key: old for key, old in self._paths.items() if old[0]() is not None}
        for path, module in model.named_modules():
            self._paths[id(module)] = weakref.ref(module), name, path
        for path, tensor in [*model.named_parameters(), *model.named_buffers()]:
            allocation, layout = self._memory.place(tensor._array)
            # This overrules the name that it got if one of the model's layers was met first.
            labels = allocation.buffer.labels
            labels[:] = [old for old in labels if old.layout != layout]
            rank = Rank.PARAMETER if isinstance(tensor, Parameter) else Rank.VARIABLE
            self.tensor(tensor, (rank, f"{name}.{path}"))
