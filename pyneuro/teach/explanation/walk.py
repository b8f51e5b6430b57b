"""A walk through the definition for one number, line by line, as a debugger would show it."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import dropwhile

from pyneuro.teach.explanation import notation, terms
from pyneuro.teach.explanation.definitions import Definition, definition_of
from pyneuro.teach.explanation.jobs import last_share
from pyneuro.teach.explanation.numbers import Number, ancestry, plain
from pyneuro.teach.explanation.slices import job_for
from pyneuro.teach.explanation.values import Entry
from pyneuro.teach.explanation.working import work
from pyneuro.teach.explanation.worksheet import Call


@dataclass(frozen=True)
class Frame:
    """One call of a definition, at one moment."""

    definition: Definition
    line: int
    """The line's number in the definition's file."""
    variables: dict[str, str]


@dataclass(frozen=True)
class Moment:
    """One operation of the definition, just as it is done."""

    stack: tuple[Frame, ...]
    """The calls under way, from the outermost inwards."""
    arithmetic: str
    skipped: int
    """How many operations were left out just before this one."""

    @property
    def definition(self) -> Definition:
        return self.stack[-1].definition

    @property
    def line(self) -> int:
        return self.stack[-1].line

    @property
    def variables(self) -> dict[str, str]:
        return self.stack[-1].variables


def walk(entry: Entry, limit: int) -> list[Moment]:
    """The operations that one entry depends on. Long loops show their first turns and their last.

    The first run finds out which operations matter, and the second stops to look at those.
    """
    step, job = entry.step, last_share(job_for(entry))
    assert step is not None
    if limit < 1:
        raise ValueError(f"walk: limit must be at least 1, but got {limit}")
    operations = ancestry(work(step, job))
    operations = list(dropwhile(_is_preparation, operations)) or operations
    wanted = _choose(operations, limit)
    stacks: dict[int, tuple[Frame, ...]] = {}

    def look(number: Number) -> None:
        if number.serial in wanted:
            stacks[number.serial] = _stack(number.call)

    work(step, job, look)
    moments, previous = [], -1
    for position, number in enumerate(operations):
        if number.serial in wanted:
            stack = stacks.get(number.serial) or _stack(number.call or number.sheet.calls[0])
            moments.append(Moment(stack, _arithmetic(number), position - previous - 1))
            previous = position
    return moments


def _is_preparation(number: Number) -> bool:
    """Whether an operation is outside every definition, as counting an optimiser's steps is."""
    return number.call is not None and number.call.is_plumbing and not number.call.is_inner


def _choose(operations: list[Number], limit: int) -> set[int]:
    """The serial numbers of the operations to show."""
    by_line: defaultdict[object, list[int]] = defaultdict(list)
    paths: dict[Call | None, tuple[object, ...]] = {None: ()}
    for number in operations:
        call = number.call
        if call is not None and call not in paths:
            paths[call] = tuple((outer.code, outer.called_from) for outer in call.stack())
        by_line[paths[call], number.line, number.operation].append(number.serial)
    result = operations[-1]
    examples = {number.serial for number in terms.featured(result).values()} | {result.serial}
    for turns in (limit, 8, 4, 2, 1, 0):
        chosen = examples.union(*(serials[:turns] + serials[-1:] for serials in by_line.values()))
        if len(chosen) <= limit:
            break
    return set(sorted(chosen)[-limit:])


def _stack(call: Call | None) -> tuple[Frame, ...]:
    calls = call.stack() if call else []
    return tuple(map(_frame, [outer for outer in calls if not outer.is_plumbing] or calls[-1:]))


def _frame(call: Call) -> Frame:
    code, frame = call.code, call.frame
    held = frame.f_locals if frame else dict(zip(code.co_varnames, call.args, strict=False))
    variables = {name: notation.listed(value) for name, value in held.items()}
    line = frame.f_lineno if frame else code.co_firstlineno
    return Frame(definition_of(code), line, variables)


def _arithmetic(number: Number) -> str:
    """One operation on its own, such as "exp(−1) = 0.368"."""
    if number.operation == notation.LOOK_UP:
        done = notation.expression(number, notation.short_name)
    else:
        values = tuple(Number(number.sheet, plain(x)) for x in number.operands)
        alone = Number(number.sheet, number.value, number.operation, values)
        done = notation.expression(alone, notation.numeral)
    return f"{done} = {notation.numeral(number)}"
