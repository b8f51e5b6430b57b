"""Which definitions worked out a number, and the equations in their docstrings."""

import inspect

from pyneuro.backends import Kernels
from pyneuro.backends.python import elementwise, kernels
from pyneuro.teach.explanation import notation
from pyneuro.teach.explanation.definitions import Definition, definition_of
from pyneuro.teach.explanation.jobs import last_share
from pyneuro.teach.explanation.numbers import Number, ancestry
from pyneuro.teach.explanation.slices import job_for
from pyneuro.teach.explanation.values import Entry
from pyneuro.teach.explanation.working import QUICK, work
from pyneuro.teach.explanation.worksheet import Call
lazy from pyneuro.teach.explanation.steps import Step

_EVERYDAY = ("elementwise.py", "matmul.py", "reductions.py")


def rules_of(step: Step) -> tuple[tuple[str, ...], tuple[Definition, ...]]:
    """A step's formulas and definitions, found by working out one entry of each result."""
    formulas: dict[str, None] = {}
    definitions: dict[Definition, None] = {}
    kinds = {value.role: value for value in reversed(step.results)}
    for value in reversed(kinds.values()):
        if value.array.size:
            # The last entry, because a scan's first state is given and not worked out.
            last = tuple(size - 1 for size in value.array.shape)
            job = last_share(job_for(Entry(value, last, step)))
            if job.size <= 4 * QUICK:
                result = work(step, job)
                formulas |= dict.fromkeys(formulas_for(result, value.title))
                definitions |= dict.fromkeys(_definitions_for(result))
    if not definitions:
        definitions[definition_of(getattr(kernels, step.kernel).__code__)] = None
    promise = inspect.getdoc(getattr(Kernels, step.kernel)) or ""
    return tuple(formulas or promise.splitlines()[:1]), tuple(definitions)


def _calls_behind(result: Number) -> list[Call]:
    """The calls of definitions that had a part in a result, in the order in which they began."""
    used = {number.call for number in ancestry(result) if number.call}
    used = {outer for call in used for outer in call.stack()}
    return [call for call in result.sheet.calls if call in used and not call.is_plumbing]


def _definitions_for(result: Number) -> list[Definition]:
    """The definitions that worked out a number."""
    codes = [call.code for call in _calls_behind(result)]
    if not codes and result.function is not None:  # one of Python's operators, or of scalar.py
        codes = [getattr(result.function, "__code__", elementwise.each.__code__)]
    return list(dict.fromkeys(map(definition_of, codes)))


def formulas_for(result: Number, name: str) -> list[str]:
    """The equations behind a number. Those of small helpers, such as ``add``, go without saying."""
    calls = _calls_behind(result)
    if not calls:
        return [f"{name} = {notation.expression(result, notation.array_title)}"]
    chosen = {
        definition_of(call.code): None
        for call in calls
        if not (call.is_inner and call.code.co_filename.endswith(_EVERYDAY))
    }
    first = next(iter(chosen))
    equations = [line for definition in chosen for line in definition.equations]
    return equations[:3] or (first.formula or f"The function {first.name}.").splitlines()
