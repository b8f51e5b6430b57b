"""Captures a program, and requires the bits of a plain call from its recording and its replay.

The inputs that require grad are parameters, which the function finds among its globals, and the
others are arguments. It returns only what no later statement reads, which leaves the rest as
temporaries for capture to fuse and overwrite.
"""

import re
from functools import lru_cache

import numpy as np

import pyneuro as pn
from tests.capture.counting import count_replays
from tests.differential.differences import Difference
from tests.differential.trace import same_bits

_READS_VALUES = re.compile(
    r"\.(tolist|nonzero|masked_select|unique|bincount|histc|histogram|equal|allclose|one_hot"
    r"|multinomial|bernoulli_?)\(|median\(\)|repeat_interleave\([xt]|\d\[[^=]*\b[xt]\d"
)
"""The operations that capture may refuse, because Python needs a tensor's values for them."""


def first_fault(engine, program, tally):
    plain, capturing = _Step(engine, program), _Step(engine, program)
    capturing.function = pn.capture(capturing.function)
    calls = ("recording", program), ("replay", program.with_values(_other_values))
    for stage, version in calls:
        where = f"{engine.name}'s {stage}", len(program.statements) - 1
        expected, expected_error = plain.call(version)
        with count_replays() as replays:
            found, error = capturing.call(version)
        tally.compared[where[0]] += len(expected) or 1
        if isinstance(error, pn.CaptureError) and _READS_VALUES.search(
            capturing.blamed_line(error)
        ):
            tally.excused[where[0], "Python needs a tensor's values"] += 1
            return None
        if type(error) is not type(expected_error):
            return Difference(*where, "error", "", expected_error, error)
        if error:
            return None
        for name in {**expected, **found}:
            ours, theirs = expected.get(name), found.get(name)
            if ours is None or theirs is None or not same_bits(_one_nan(ours), _one_nan(theirs)):
                return Difference(*where, "bits", name, ours, theirs)
    tally.replays += len(replays)
    return None


def _other_values(values):
    """Moving the entries along keeps indices in range."""
    moved = np.roll(values, 1)
    return moved * 0.75 if values.dtype.kind == "f" else moved


def _one_nan(values):
    """Which of two NaNs survives a sum depends on the order of the operands, and means nothing."""
    return np.where(np.isnan(values), np.nan, values) if values.dtype.kind == "f" else values


class _Step:
    """The program as a function."""

    def __init__(self, engine, program):
        self.engine = engine
        with engine.running():
            self.parameters = {x.name: engine.tensor(x) for x in program.inputs if x.requires_grad}
        read = {name for x in program.statements if not x.is_backward for name in x.operands}
        written = {x.operands[0] for x in program.statements if x.operands and not x.results}
        made = [name for statement in program.statements for name in statement.results]
        self.returned = [name for name in made if name not in read or name in written]
        self.lines = [
            f"def step({', '.join(x.name for x in program.inputs if not x.requires_grad)}):",
            *(f"{name} = parameters[{name!r}]; {name}.grad = None" for name in self.parameters),
            *map(str, program.statements),
            f"return [{', '.join(self.returned)}]",
        ]
        names = {**engine.globals, "parameters": self.parameters}
        exec(_compiled("\n    ".join(self.lines)), names)
        self.function = names.pop("step")

    def blamed_line(self, error):
        number = re.match(r"<program>, line (\d+)", str(error))
        return self.lines[int(number[1]) - 1] if number else ""

    def call(self, program):
        """All that can be seen afterwards, and the error if there was one."""
        engine = self.engine
        with engine.running():
            arguments = {x.name: engine.tensor(x) for x in program.inputs if not x.requires_grad}
            for input in program.inputs:
                if input.requires_grad:
                    engine.write(self.parameters[input.name], input.values)
            try:
                results = self.function(*arguments.values())
                engine.synchronize()
            except Exception as error:
                return {}, error
        seen = {**arguments, **self.parameters, **dict(zip(self.returned, results, strict=True))}
        seen |= {f"{name}.grad": x.grad for name, x in self.parameters.items()}
        return {name: engine.read(x) for name, x in seen.items() if x is not None}, None


@lru_cache(maxsize=1)
def _compiled(source):
    return compile(source, "<program>", "exec")
