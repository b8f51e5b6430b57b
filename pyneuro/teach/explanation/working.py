"""Runs a slice of a step through the Python definition, on numbers that record."""

from collections import defaultdict
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from pyneuro.backends import Array
from pyneuro.backends.python import kernels
from pyneuro.teach.exercises.rebinding import Definitions
from pyneuro.teach.explanation import notation
from pyneuro.teach.explanation.jobs import Cut, Job, Setting, Share, Slice, Split
from pyneuro.teach.explanation.numbers import UNNEEDED, Number, ancestry
from pyneuro.teach.explanation.twins import Entries, Twins
from pyneuro.teach.explanation.values import Entry
from pyneuro.teach.explanation.worksheet import Worksheet, operands_in
lazy from pyneuro.teach.explanation.steps import Step

MOST_NUMBERS = 1_000_000
"""Each takes about a kilobyte to record, with what is made from it."""
QUICK = 50_000
"""The size of a job that is done unasked, in printing a step."""


def work(step: Step, job: Job, watch: Callable[[Number], None] | None = None) -> Number:
    """The number that a job is about, with the whole tree of its arithmetic."""
    if isinstance(job, Slice) and job.size > MOST_NUMBERS:
        raise ValueError(
            f"why: this entry of {step.kernel} depends on {job.size:,} numbers, and at most "
            f"{MOST_NUMBERS:,} can be followed; explain a smaller batch"
        )
    sheet = Worksheet(watch)
    if isinstance(job, Split):
        result = Twins(sheet, step.replacements, {}).of(job.combine)(_parts(sheet, step, job))
    else:
        result = _run(sheet, step, job, use_masks=True)
        if result is UNNEEDED:  # a changed definition looks further than the built-in one
            sheet = Worksheet(watch)
            result = _run(sheet, step, job, use_masks=False)
    sheet.name_the_numbers()
    output = job.output if isinstance(job, Slice) else ""
    result = _as_a_result(sheet, result, output)
    _tell_namesakes_apart(result, output)
    return result


def _parts(sheet: Worksheet, step: Step, job: Split) -> list[Number]:
    numbers = []
    for part in job.parts:
        if isinstance(part, Entry):
            value = part.number
        else:
            value = part.value() if part.value else _run_plainly(step, part.job())
        numbers.append(_given(sheet, value, part))
    return numbers


def _given(sheet: Worksheet, value: float, source: Entry | Share) -> Number:
    number = Number(sheet, value)
    number.source = source
    return number


def _run(sheet: Worksheet, step: Step, job: Slice, use_masks: bool) -> Any:
    blocks: list[Array] = []

    def recording(argument: Any) -> Any:
        if isinstance(argument, Setting):
            number = Number(sheet, argument.value)
            number.name = argument.name, ()
            return number
        if isinstance(argument, list):
            return list(map(recording, argument))
        if isinstance(argument, Cut):
            blocks.append(_entries(sheet, argument, use_masks))
            return blocks[-1]
        return argument

    def answering(known: Entry | None) -> Callable[..., Any]:
        return lambda *_: UNNEEDED if known is None else _given(sheet, known.number, known)

    arguments = {name: recording(argument) for name, argument in job.arguments.items()}
    shortcuts = {definition: answering(known) for definition, known in job.shortcuts.items()}
    kernel = Twins(sheet, step.replacements, shortcuts).of(getattr(kernels, step.kernel))
    try:
        kernel(*arguments.values())
        return _answer(job, arguments)
    except TypeError, AttributeError:
        if not step.replacements:
            raise
        return _run_plainly(step, job)  # a student's function may insist on real floats
    finally:
        # The numbers lead back to these arrays, by the kernel's frame. Python's collector cannot
        # see into an array, so it would never free that cycle.
        for block in blocks:
            if block.flags.writeable:
                block[...] = UNNEEDED


def _entries(sheet: Worksheet, cut: Cut, use_masks: bool) -> Array:
    """A block of recording numbers. Room for results starts as UNNEEDED."""
    needed = (use_masks and cut.needed) or cut.ranges
    array = cut.value.array
    if needed is cut.needed and not all(needed):
        entries = np.broadcast_to(np.array(UNNEEDED), cut.shape)
    else:
        entries = np.full(cut.shape, UNNEEDED)
    if cut.is_read and all(needed):
        numbers = (
            _given(sheet, array.item(index), Entry(cut.value, index, cut.step))
            for index in product(*needed)
        )
        sizes = tuple(map(len, cut.ranges))
        block = entries.reshape(-1)[: np.prod(sizes, dtype=int)].reshape(sizes)
        window: Any = tuple(
            slice(part.start - whole.start, part.stop - whole.start, part.step)
            for part, whole in zip(needed, cut.ranges, strict=True)
        )
        block[(*window, ...)] = np.fromiter(numbers, object).reshape(tuple(map(len, needed)))
    claiming = entries.view(Entries)
    claiming.claimed = array.dtype
    return claiming


def _run_plainly(step: Step, job: Job) -> float:
    """A slice's answer without any record, which is many times quicker."""
    assert isinstance(job, Slice)

    def plainly(argument: Any) -> Any:
        if isinstance(argument, list):
            return list(map(plainly, argument))
        if not isinstance(argument, Cut):
            return argument.value if isinstance(argument, Setting) else argument
        block = argument.value.array[tuple(slice(r.start, r.stop) for r in argument.ranges)]
        dtype = np.float64 if block.dtype.kind == "f" else block.dtype
        return np.resize(block, argument.shape).astype(dtype)

    arguments = {name: plainly(argument) for name, argument in job.arguments.items()}
    kernel = getattr(kernels, step.kernel)
    if step.replacements:
        kernel = Definitions(step.replacements).copy_of(kernel)
    kernel(*arguments.values())
    answer: float = _answer(job, arguments)
    return answer


def _answer(job: Slice, arguments: dict[str, Any]) -> Any:
    out = arguments[job.output]
    return (out[0] if isinstance(out, list) else out).item(job.index)


def _as_a_result(sheet: Worksheet, result: Any, output: str) -> Number:
    """An answer that was looked up or decided, and not calculated, becomes an operation too."""
    if type(result) is Number and result.operation:
        return result
    outermost = [call for call in sheet.calls if not (call.is_inner or call.is_plumbing)]
    call = outermost[-1] if outermost else None
    reasons = [number for number in sheet.consulted.values() if number is not result]
    if type(result) is Number:
        operands = (result, *reasons) if len(reasons) == 1 else (result,)
        made = Number(sheet, result.value, notation.LOOK_UP, operands)
    elif call is None and not reasons:
        made = Number(sheet, result, notation.LOOK_UP, (result,))
    else:
        given = reasons or (operands_in(call.args) if call else ())
        made = Number(sheet, result, call.code.co_name if call else output, tuple(given))
    made.serial, made.call = sheet.count, call
    if call is not None:
        made.line = call.frame.f_lineno if call.frame else call.code.co_firstlineno
    return made


def _tell_namesakes_apart(result: Number, output: str) -> None:
    """A function that is called twice has two ``average``s, and the second becomes ``average′``.

    The variables of one that is called more often go without names.
    """
    namesakes = defaultdict(list)
    for number in ancestry(result)[:-1]:
        if number.name is not None:
            namesakes[number.name].append(number)
    for (variable, index), numbers in namesakes.items():
        for primes, number in enumerate(numbers, start=variable == output):
            number.name = (variable + "′" * primes, index) if len(numbers) <= 2 else None
