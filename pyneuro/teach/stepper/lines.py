"""The line-by-line run of a definition for one entry, and the source that it runs through."""

import io
import keyword
import re
import tokenize
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import PurePath

from pyneuro.teach.explanation import Definition, Frame, Moment, Step
from pyneuro.teach.stepper.packing import Json, Table
from pyneuro.teach.stepper.parts import argument_name

_TOKEN_KINDS = {tokenize.COMMENT: "comment", tokenize.STRING: "string"}
_ONE_LINER = 3  # lines: the heading, the docstring and one statement
_SHORT = 6
_FORMULA_LENGTH = 120


class Lines:
    """Packs walks for the page, with the sources and texts that they share."""

    def __init__(self) -> None:
        self.sources: Table[Definition] = Table()
        self.texts: Table[str] = Table()

    def pack(self, moments: Sequence[Moment]) -> list[Json]:
        """One record for each moment. A variable is ``[name, value, whether it just changed]``."""
        last_seen: dict[Definition, dict[str, str]] = {}
        lines = []
        for moment in moments:
            depth = _depth_shown(moment.stack)
            frame = moment.stack[depth]
            before = last_seen.get(frame.definition, frame.variables)
            last_seen[frame.definition] = frame.variables
            variables = [
                (self.texts.add(name), self.texts.add(text), int(before.get(name) != text))
                for name, text in frame.variables.items()
            ]
            stack = " › ".join(outer.definition.name for outer in moment.stack[: depth + 1])
            inner = moment.stack[-1]
            helper = self.sources.add(inner.definition), inner.line
            lines.append(
                {
                    "source": self.sources.add(frame.definition),
                    "number": frame.line,
                    "helper": None if inner is frame else helper,
                    "stack": self.texts.add(stack),
                    "variables": variables,
                    "arithmetic": moment.arithmetic,
                    "skipped": moment.skipped,
                }
            )
        return lines

    def sources_json(self) -> list[Json]:
        return [
            {
                "name": definition.name,
                "file": "/".join(PurePath(definition.file).parts[-3:]),
                "first": definition.first_line,
                "lines": _coloured(definition.source),
            }
            for definition in self.sources.items()
        ]


def formula_of(step: Step, moments: Sequence[Moment]) -> str:
    """The equations of the definitions that a walk shows, outermost first, up to a line."""
    stacks = [moment.stack[: _depth_shown(moment.stack) + 1] for moment in moments]
    frames = [frame for level in zip_longest(*stacks) for frame in level if frame]
    equations = list(dict.fromkeys(line for f in frames for line in f.definition.equations))
    if step.is_generic or not equations:
        equations = _by_arguments(step).splitlines()
    least = 2 if equations[0].endswith(":") else 1  # a colon introduces the next paragraph
    while len(equations) > least and sum(map(len, equations)) > _FORMULA_LENGTH:
        equations.pop()
    return "\n".join(equations)


def _by_arguments(step: Step) -> str:
    """A step's own formula, in which tensors without a name are called as their heat maps are."""
    values = (*step.inputs.values(), *step.outputs.values())
    names = {value.title: value.name or argument_name(value) for value in values}
    titles = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)({titles})(?!\w)", lambda found: names[found[0]], step.formula)


def _depth_shown(stack: Sequence[Frame]) -> int:
    """The innermost call that is more than a helper.

    Nearly all of an LSTM's arithmetic happens inside ``add``, ``dot`` and ``sigmoid``, but it is
    the cell and its variables that the reader should see.
    """
    shown = 0
    for depth, frame in enumerate(stack):
        is_elsewhere = frame.definition.file != stack[shown].definition.file
        if len(frame.definition.source.splitlines()) > (_SHORT if is_elsewhere else _ONE_LINER):
            shown = depth
    return shown


def _coloured(source: str) -> list[list[tuple[str, str]]]:
    """Each line of some Python as pieces ``(kind, text)``."""
    lines = source.splitlines()
    pieces: list[list[tuple[str, str]]] = [[] for _ in lines]
    done = [0] * len(lines)
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        kind = "keyword" if keyword.iskeyword(token.string) else _TOKEN_KINDS.get(token.type)
        for row in range(token.start[0] - 1, token.end[0]) if kind else ():
            start = token.start[1] if row == token.start[0] - 1 else 0
            end = token.end[1] if row == token.end[0] - 1 else len(lines[row])
            pieces[row] += [("", lines[row][done[row] : start]), (str(kind), lines[row][start:end])]
            done[row] = end
    return [[*row, ("", line[end:])] for row, line, end in zip(pieces, lines, done, strict=True)]
