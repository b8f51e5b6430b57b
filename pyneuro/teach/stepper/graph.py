"""The drawn graph. A backward step has no node of its own: it revisits the one that it undoes."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import takewhile

from pyneuro.teach.explanation import Step, Value
from pyneuro.teach.stepper.packing import Json

# A number belongs to the name before it: "blocks.0.attention" is "attention" inside "blocks.0".
_BOX = re.compile(r"[^.]+(?:\.\d+(?=\.|$))?")
_THROUGH_FIRST_NUMBER = re.compile(r"(?:[^.]+\.)*?\d+(?=\.|$)|[^.]*")


@dataclass
class Node:
    name: str
    layer: list[str]
    """The boxes that it is drawn in, outermost first."""
    section: str
    """The layer that the layer keys skip as a whole: a numbered block, or else the outermost."""
    inputs: list[int] = field(default_factory=list)
    given: bool = False
    """Whether it is a tensor that the trace was given, not an operation."""


class Graph:
    """The nodes of some steps, and the node at which each step happens."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.nodes: list[Node] = []
        self._node_of: dict[int, int] = {}
        self._given: dict[str, int] = {}
        self._name_models = len({step.model for step in steps if step.layer}) > 1
        latest = None
        for step in steps:
            if step.forward is not None:  # which a filter may have left out
                latest = self._node_of.get(id(step.forward))
            if step.phase != "backward" or latest is None:
                latest = self._add(step)
            self._node_of[id(step)] = latest

    def node_of(self, step: Step) -> int:
        return self._node_of[id(step)]

    def to_json(self) -> list[Json]:
        return [asdict(node) for node in self.nodes]

    def _add(self, step: Step) -> int:
        path = f"{step.model}.{step.layer}" if self._name_models and step.layer else step.layer
        section = _THROUGH_FIRST_NUMBER.match(step.layer)
        node = Node(step.title, _BOX.findall(path), section[0] if section else "")
        for value in step.inputs.values() if step.phase == "forward" else ():
            known = [self._node_of.get(id(producer)) for producer in value.producers]
            node.inputs += [number for number in known if number is not None]
            names = _names_given(step, value)
            node.inputs += [self._given_node(name, node) for name in names]
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _given_node(self, name: str, reader: Node) -> int:
        if name not in self._given:
            # It goes in the boxes that its neighbours share, so that it cuts none in two.
            before = self.nodes[-1].layer if self.nodes else []
            shared = takewhile(
                lambda two: two[0] == two[1], zip(before, reader.layer, strict=False)
            )
            self._given[name] = len(self.nodes)
            self.nodes.append(Node(name, [box for box, _ in shared], reader.section, given=True))
        return self._given[name]


def _names_given(step: Step, value: Value) -> list[str]:
    """The tensors behind an input that no step made. A layer's own weights and buffers are hidden.

    An input without a name may be a copy of some that have one, as a convolution's windows are.
    """
    names: dict[str, None] = {}
    for original in [value] if value.name else value.originals():
        name = original.name if original is value else original.known_as(nicknames=False)[0]
        if name and not original.producers:
            is_own = original.is_parameter or name.startswith(f"{step.model}.")
            if not (step.layer and is_own):
                names[name] = None
    return list(names)
