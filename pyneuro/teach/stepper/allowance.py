"""Which parts of a large trace are worked through line by line, so that a page is soon made."""

from collections.abc import Sequence
from math import prod

from pyneuro.teach.explanation import Step
from pyneuro.teach.explanation.jobs import last_share
from pyneuro.teach.explanation.slices import job_for
from pyneuro.teach.stepper.parts import Part, Scene

FIRST_PARTS = 200_000
"""The numbers that may be followed through the definitions, to give each step one walk."""
ALL_PARTS = 100_000
"""Further heads, time steps and parameters are walked only until this many have been."""
ALL_LINES = 9_000
MOST_LINES = 60
_OVERHEAD = 100  # what even the smallest walk costs, in numbers
_LONGEST_SUM = 5_000


def walked_parts(steps: Sequence[Step], scenes: Sequence[Scene]) -> set[Part]:
    """Each step's first part, and then the others as far as they are early and cheap."""
    costs = {
        part: (n, _cost(step, part))
        for step, scene in zip(steps, scenes, strict=True)
        for n, part in enumerate(scene.parts)
    }
    walked, spent = set(), 0
    for part in sorted(costs, key=lambda part: (prod(costs[part]), costs[part])):
        n, cost = costs[part]
        if spent + cost <= (ALL_PARTS if n else FIRST_PARTS):
            walked.add(part)
            spent += cost
    return walked


def lines_each(walks: int) -> int:
    """The most lines of one walk."""
    return min(MOST_LINES, ALL_LINES // max(1, walks))


def has_quick_terms(step: Step, part: Part) -> bool:
    """Whether the terms of the worked entry can be listed without much work."""
    return job_for(step.entry(part.output, part.index)).size <= _LONGEST_SUM


def _cost(step: Step, part: Part) -> int:
    return _OVERHEAD + last_share(job_for(step.entry(part.output, part.index))).size
