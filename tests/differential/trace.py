"""Runs a program, and notes all that can be seen after each statement."""

from dataclasses import dataclass, field

import numpy as np

from tests.differential.dependencies import DependencyTracker

REFUSALS = (RuntimeError, ValueError, IndexError, TypeError, ZeroDivisionError)
"""Any other exception from pyneuro, such as a failed assertion, is a fault in itself."""


@dataclass
class State:
    values: dict[str, np.ndarray] = field(default_factory=dict)
    """Every variable, and under names such as ``x0.grad`` their gradients."""
    tracked: set[str] = field(default_factory=set)
    """The variables that require grad."""
    views: set[str] = field(default_factory=set)
    """The variables that autograd treats as views."""
    fresh: set[str] = field(default_factory=set)
    """The statement's results that share no memory with its operands."""
    error: Exception | None = None
    dependencies: dict[str | None, set[int]] = field(default_factory=dict)
    """For the leader's backward pass, the result of ``find_dependencies``."""
    storages: dict[str, object] = field(default_factory=dict)
    """For the leader, a key that is equal for variables that share memory."""


def trace(engine, program, leader=None, on_statement=lambda index: None):
    """The state after each statement, until one raises.

    Given a leader's states, the engine takes over their values before it goes on.
    """
    with engine.running():
        variables = {x.name: engine.tensor(x) for x in program.inputs}
        states, tracker = [], DependencyTracker()
        for position, statement in enumerate(program.statements):
            led = leader[position] if leader else None
            on_statement(position)
            dependencies = {}
            if led is None and statement.is_backward:
                dependencies = tracker.find_dependencies(statement, variables)
            try:
                exec(statement.code, engine.globals, variables)
                engine.synchronize()
            except Exception as error:
                return [*states, State(error=error, dependencies=dependencies)]
            for name in led.fresh if led else ():
                if not variables[name].is_contiguous():
                    variables[name] = engine.settle(variables[name])
            tensors = _with_gradients(variables, program.first(position + 1))
            state = State({name: engine.read(x) for name, x in tensors.items()})
            state.tracked = {name for name, x in variables.items() if engine.is_tracked(x)}
            state.views = {name for name, x in variables.items() if x._base is not None}
            states.append(state)
            if led is None:
                state.fresh = _fresh_results(statement, variables)
                state.dependencies = dependencies
                state.storages = {name: x._version for name, x in variables.items()}
                tracker.record_nodes(position, variables)
            elif led.error or not _follow(engine, tensors, state, led):
                break
        return states


def _with_gradients(variables, program):
    tensors = dict(variables)
    names = [x.name for x in program.inputs if x.requires_grad]
    for name in [*names, *(name for x in program.statements for name in x.retained)]:
        if (grad := variables[name].grad) is not None:
            tensors[f"{name}.grad"] = grad
    return tensors


def _fresh_results(statement, variables):
    old = {variables[name]._version for name in statement.operands}
    return {name for name in statement.results if variables[name]._version not in old}


def _follow(engine, tensors, state, led):
    """Take the leader's values, or say that shapes or dtypes have parted ways."""
    for name, tensor in tensors.items():
        mine, theirs = state.values[name], led.values.get(name)
        if theirs is None or (mine.shape, mine.dtype) != (theirs.shape, theirs.dtype):
            return False
        # A view has already changed along with its base, so it is read again.
        if not same_bits(mine, theirs) and not same_bits(engine.read(tensor), theirs):
            engine.write(tensor, theirs)
    return True


def same_bits(a, b):
    return a.shape == b.shape and a.dtype == b.dtype and a.tobytes() == b.tobytes()
