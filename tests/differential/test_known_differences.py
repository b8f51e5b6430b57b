"""Every known difference is still needed, and has a cap."""

import re
from collections import Counter
from pathlib import Path

import pytest

from tests.differential import known_differences as known
from tests.differential.compare import find_fault
from tests.differential.engines import Backend, PyTorch
from tests.differential.program import Program
from tests.differential.tally import Tally

_SOURCE = Path(__file__).with_name("known_differences.txt").read_text(encoding="utf-8")
EXAMPLES = {
    reason: (engine, source)
    for engine, reason, source in re.findall(r"^# (\w+): (.*)\n([^#]*)", _SOURCE, re.MULTILINE)
}


def test_examples_and_caps_have_the_same_reasons():
    assert EXAMPLES.keys() == known.CAPS.keys()
    reasons = [entry.reason for entry in (*known.BETWEEN_ANY, *known.FROM_PYTORCH)]
    assert len(reasons) == len(set(reasons))


@pytest.mark.parametrize("reason", EXAMPLES)
def test_example_uses_its_known_difference(reason, fast_backend, torch):
    engine, source = EXAMPLES[reason]
    followers = {"PyTorch": [PyTorch(torch)], "python": [Backend("python")], "capture": []}[engine]
    capturing = [] if followers else [Backend("cython")]
    tally = Tally()
    assert find_fault(Program.parse(source), followers, capturing, tally) is None
    assert reason in {used for _, used in tally.excused}, "unused: delete it, and its docs entry"


@pytest.mark.parametrize(("programs", "multiple"), [(10, 1), (1000, 1), (3000, 3)])
def test_each_reason_is_held_to_its_own_cap(programs, multiple):
    counts = Counter({("PyTorch", reason): cap * multiple for reason, cap in known.CAPS.items()})
    tally = Tally(programs=programs, excused=counts)
    assert tally.find_exceeded_caps() == []
    counts["PyTorch", known.SUBNORMAL] += 1
    (message,) = tally.find_exceeded_caps()
    assert known.SUBNORMAL in message
