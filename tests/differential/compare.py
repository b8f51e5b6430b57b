"""Compares each engine's run of a program with the leader's, and judges the differences."""

import re
import warnings
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tests.differential import captured
from tests.differential import known_differences as known
from tests.differential.conditioning import with_noisy_kernels, with_noisy_operands
from tests.differential.differences import Difference, differences
from tests.differential.engines import leading_backend
from tests.differential.extremes import EXTREME, smaller_than, strains, widened
from tests.differential.tally import Tally
from tests.differential.trace import REFUSALS, same_bits, trace

_LESS_ACCURATE = re.compile(r"layer_norm|batch_norm|std\(|var\(|var_mean|logsumexp")
"""PyTorch subtracts a mean or a total that it has already rounded, and so loses more digits."""


def find_fault(program, followers, capturing=(), tally=None):
    """The first difference that nothing excuses, or None. ``capturing`` lists backends."""
    tally = tally or Tally()
    tally.programs += 1
    tally.statements += len(program.statements)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=UserWarning):
        judge = _Judge(program, tally)
        fault = judge.crash()
        for engine in followers:
            fault = fault or judge.first_fault(engine)
        for engine in capturing:
            fault = fault or captured.first_fault(engine, program, tally)
        return fault


class _Judge:
    def __init__(self, program, tally, is_wide=False):
        self.program, self.tally, self.is_wide = program, tally, is_wide
        self.leader = leading_backend()
        start = {x.name: x.values for x in program.inputs}
        self.states = trace(self.leader, program)
        self.before = [start, *(state.values for state in self.states)]
        self.trials = with_noisy_kernels(self.leader, program, self.states)

    def crash(self):
        error = self.states[-1].error if self.states else None
        if error is None or isinstance(error, REFUSALS):
            return None
        return Difference(self.leader.name, len(self.states) - 1, "error", "", "a refusal", error)

    def first_fault(self, engine):
        if self.states and "modified by an inplace" in str(self.states[-1].error):
            engine = engine.strictly()
        program = self.program.first(len(self.states))
        followed = trace(engine, program, self.states)
        own_trials = with_noisy_operands(engine, program, self.states, followed)
        used_reasons = set()
        for position, state in enumerate(followed):
            self.tally.compared[engine.name] += self._count_news(position)
            follower_views = followed[position - 1].views if position else set()
            for difference in differences(engine, position, self.states[position], state):
                reason = self._reason(engine, difference, own_trials, follower_views)
                if reason is None:
                    return difference
                if reason not in used_reasons:  # the caps count programs
                    used_reasons.add(reason)
                    self.tally.excused[engine.name, reason] += 1
                if difference.aspect != "values":  # the two runs have parted ways
                    return None
        return None

    def _count_news(self, position):
        """How many tensors a statement made or changed. The others are compared but not counted."""
        before, state = self.before[position], self.states[position]
        news = (k not in before or not same_bits(before[k], x) for k, x in state.values.items())
        return 1 if state.error else sum(news)

    def _reason(self, engine, difference, own_trials, follower_views):
        """Why a difference is no fault, or None. Each rule may explain some of the entries."""
        is_gradient = self.program.statements[difference.position].is_backward
        difference = replace(difference, is_gradient=is_gradient)
        indices = self._find_dependencies(difference)
        suspects = [self._get_step(i, difference, follower_views) for i in sorted(indices)]
        for consumer, step in pairwise(suspects[::-1]):
            step.has_non_finite_consumer = known.propagates_non_finite(consumer)
        if difference.aspect != "values":
            return known.find_reason(difference, suspects)
        difference = replace(difference, wrong=self.trials.unexplained(difference))
        if not difference.wrong.any():
            return known.ROUNDING
        difference = replace(difference, wrong=difference.wrong & ~smaller_than(difference, 1))
        if not difference.wrong.any():
            return known.SUBNORMAL
        if engine.name == "PyTorch" and any(_LESS_ACCURATE.search(x.text) for x in suspects):
            difference = replace(difference, wrong=own_trials.unexplained(difference))
            if not difference.wrong.any():
                return known.PYTORCH_ROUNDING
        return known.find_reason(difference, suspects) or self._out_of_range(engine, difference)

    def _find_dependencies(self, difference):
        """The indices of the statements that can have caused ``difference``.

        Every engine starts a statement from the same values, so a forward result depends on that
        statement alone. A gradient also depends on the statements between it and the roots.
        """
        position = difference.position
        dependencies = self.states[position].dependencies
        if not dependencies:
            return {position}
        statements, storages = self.program.statements, self.states[position - 1].storages

        def get_storages(index):
            statement = statements[index]
            return {storages[name] for name in (*statement.operands, *statement.results)}

        # Hooks and writes create no node on the path, but act on the tensors of those that do.
        is_error = difference.aspect == "error"
        path = dependencies.get(None if is_error else difference.name, set())
        used = set().union(*map(get_storages, path), map(storages.get, statements[position].roots))
        related = (i for i in range(position) if is_error or statements[i].is_hook)
        return {position, *path, *(i for i in related if get_storages(i) & used)}

    def _is_overwritten(self, name, start, stop):
        """Whether one of the statements ``start:stop`` writes to the memory of ``name``."""
        storages = self.states[stop - 1].storages
        writes = (x for x in self.program.statements[start:stop] if x.is_write)
        return any(storages[x.operands[0]] is storages[name] for x in writes)

    def _get_step(self, index, difference, follower_views):
        statement = self.program.statements[index]
        before, after = self.before[index], self.before[index + 1]
        operands = [before[name] for name in statement.operands]
        changed = statement.results or statement.operands[:1]
        step = known.Step(statement.text, operands, [after[x] for x in changed if x in after])
        position = difference.position
        if difference.is_gradient and statement.is_hook:
            name, views = statement.operands[0], self.states[position - 1].views | follower_views
            step.is_overwritten_view = name in views and self._is_overwritten(name, index, position)
        elif statement.is_backward:
            targets = dict(zip(statement.results, statement.targets, strict=False))
            name = targets.get(difference.name, difference.name.removesuffix(".grad"))
            names = targets.values() if difference.aspect == "error" else [name]
            views = self.states[position - 1].views | follower_views
            step.is_overwritten_view = any(
                x in views and self._is_overwritten(x, 0, position) for x in names
            )
        return step

    def _out_of_range(self, engine, difference):
        program = self.program.first(difference.position + 1)
        is_tiny = smaller_than(difference, EXTREME)[difference.wrong].all()
        indices = self._find_dependencies(difference)
        if strains(program, indices, np.float64) or (
            is_tiny and difference.ours.dtype == np.float64
        ):
            return known.FLOAT64_RANGE
        if self.is_wide or not (is_tiny or strains(program, indices, np.float32)):
            return None
        if _Judge(widened(program), Tally(), is_wide=True).first_fault(engine):
            return None
        return known.FLOAT32_RANGE
