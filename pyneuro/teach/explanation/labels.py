"""What to call an array. Names belong to memory, so they are found from any view of it."""

from dataclasses import dataclass, field
from enum import IntEnum, auto

from pyneuro.teach.explanation.layout import Index, Layout

_MOST_LABELS = 8


class Rank(IntEnum):
    """The kinds of name that a tensor can have. Of several, the highest is used."""

    GRADIENT = auto()  # on its way back through the graph
    LOCAL = auto()  # a variable of a function that the block called
    VARIABLE = auto()  # a variable of the block's own
    GRAD = auto()  # a tensor's .grad
    PARAMETER = auto()


@dataclass(frozen=True)
class Label:
    """A tensor as the user knows it: its shape within a buffer, and what it is called."""

    layout: Layout
    rank: Rank
    called: str | View
    """Its name, or else the tensor whose gradient it is."""
    version: int = field(default=0, compare=False)
    """The buffer's, when the name was learnt."""

    def text(self, nicknames: bool) -> str | None:
        """The name. A gradient's follows its tensor's, which may be learnt only later."""
        if isinstance(self.called, str):
            return self.called
        layout = self.called.layout
        of, whole = self.called.known_as(nicknames, as_gradient=False)
        if of is None or not (whole == layout or layout.size == 1):
            return None
        of = part_name(of, whole, layout)
        return f"{of}.grad" if self.rank == Rank.GRAD else f"∂L/∂{of}"


@dataclass(eq=False)
class Buffer:
    """One allocation. All the views of it share this."""

    labels: list[Label] = field(default_factory=list)
    version: int = 0
    """How many steps have written to it."""
    nickname: str | None = None
    """For when it has no name: "step3", say, after the step that last wrote it."""
    home: Layout | None = None
    """The layout that goes with the nickname."""
    has_users_shape: bool = False

    def view(self, layout: Layout) -> View:
        """An array in this memory, as it is now."""
        return View(self, layout, self.version, self.nickname)

    def label(self, layout: Layout, rank: Rank, called: str | View) -> None:
        """Learn a name for a tensor in this memory."""
        label = Label(layout, rank, called, self.version)
        rivals = [old for old in self.labels if (old.layout, old.rank) == (layout, rank)]
        if not rivals or (rank == Rank.GRADIENT and label not in rivals):
            self.labels.append(label)
            if len(self.labels) > _MOST_LABELS:  # a loop may take slice after slice
                self.labels.remove(min(self.labels[1:], key=lambda old: old.rank))

    def shape_like(self, layout: Layout) -> None:
        """Learn of a tensor here. Its shape means more to the user than the kernel's rows do."""
        if not self.has_users_shape and (self.home is None or layout.is_reshape_of(self.home)):
            self.home, self.has_users_shape = layout, True


@dataclass(frozen=True, eq=False)
class View:
    """An array's place in memory, at one moment."""

    buffer: Buffer
    layout: Layout
    version: int
    nickname: str | None

    def labels(self) -> list[Label]:
        """The labels that apply, the best first."""

        def merit(label: Label) -> tuple[bool, bool, bool, Rank]:
            same_size = label.layout.size == self.layout.size
            return label.rank >= Rank.GRAD, same_size, label.layout == self.layout, label.rank

        # A sum that is divided in place to become ``loss`` was not yet the loss.
        return [
            label
            for label in sorted(self.buffer.labels, key=merit, reverse=True)
            if label.layout.holds(self.layout)
            and (label.version <= self.version or self.nickname is None)
        ]

    def known_as(self, nicknames: bool, as_gradient: bool = True) -> tuple[str | None, Layout]:
        """The name and layout of the tensor that this is, or is part of."""
        for label in self.labels():
            if (as_gradient or isinstance(label.called, str)) and (name := label.text(nicknames)):
                return name, label.layout
        home = self.buffer.home
        if home is not None and home.holds(self.layout):
            return self.nickname if nicknames else None, home
        return None, self.layout


def subscript(name: str, index: Index) -> str:
    """Such as ``w[2, 0]``."""
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def part_name(name: str, whole: Layout, part: Layout) -> str:
    """Such as "p" for the whole of p, "pᵀ", "p[0]" for one entry, and otherwise "p[…]"."""
    if whole.is_reshape_of(part) or len(whole.span) == 1:
        return name
    if whole.transposed().is_reshape_of(part):
        return f"{name}ᵀ"
    index = whole.locate(part.offset) if len(part.span) == 1 else None
    return f"{name}[…]" if index is None else subscript(name, index)
