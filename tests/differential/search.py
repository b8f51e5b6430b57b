"""Looks for faults among the programs with given seeds."""

import textwrap
from functools import partial

from tests.differential.compare import find_fault
from tests.differential.generate import generate
from tests.differential.shrink import shrink


def reports(seeds, followers, capturing=(), tally=None, generate=generate):
    """Yield each failure as a small program that shows it, under a comment that says how."""
    check = partial(find_fault, followers=followers, capturing=capturing)
    for seed in seeds:
        program = generate(seed)
        if fault := check(program, tally=tally):
            program, fault = shrink(program, fault, check)
            yield textwrap.indent(f"Seed {seed}: {fault}\n", "# ") + str(program)
