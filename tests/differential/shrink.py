"""Makes a failing program as small as it can be while it still fails."""

from dataclasses import replace

import numpy as np

from tests.differential.engines import leading_backend
from tests.differential.program import Input, Program
from tests.differential.trace import trace


def shrink(program, fault, find_fault):
    """A smaller program with the same kind of fault, and that fault."""
    while True:
        for candidate in _simpler(program):
            found = find_fault(candidate)
            if found and (found.engine, found.aspect) == (fault.engine, fault.aspect):
                program, fault = candidate, found
                break
        else:
            return program, fault


def _simpler(program):
    statements = program.statements
    for position in reversed(range(len(statements))):
        yield _tidied(program.inputs, statements[:position] + statements[position + 1 :])
    for position, state in enumerate(trace(leading_backend(), program)):
        if statements[position].results and not state.error:  # give its results as inputs
            given = [
                Input(name, state.values[name], name in state.tracked)
                for name in statements[position].results
            ]
            rest = statements[:position] + statements[position + 1 :]
            yield _tidied((*program.inputs, *given), rest)
    for position, statement in enumerate(statements):
        for simpler in _with_fewer_roots(statement):
            yield _tidied(program.inputs, _with(statements, position, simpler))
    for position, input in enumerate(program.inputs):
        for simpler in _simpler_inputs(input):
            yield replace(program, inputs=_with(program.inputs, position, simpler))


def _with(items, position, item):
    return (*items[:position], item, *items[position + 1 :])


def _with_fewer_roots(statement):
    if (count := len(statement.roots)) > 1 and len(statement.operands) == 2 * count:
        for root, seed in zip(statement.operands[:count], statement.operands[count:], strict=False):
            yield replace(statement, text=f"pn.autograd.backward([{root}], [shared({seed})], True)")


def _simpler_inputs(input):
    if input.requires_grad:
        yield replace(input, requires_grad=False)
    values = input.values
    if values.dtype.kind != "f":
        return
    unusual = np.flatnonzero(values != 1)
    for places in (part for count in (1, 2, 6) for part in np.array_split(unusual, count)):
        if len(places):
            plain = values.copy()
            plain.flat[places] = 1
            yield replace(input, values=plain)


def _tidied(inputs, statements):
    """A program without the statements that lack an operand, or the inputs that nothing uses."""
    known, kept = {x.name for x in inputs}, []
    for statement in statements:
        if known.issuperset(statement.operands):
            kept.append(statement)
            known.update(statement.results)
    used = {name for statement in kept for name in statement.operands}
    return Program(tuple(x for x in inputs if x.name in used), tuple(kept))
