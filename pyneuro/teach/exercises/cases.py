"""An exercise's cases, smallest first, and how a failing one is made rounder."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pyneuro.teach.exercises.attempts import Arguments, Attempt, Marker, parameter_names
from pyneuro.teach.exercises.catalogue import Exercise
from pyneuro.teach.exercises.inputs import NUMBERS, Draw

LONGEST_AXIS = (0, 17, 6, 5, 3)
"""By the number of axes. 17 is one more than a loop that takes 16 entries at a time can finish."""
CASES_A_ROUND = 200
FEWEST_CASES_A_SIZE = 3


@dataclass(frozen=True)
class Case:
    """One input, kept as the picks that built it, so that they can be changed one by one."""

    exercise: Exercise
    sizes: tuple[int, ...]
    scores: Sequence[float]
    picks: Sequence[int]

    def arguments(self) -> Arguments:
        return self.exercise.build(Draw(self.picks, self.scores), *self.sizes)


def cases(exercise: Exercise) -> Iterator[Case]:
    """The same cases every time: ordinary numbers at every size, then each kind of extreme."""
    axes = _axes(exercise)
    every_size = itertools.product(range(1, LONGEST_AXIS[axes] + 1), repeat=axes)
    ascending = sorted(every_size, key=lambda sizes: (math.prod(sizes), sum(sizes)))
    share = max(FEWEST_CASES_A_SIZE, CASES_A_ROUND // len(ascending))
    chance = random.Random(0)
    for scores in (NUMBERS, *exercise.extremes):
        for sizes in ascending:
            # A small input often hides a fault by luck, and costs little, so it gets more tries.
            for _ in range(3 * share if 0 < math.prod(sizes) <= 4 else share):
                yield _random_case(exercise, sizes, scores, chance)


def square_cases(exercise: Exercise, size: int, number: int) -> list[Arguments]:
    """Inputs whose axes are all one size, on which mixing up two axes still gives an answer."""
    sizes, chance = (size,) * _axes(exercise), random.Random(0)
    return [_random_case(exercise, sizes, NUMBERS, chance).arguments() for _ in range(number)]


def roundest(case: Case, failure: Attempt, marker: Marker) -> Attempt:
    """Swap each number for a rounder one, for as long as the function fails in the same way."""
    improved = True
    while improved:
        improved = False
        for i in range(len(case.picks)):
            for rounder in range(case.picks[i]):
                simpler = replace(case, picks=[*case.picks[:i], rounder, *case.picks[i + 1 :]])
                attempt = marker.attempt(simpler.arguments())
                if attempt.fault == failure.fault and type(attempt.error) is type(failure.error):
                    case, failure, improved = simpler, attempt, True
                    break
    return failure


def _axes(exercise: Exercise) -> int:
    return len(parameter_names(exercise.build)) - 1


def _random_case(
    exercise: Exercise, sizes: tuple[int, ...], scores: Sequence[float], chance: random.Random
) -> Case:
    draw = Draw(chance, scores)
    exercise.build(draw, *sizes)
    return Case(exercise, sizes, scores, draw.picks)
