"""Counts replays from outside: a counter that a step could see would prevent them."""

from contextlib import contextmanager
from unittest.mock import patch

from pyneuro.autograd.capture.replay import NOT_REPLAYED, Replay


@contextmanager
def count_replays():
    """Yield a list that gains an item for each call that is replayed."""
    replays, run = [], Replay.run

    def run_and_count(*args):
        result = run(*args)
        if result is not NOT_REPLAYED:
            replays.append(1)
        return result

    with patch.object(Replay, "run", run_and_count):
        yield replays
