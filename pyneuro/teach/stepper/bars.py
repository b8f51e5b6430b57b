"""What the page draws as bars."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyneuro.teach.stepper.packing import Arrays, Json


@dataclass(frozen=True)
class Ranking:
    """A few labelled numbers, such as the terms of a sum or the likeliest next tokens."""

    title: str
    labels: Sequence[str]
    values: Sequence[float]
    detail: str = ""
    gradient: bool = False

    def to_json(self, arrays: Arrays) -> Json:
        return {**vars(self), "labels": list(self.labels), "values": arrays.add(self.values)}


@dataclass(frozen=True)
class Chart:
    """A size at each time step. ``parts[t]`` is the part of the step that shows time t."""

    title: str
    labels: Sequence[str]
    values: Sequence[float]
    detail: str
    parts: Sequence[int]

    def to_json(self, arrays: Arrays) -> Json:
        return {**vars(self), "values": arrays.add(self.values)}
