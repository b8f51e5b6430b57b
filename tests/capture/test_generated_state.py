"""A sample of the programs that ``python -m tests.capture.fuzz`` checks in bulk."""

import pytest

from pyneuro.autograd.capture import guards
from tests.capture.fuzz import check_counts, check_programs

pytestmark = pytest.mark.usefixtures("fast_backend")

PROGRAM_COUNT = 200


def test_generated_steps_match_the_uncaptured_ones():
    check_counts(check_programs(range(PROGRAM_COUNT)), PROGRAM_COUNT)


@pytest.mark.parametrize("kind", [guards.AttributeGuard, guards.EntryGuard, guards.ItemsGuard])
def test_the_programs_detect_a_guard_that_always_passes(kind, monkeypatch):
    monkeypatch.setattr(kind, "format_condition", lambda *args: "True")
    with pytest.raises(AssertionError, match="differs in"):
        check_programs(range(PROGRAM_COUNT))
