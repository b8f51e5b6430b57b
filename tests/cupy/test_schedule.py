"""Launches that conflict stay in order, and the others may run concurrently."""

from hypothesis import given
from hypothesis import strategies as st

from pyneuro.backends.cupy.schedule import Access, assign_streams

SPANS = st.builds(
    lambda start, size: range(start, start + size), st.integers(0, 30), st.integers(0, 4)
)
ACCESSES = st.builds(Access, st.lists(SPANS, max_size=3), st.lists(SPANS, max_size=2))


def find_ancestors(accesses, stream_count):
    ancestors, tails = [], {}
    for index, (stream, waits) in enumerate(assign_streams(accesses, stream_count)):
        parents = [*waits, *tails.get(stream, [])]
        ancestors.append(set(parents).union(*(ancestors[parent] for parent in parents)))
        tails[stream] = [index]
    return ancestors


def has_overlap(spans, others):
    return bool(set().union(*spans) & set().union(*others))


@given(st.lists(ACCESSES, min_size=10, max_size=40), st.integers(1, 4))
def test_every_hazard_is_ordered(accesses, stream_count):
    ancestors = find_ancestors(accesses, stream_count)
    for index, (reads, writes) in enumerate(accesses):
        for earlier, other in enumerate(accesses[:index]):
            if has_overlap(reads + writes, other.writes) or has_overlap(writes, other.reads):
                assert earlier in ancestors[index]


def test_a_weight_gradient_is_off_the_critical_path():
    grad, grad_x, grad_weight, grad_input, weight = ([range(i, i + 1)] for i in range(5))
    accesses = [
        Access([], grad),
        Access(grad + weight, grad_x),
        Access(grad, grad_weight),
        Access(grad_x, grad_input),
        Access(grad_weight, weight),
    ]
    assert find_ancestors(accesses, 3) == [set(), {0}, {0}, {0, 1}, {0, 1, 2}]
