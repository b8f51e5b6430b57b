"""A step: one recorded kernel call."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from pyneuro.autograd.origins import Origin
from pyneuro.backends import Array
from pyneuro.teach.explanation import hidden, report, rules
from pyneuro.teach.explanation.definitions import Definition
from pyneuro.teach.explanation.indices import checked_index, telling_entry
from pyneuro.teach.explanation.pages import Printable, Section
from pyneuro.teach.explanation.values import Entry, Value
from pyneuro.teach.explanation.walk import Moment, walk
from pyneuro.teach.explanation.why import Why

type Phase = Literal["forward", "backward", "optimizer"]


@dataclass(frozen=True)
class Place:
    """Where in the user's program a step belongs."""

    origin: Origin
    model: str = ""
    layer: str = ""
    layer_type: str = ""
    summary: str = ""
    """The first sentence of the operation's docstring."""


@dataclass(eq=False, repr=False)
class Step(Printable):
    """One kernel call, with the values that it read and wrote. Print it to see its arithmetic."""

    number: int | None
    """Steps are counted from 0. Copies and fills, which do no arithmetic, are not counted."""
    phase: Phase
    kernel: str
    title: str
    place: Place
    inputs: dict[str, Value] = field(default_factory=dict)
    outputs: dict[str, Value] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    """The kernel's arguments that are not arrays."""
    replacements: Mapping[Any, Callable[..., Any]] = field(default_factory=dict)
    """The student's functions that ``use_kernel`` had put in place of definitions."""
    backend: str | None = None
    """The name of the backend, if it is a fast one."""
    undoes: Step | None = None
    is_dropped: bool = False

    @property
    def origin(self) -> Origin:
        """The user's operation and line. For a backward step, those of the forward one."""
        return self.place.origin

    @property
    def operation(self) -> str:
        """The operation that the user called, such as "mse_loss"."""
        return self.place.origin.operation

    @property
    def model(self) -> str:
        """The variable that holds the outermost module, or else the name of its class."""
        return self.place.model

    @property
    def layer(self) -> str:
        """The module's path within the model, as ``named_modules`` gives it."""
        return self.place.layer

    @property
    def layer_type(self) -> str:
        """The module's class, such as "Linear"."""
        return self.place.layer_type

    @property
    def forward(self) -> Step | None:
        """The forward step that a backward step belongs to."""
        return None if self.undoes is None or self.undoes.is_dropped else self.undoes

    @property
    def is_bookkeeping(self) -> bool:
        """Whether it only copies values or fills an array."""
        return self.number is None

    @property
    def is_generic(self) -> bool:
        """Whether it is plain arithmetic, which any operation may be made of."""
        return self.kernel in ("copy", "unary", "binary", "where", "clamp", "reduce", "arg_reduce")

    @property
    def results(self) -> list[Value]:
        """The outputs that the step is for, without those that it keeps for its own use."""
        by_products = ("count", "steps", "means", "squares", "velocities", "recalled", "gates")
        return [value for value in self.outputs.values() if value.role not in by_products]

    @property
    def formula(self) -> str:
        """The equations, from the docstrings of the definitions."""
        return "\n".join(self._rules[0])

    @property
    def definitions(self) -> tuple[Definition, ...]:
        """The functions of ``backends/python/`` that work out the results, in order of call."""
        return self._rules[1]

    @property
    def source(self) -> str:
        """The Python of the definitions."""
        return "\n\n".join(definition.source for definition in self.definitions)

    @cached_property
    def _rules(self) -> tuple[tuple[str, ...], tuple[Definition, ...]]:
        return rules.rules_of(self)

    def why(self, output: str | None = None, index: Any = None) -> Why:
        """How one entry of an output came about; by default the largest of the main result."""
        return Why.of_entry(self.entry(output, index))

    def walk(self, output: str | None = None, index: Any = None, limit: int = 60) -> list[Moment]:
        """At most ``limit`` moments from the definition's run for that entry, line by line."""
        return walk(self.entry(output, index), limit)

    def entry(self, output: str | None = None, index: Any = None) -> Entry:
        """One entry of an output. The index is into the array as the kernel saw it."""
        if self.is_dropped:
            raise ValueError(f"step {self.number} has been dropped, to stay within the budget")
        if output is None:
            output = next((v for v in self.results if v.array.size), self.results[0]).argument
        if output not in self.outputs:
            raise KeyError(
                f"{self.kernel} has no output {output!r}; it has {', '.join(self.outputs)}"
            )
        value = self.outputs[output]
        if output in hidden.CARRIED and isinstance(index, tuple) and len(index) == 3:
            value = self.carried()[output]
        if index is None and value.array.size:
            return Entry(value, telling_entry(self.kernel, value.array), self)
        return Entry(value, checked_index(index, value.array.shape), self)

    def attention_weights(self, example: int = 0) -> Array:
        """An attention step's weights (heads, queries, keys) for one example, before dropout."""
        return hidden.attention_weights(self, example)

    def carried(self) -> dict[str, Value]:
        """The gradients that a backward scan carries through time, each (T + 1, B, H).

        Entry [t] is what the steps from t on send back to the state before step t.
        """
        return self._carried

    @cached_property
    def _carried(self) -> dict[str, Value]:
        return hidden.carried_gradients(self)

    def drop(self) -> None:
        """Let go of the values."""
        self.inputs, self.outputs, self.undoes, self.is_dropped = {}, {}, None, True
        vars(self).pop("_carried", None)

    def sections(self) -> list[Section]:
        return [report.of_step(self)]

    def __repr__(self) -> str:
        return f"<{report.mention(self)}>"
