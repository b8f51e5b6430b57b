"""The tree that a beam search explored."""

from collections.abc import Callable, Sequence

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from pyneuro.plots.arrays import Values, floats
from pyneuro.plots.canvas import figure_of, note
from pyneuro.plots.diagrams import box_size, diagram
from pyneuro.plots.labels import label, number
from pyneuro.plots.layout import spread
from pyneuro.plots.style import BLUE, GREEN, GREY, INK, MISSING, ORANGE
lazy from pyneuro.models.decoding import Candidate

_STEPS, _CANDIDATES = 10, 12
_BETWEEN = 0.5  # inches from one step to the next


def plot_beam_tree(
    tree: Sequence[Sequence[Candidate]],
    tokens: Sequence[object] | Callable[[int], object] = str,
    *,
    prompt: str = "start",
    answer: Values = (),
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw one of ``generate``'s trees: each candidate's token, and the log P of its whole path.

    ``tokens`` names the ids: a list, or a function such as ``tokenizer.token``. The path that
    spells ``answer``, the ids that follow the prompt, is drawn bold.
    """
    if not tree or not all(tree):
        raise ValueError("plot_beam_tree: the tree is empty; pass one of generate(...).trees")
    name = tokens if callable(tokens) else tokens.__getitem__
    steps = tree[:_STEPS]
    bold = _path(steps, floats("plot_beam_tree: answer", answer, 1, empty=True).tolist())

    # Column 0 is the prompt. Each dict goes from a candidate's index in its step.
    texts: list[dict[int | None, list[str]]] = [{None: [label(prompt, 16)]}]
    heights: list[dict[int | None, float]] = [{None: 0.0}]
    tall = box_size(["token", "score"])[1]
    for step in steps:
        above = heights[-1]
        shown = [index for index, one in enumerate(step) if one.parent in above][:_CANDIDATES]
        shown.sort(key=lambda index: above[step[index].parent])  # so that no arrows cross
        if shown:
            wishes = [above[step[index].parent] for index in shown]
            heights.append(
                dict(zip(shown, spread(wishes, [tall - 0.08] * len(shown)), strict=True))
            )
            texts.append(
                {i: [label(name(step[i].token), 12), number(step[i].score)] for i in shown}
            )
    wide = [max(box_size(lines)[0] for lines in column.values()) for column in texts]
    lefts = [sum(wide[:depth]) + depth * _BETWEEN for depth in range(len(wide))]
    every = [height for column in heights for height in column.values()]
    top = min(every) - tall / 2

    with diagram(ax, title, lefts[-1] + wide[-1], max(every) + tall / 2 - top) as sheet:
        sheet.box((wide[0] / 2, -top), (wide[0], tall), texts[0][None], "white", INK)
        for depth in range(1, len(heights)):
            for index, candidate in enumerate(steps[depth - 1]):
                if index not in heights[depth]:
                    continue
                y = heights[depth][index] - top
                fill, edge, ink = _colors(candidate)
                centre = lefts[depth] + wide[depth] / 2, y
                sheet.box(centre, (wide[depth], tall), texts[depth][index], fill, edge, ink)
                start = lefts[depth] - _BETWEEN, heights[depth - 1][candidate.parent] - top
                stops = [start, (lefts[depth] - 0.12, y), (lefts[depth], y)]
                if (depth - 1, index) in bold:
                    sheet.arrow(stops, color=ORANGE, linewidth=3)
                else:
                    sheet.arrow(stops, color=MISSING if edge == MISSING else GREY)
        drawn, total = len(every) - 1, sum(map(len, tree))
        note(
            sheet.ax,
            "each number is the log P of the path so far",
            "blue goes on, green is finished, grey is dropped",
            f"the first {drawn} of {total:,} candidates" if drawn < total else "",
        )
    return figure_of(sheet.ax)


def _colors(candidate: Candidate) -> tuple[str, str, str]:
    """Fill, edge and ink."""
    if candidate.finished:
        return "#c9ecdf", GREEN, INK
    return ("#e1f0fa", BLUE, INK) if candidate.kept else ("white", MISSING, GREY)


def _path(steps: Sequence[Sequence[Candidate]], answer: list[float]) -> set[tuple[int, int]]:
    """The (step, index) of each candidate along ``answer``."""
    path = set()
    parent = None
    for depth, (step, token) in enumerate(zip(steps, answer, strict=False)):
        matches = [i for i, one in enumerate(step) if (one.parent, one.token) == (parent, token)]
        if not matches:  # the rest is padding
            break
        parent = matches[0]
        path.add((depth, parent))
    if answer and not path:
        raise ValueError(
            "plot_beam_tree: the answer is not in the tree; leave out the prompt's ids"
        )
    return path
