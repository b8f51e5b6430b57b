"""Everything that a page shows, as plain data of bounded size."""

from dataclasses import replace
from pathlib import PurePath

from pyneuro.teach.explanation import Step, Trace
from pyneuro.teach.stepper.allowance import has_quick_terms, lines_each, walked_parts
from pyneuro.teach.stepper.attention import by_head
from pyneuro.teach.stepper.bars import Ranking
from pyneuro.teach.stepper.graph import Graph
from pyneuro.teach.stepper.labels import Labels, Tokens, visible
from pyneuro.teach.stepper.lines import Lines, formula_of
from pyneuro.teach.stepper.maps import HeatMap, Window
from pyneuro.teach.stepper.optimizers import by_parameter
from pyneuro.teach.stepper.overview import Overview
from pyneuro.teach.stepper.packing import Arrays, Json, Table
from pyneuro.teach.stepper.parts import Part, Scene, by_output
from pyneuro.teach.stepper.recurrent import by_time

MOST_STEPS = 600
MOST_PARTS = 1_500
ARRAY_BYTES = 4_800_000
WINDOWS = ((128, 256), (64, 128), (64, 64), (64, 32), (32, 32), (32, 16), (16, 16), (8, 8), (4, 4))
_MOST_TERMS = 7


def contents(
    trace: Trace,
    tokens: Tokens | None,
    outcome: Ranking | None,
    overview: Overview | None,
    callers: bool,
) -> Json:
    """The data that the page's scripts draw."""
    labels = Labels(trace.whole, tokens)
    scenes: list[Scene] = []
    parts: list[Part] = []
    for step in trace[:MOST_STEPS]:
        if len(parts) < MOST_PARTS:
            scenes.append(_scene(step, labels))
            parts += scenes[-1].parts
    steps = list(trace[: len(scenes)])
    maps = [made for part in parts for made in part.maps]
    packer = _Packer(Graph(steps), walked_parts(steps, scenes), _largest_window(maps), callers)
    packed = [packer.step(step, scene) for step, scene in zip(steps, scenes, strict=True)]

    notes = [note for scene in scenes for note in scene.notes]
    if trace.dropped:
        notes.append(f"The trace ran out of room, and let its first {trace.dropped:,} steps go.")
    if len(trace) > len(steps):
        notes.append(
            f"Only the first {len(steps):,} of the {len(trace):,} steps are here. "
            f"For the next, save trace[{len(steps)}:]."
        )
    if any(made.stored(packer.window).size < made.matrix.size for made in maps):
        notes.append("Of a large matrix, only a window round the worked entry is here.")
    if any(made.is_slice for made in maps):
        notes.append("Of a stack of matrices, such as a batch, only one is here.")
    if len(packer.walked) < len(parts):
        notes.append("Some heads, time steps or results are not worked through line by line.")

    if outcome is not None:
        outcome = replace(outcome, labels=list(map(visible, outcome.labels)))
    return {
        "steps": packed,
        "nodes": packer.graph.to_json(),
        "outcome": outcome and outcome.to_json(packer.arrays),
        "overview": overview and overview.to_json(steps, packer.arrays),
        "notes": list(dict.fromkeys(notes)),
        "sources": packer.lines.sources_json(),
        "labels": packer.axes.items(),
        "texts": packer.lines.texts.items(),
        "arrays": packer.arrays.to_json(),
    }


def _scene(step: Step, labels: Labels) -> Scene:
    if step.kernel in ("sgd_step", "adam_step", "clip_norm"):
        return by_parameter(step, labels)
    if "attention" not in step.kernel and "scan" not in step.kernel:
        return by_output(step, labels)
    if not all(value.array.size for value in step.inputs.values()):
        return Scene("", [])
    return by_head(step, labels) if "attention" in step.kernel else by_time(step, labels)


def _largest_window(maps: list[HeatMap]) -> Window:
    for window in WINDOWS:
        arrays = Arrays()
        for made in maps:
            arrays.add(made.stored(window))
        if arrays.size() <= ARRAY_BYTES:
            break
    return window


class _Packer:
    """Turns steps into plain data."""

    def __init__(self, graph: Graph, walked: set[Part], window: Window, callers: bool) -> None:
        self.graph, self.walked, self.window, self.callers = graph, walked, window, callers
        self.arrays, self.lines = Arrays(), Lines()
        self.axes: Table[tuple[str, ...]] = Table()

    def step(self, step: Step, scene: Scene) -> Json:
        parts = [self._part(step, part) for part in scene.parts]
        parts = parts or [{"name": "", "maps": [], "lines": [], "entry": "", "formula": ""}]
        # A part without lines of its own shows those of the step's first walk, unlit.
        if example := next((part for part in parts if part["lines"]), None):
            formula, source = example["formula"], example["lines"][0]["source"]
        else:
            formula, source = formula_of(step, []), self.lines.sources.add(step.definitions[0])
        for part in parts:
            if not part["lines"]:
                part |= {"formula": formula, "source": source}
        origin = step.origin
        caller = f"{PurePath(origin.file).name}:{origin.line}  {origin.code}"
        return {
            "number": step.number,
            "phase": step.phase,
            "node": self.graph.node_of(step),
            "layer": step.layer,
            "title": step.title,
            "caller": caller if self.callers else "",
            "part_name": scene.part_name,
            "parts": parts,
            "chart": scene.chart and scene.chart.to_json(self.arrays),
        }

    def _part(self, step: Step, part: Part) -> Json:
        moments, ranking = [], part.ranking
        if part in self.walked:
            moments = step.walk(part.output, part.index, lines_each(len(self.walked)))
            if part.lists_terms and has_quick_terms(step, part):
                ranking = _terms(step, part)
        worked = next(made for made in part.maps if made.worked)
        return {
            "name": part.name,
            "maps": [made.to_json(self.window, self.arrays, self.axes) for made in part.maps],
            "entry": worked.chosen_entry(),
            "formula": moments and formula_of(step, moments),
            "lines": self.lines.pack(moments),
            "terms": ranking and ranking.to_json(self.arrays),
        }


def _terms(step: Step, part: Part) -> Ranking | None:
    """The largest terms of the worked entry, if it is a sum."""
    why = step.why(part.output, part.index)
    if not why.is_sum or len(why.terms) < 3:
        return None
    terms = why.terms[:_MOST_TERMS]
    shown = "" if len(terms) == len(why.terms) else f"the largest {len(terms)} of "
    return Ranking(
        "Why? It is a sum",
        [term.arithmetic if term.entry is None and term.terms else term.name for term in terms],
        [term.value for term in terms],
        f"{shown}its {len(why.terms):,} terms",
        gradient=step.phase == "backward",
    )
