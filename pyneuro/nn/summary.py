"""Counting a model's parameters, part by part."""

import html
import math
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import groupby
from typing import Any, NamedTuple

from pyneuro.limits import in_units
from pyneuro.nn.module import Module
from pyneuro.nn.outline import in_outline


def summary(model: Module | Callable[..., Module], /, *args: Any, **kwargs: Any) -> Summary:
    """Count the parameters of a model, or of the one that ``model(*args, **kwargs)`` would be.

    In the second form no weight is allocated and no random number is drawn, whatever the size.
    """
    if isinstance(model, Module):
        if args or kwargs:
            raise TypeError("summary: a built model takes no more arguments; its class takes them")
        return Summary(model)
    if not callable(model):
        raise TypeError(f"summary: expected a module or its class, but got {type(model).__name__}")
    with in_outline():
        built = model(*args, **kwargs)
    if not isinstance(built, Module):
        raise TypeError(f"summary: the call must return a module, but gave {type(built).__name__}")
    return Summary(built)


class _Weight(NamedTuple):
    """One place where a parameter appears."""

    path: tuple[str, ...]
    home: tuple[str, ...]  # the first such place; if it is another, this one is tied to it
    shape: tuple[int, ...]
    itemsize: int
    trainable: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_tied(self) -> bool:
        return self.home != self.path


class Row(NamedTuple):
    """A line of the table. Under a folded run of blocks, it counts that part in all of them."""

    depth: int
    name: str
    description: str
    parameters: int
    bytes: int


class Summary:
    """The counts. It prints as a table, and ``counts["blocks.*.attention"]`` asks about a part."""

    def __init__(self, model: Module) -> None:
        self._kinds = {
            tuple(path.split(".")) if path else (): type(module).__name__
            for path, module in model.named_modules(remove_duplicate=False)
        }
        self._weights = list(_weights_of(model))
        distinct = [weight for weight in self._weights if not weight.is_tied]
        self.total, self.bytes = _totals(distinct)
        self.trainable = sum(weight.size for weight in distinct if weight.trainable)
        self.buffer_bytes = sum(x.numel() * x.dtype.itemsize for x in model.buffers())
        self.rows = [Row(0, self._kinds[()], "", self.total, self.bytes)]
        self.rows += self._rows_within([self._weights], 0)

    def count(self, *parts: str) -> int:
        """The parameters in any of these parts, each counted once.

        A part is a dotted path, as in ``named_parameters``, or the start of one. ``*`` stands for
        any one name, and ``**`` for any number of them.
        """
        sizes: dict[tuple[str, ...], int] = {}
        for part in parts or ("**",):
            pattern = part.split(".")
            if not any(_matches(path, pattern) for path in self._paths()):
                names = ", ".join(path[0] for path in self._paths() if len(path) == 1)
                raise KeyError(f"summary: there is no part {part!r}; paths start with {names}")
            sizes |= {w.home: w.size for w in self._weights if _matches(w.path, pattern)}
        return sum(sizes.values())

    def __getitem__(self, part: str) -> int:
        if not isinstance(part, str):
            raise TypeError(f"summary: a part is a dotted path such as '0.weight', not {part!r}")
        return self.count(part)

    def _paths(self) -> list[tuple[str, ...]]:
        return [*self._kinds, *(weight.path for weight in self._weights)]

    def _rows_within(self, copies: list[list[_Weight]], level: int) -> Iterator[Row]:
        """The rows for the members of a module, given the weights of each of its like copies."""
        members = [_by_name(weights, level) for weights in copies]
        for run in self._runs(members[0], level):
            alike = [member[name] for member in members for name in run]
            first, name = alike[0][0], _label(run)
            times = f" × {len(run)}" if len(run) > 1 else ""
            if len(first.path) == level + 1:
                yield _row(level + 1, name, _describe(first) + times, alike)
            else:
                yield _row(level + 1, name, self._kinds[first.path[: level + 1]] + times, alike)
                yield from self._rows_within(alike, level + 1)

    def _runs(self, members: dict[str, list[_Weight]], level: int) -> list[list[str]]:
        """The members' names, with numbered neighbours that are built alike put together."""

        def build(name: str) -> object:
            if not name.isdigit():
                return name
            kind = self._kinds.get(members[name][0].path[: level + 1])
            return kind, [
                (w.path[level + 1 :], w.shape, w.is_tied, w.trainable) for w in members[name]
            ]

        return [list(run) for _, run in groupby(members, build)]

    def _cells(self) -> list[tuple[str, ...]]:
        cells: list[tuple[str, ...]] = [("Part", "Kind or shape", "Parameters", "Share", "Memory")]
        for row in self.rows:
            share = row.parameters / (self.total or 1)
            numbers = f"{row.parameters:,}", _percent(share), in_units(row.bytes)
            cells.append(("  " * row.depth + row.name, row.description, *numbers))
        return cells

    def _footer(self) -> str:
        frozen = self.total - self.trainable
        notes = [f"{self.total:,} parameters"]
        notes.append(f"{frozen:,} of them frozen" if frozen else "all trainable")
        if self.buffer_bytes:
            notes.append(f"and {in_units(self.buffer_bytes)} of buffers")
        return ", ".join(notes)

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        header, *lines = [
            "  ".join(map("{:{}{}}".format, row, "<<>>>", widths, strict=True)) for row in cells
        ]
        rule = "─" * len(header)
        return "\n".join([header, rule, *lines, rule, self._footer()])

    def _repr_html_(self) -> str:
        """What Jupyter shows."""
        header, *rows = self._cells()
        body = "".join(_html_row("td", row) for row in rows)
        return (
            f'<table><caption style="caption-side: bottom">{self._footer()}</caption>'
            f"<thead>{_html_row('th', header)}</thead><tbody>{body}</tbody></table>"
        )


def _weights_of(model: Module) -> Iterator[_Weight]:
    homes: dict[int, tuple[str, ...]] = {}
    for name, x in model.named_parameters(remove_duplicate=False):
        path = tuple(name.split("."))
        yield _Weight(
            path, homes.setdefault(id(x), path), x.shape, x.dtype.itemsize, x.requires_grad
        )


def _matches(path: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether the path starts with names that fit the pattern."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches(path[skip:], pattern[1:]) for skip in range(len(path) + 1))
    return bool(path) and fnmatchcase(path[0], pattern[0]) and _matches(path[1:], pattern[1:])


def _by_name(weights: list[_Weight], level: int) -> dict[str, list[_Weight]]:
    return {name: list(group) for name, group in groupby(weights, lambda w: w.path[level])}


def _totals(weights: list[_Weight]) -> tuple[int, int]:
    return sum(w.size for w in weights), sum(w.size * w.itemsize for w in weights)


def _row(depth: int, name: str, description: str, alike: list[list[_Weight]]) -> Row:
    distinct = [weight for weights in alike for weight in weights if not weight.is_tied]
    return Row(depth, name, description, *_totals(distinct))


def _label(run: list[str]) -> str:
    return ", ".join(run if len(run) <= 3 else [*run[:2], "…", run[-1]])


def _describe(weight: _Weight) -> str:
    if weight.is_tied:
        return "tied to " + ".".join(weight.home)
    return f"{weight.shape}{'' if weight.trainable else ', frozen'}"


def _percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def _html_row(tag: str, cells: Sequence[str]) -> str:
    sides = "left", "left", "right", "right", "right"
    parts = [
        f'<{tag} style="text-align: {side}; white-space: pre">{html.escape(cell)}</{tag}>'
        for cell, side in zip(cells, sides, strict=True)
    ]
    return f"<tr>{''.join(parts)}</tr>"
