"""Token labels, which follow the data through the trace.

An axis gets labels because its entries were made from those tokens, never because of its length.
"""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, Protocol, runtime_checkable

import numpy as np

from pyneuro.autograd import Tensor
from pyneuro.backends import Array
from pyneuro.teach.explanation import Layout, Step, Trace, Value
from pyneuro.teach.stepper.axes import signature
from pyneuro.teach.stepper.marks import NONE, Marks, carried_over, seen_through, tidy


@runtime_checkable
class Tokenizer(Protocol):
    """All that the page needs of a tokenizer."""

    @property
    def vocab_size(self) -> int: ...

    def token(self, index: int) -> str: ...


type Names = Sequence[Any] | Tokenizer
type Tokens = Names | Mapping[Tensor, Names]

_LONGEST = 40
_STAND_INS = {" ": "␣", "\n": "↵", "\t": "⇥", "\u3000": "□"}


def visible(token: str) -> str:
    """A token with a sign in place of each character that would print as nothing."""

    def sign(character: str) -> str:
        hidden = unicodedata.category(character)[0] in "CZ"
        return _STAND_INS.get(character, ascii(character)[1:-1] if hidden else character)

    text = "".join(map(sign, token[: _LONGEST + 1])) or "∅"
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "…"


class Labels:
    """The marks of every value in a trace, and the text that each stands for."""

    def __init__(self, trace: Trace, tokens: Tokens | None) -> None:
        self._tokens: list[tuple[Tokenizer, int] | str] = []
        self._seeds: list[tuple[object, Layout, Marks]] = []
        self._vocabularies: dict[int, int] = {}
        self._given: dict[int, Marks] = {}
        self._marks: dict[int, Marks] = {}
        if tokens is None:
            return
        if isinstance(tokens, Mapping):
            for tensor, names in tokens.items():
                self._seed_tensor(trace, tensor, names)
        elif isinstance(tokens, Tokenizer):
            self._seed_vocabulary(trace, tokens)
        else:
            self._seed_first_input(trace, tokens)
        for step in trace.calls:
            self._follow(step)

    def of(self, value: Value) -> Marks:
        """A value's marks, in the shape that the kernel sees."""
        return self._marks.get(id(value), [])

    def text(self, mark: int) -> str:
        """What a mark stands for. A vocabulary is large, so its tokens are spelled on demand."""
        if mark == NONE:
            return ""
        token = self._tokens[mark]
        return visible(token if isinstance(token, str) else token[0].token(token[1]))

    def _follow(self, step: Step) -> None:
        for name, value in step.inputs.items():
            written = [(source.layout, self.of(source)) for _, source in value.sources]
            marks = self._given.get(id(value)) or tidy(
                [*self._seeded(value), *seen_through(value.layout, written)]
            )
            if name == "grad" and step.forward is not None:
                marks = tidy([*marks, *self._like(value, step.forward.outputs.get("out"))])
            self._marks[id(value)] = marks
        for name, value in step.outputs.items():
            self._marks[id(value)] = tidy([*self._seeded(value), *self._inherited(step, name)])

    def _inherited(self, step: Step, output: str) -> Iterator[Array]:
        value = step.outputs[output]
        # A gradient has the axes of what it is the gradient of.
        of = "table" if step.kernel == "embedding_backward" else output.removeprefix("grad_")
        if of != output:
            inputs = (step.forward.inputs if step.forward else {}) | step.inputs
            yield from self._like(value, inputs.get(of))
        if axes := signature(step, output):
            for name, letters in axes.inputs.items():
                if name == "targets":  # a row of logits belongs to the token before its target
                    continue
                for mark in self.of(step.inputs[name]):
                    if (moved := carried_over(mark, letters, axes.output)) is not None:
                        yield moved

    def _like(self, value: Value, twin: Value | None) -> Marks:
        return self.of(twin) if twin is not None and twin.array.shape == value.array.shape else []

    def _seeded(self, value: Value) -> Marks:
        seeds = [(layout, marks) for buffer, layout, marks in self._seeds if buffer is value.buffer]
        return seen_through(value.layout, seeds)

    # Where the labels start

    def _seed_tensor(self, trace: Trace, tensor: Tensor, names: Names) -> None:
        place = trace.locate(tensor) if isinstance(tensor, Tensor) else None
        if place is None:
            raise ValueError("save: each key of tokens= must be a tensor that the trace used")
        self._seeds.append((*place, self._marked(tensor.detach().numpy(), names, axes=(-1, -2))))
        if isinstance(names, Tokenizer):
            for step in _lookups(trace):
                if step.inputs["ids"].buffer is place[0]:
                    self._seed_table(step.inputs["table"], names)

    def _seed_vocabulary(self, trace: Trace, tokenizer: Tokenizer) -> None:
        """A tokenizer spells the ids that are looked up in the first table of its size."""
        size = tokenizer.vocab_size
        lookups = [step for step in _lookups(trace) if len(step.inputs["table"].array) == size]
        if not lookups:
            raise ValueError(
                f"save: the trace looks no ids up in a table of {size:,} tokens, so say what the "
                "tokenizer labels: tokens={tensor: tokenizer}"
            )
        table = lookups[0].inputs["table"]
        self._seed_table(table, tokenizer)
        for step in lookups:
            if step.inputs["table"].buffer is table.buffer:
                ids = step.inputs["ids"]
                self._given[id(ids)] = self._marked(ids.array, tokenizer, axes=())

    def _seed_table(self, table: Value, tokenizer: Tokenizer) -> None:
        if len(table.array) == tokenizer.vocab_size:
            marks = self._marked(table.array, tokenizer, axes=(-2,))
            self._seeds.append((table.buffer, table.layout, marks))

    def _seed_first_input(self, trace: Trace, names: Sequence[Any]) -> None:
        """A list names the ids that are looked up first, or else the rows of the first input."""
        ids = (step.inputs["ids"] for step in _lookups(trace))
        inputs = (v for step in trace for v in step.inputs.values() if not v.is_parameter)
        first = None if trace.dropped else next(chain(ids, inputs), None)
        if first is None:
            raise ValueError(
                "save: the trace does not hold its first input, so say what the tokens label: "
                "tokens={tensor: names}"
            )
        marks = self._marked(first.array, names, axes=(-2, -1))
        self._seeds.append((first.buffer, first.layout, marks))

    def _marked(self, array: Array, names: Names, axes: tuple[int, ...]) -> Marks:
        """New marks for each of an array's ids, or else for the first of ``axes`` that fits."""
        tokens: list[tuple[Tokenizer, int] | str]
        start = len(self._tokens)
        are_ids = array.dtype.kind == "i"
        if not isinstance(names, Tokenizer):
            tokens = [str(name) for name in np.array(list(names), object).flat]
        elif are_ids:
            known = range(names.vocab_size)
            tokens = [(names, n) if n in known else str(n) for n in array.ravel().tolist()]
        else:
            tokens = [(names, n) for n in range(names.vocab_size)]
            # A tied table and the logits must get the very same marks, or they would disagree.
            start = self._vocabularies.setdefault(id(names), start)

        mark = np.arange(start, start + len(tokens), dtype=np.int32)
        fitting = [a for a in axes if array.ndim >= -a and array.shape[a] == len(tokens)]
        if are_ids and len(tokens) == array.size:
            mark = mark.reshape(array.shape)
        elif fitting:
            mark = mark.reshape([-1 if a == fitting[0] else 1 for a in range(-array.ndim, 0)])
        else:
            raise ValueError(
                f"save: got {len(tokens):,} tokens for a tensor of shape {array.shape}; give one "
                "for each id (a list of lists for a batch), a tokenizer, or {tensor: names}"
            )
        self._tokens[start : start + len(tokens)] = tokens
        return tidy([mark])


def _lookups(trace: Trace) -> list[Step]:
    """The embedding steps, but for those that look up the positions 0, 1, 2, …."""
    return [
        step
        for step in trace.filter(kernel="embedding")
        if not any(maker.kernel == "arange" for maker in step.inputs["ids"].producers)
    ]
