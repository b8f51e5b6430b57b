import pytest

from tests.capture.counting import count_replays


@pytest.fixture
def runs(monkeypatch):
    """Counts recordings. A counter that the captured function could see would defeat capture."""
    from pyneuro.autograd.capture.captured import _RecordingCache

    made, record = [], _RecordingCache.record
    monkeypatch.setattr(_RecordingCache, "record", lambda *args: made.append(1) or record(*args))
    return made


@pytest.fixture
def replays():
    """A list that gains an item for each call that is replayed."""
    with count_replays() as calls:
        yield calls
