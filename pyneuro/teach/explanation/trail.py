"""Follows one number back, through views and copies, to the step that worked it out."""

from enum import StrEnum

from pyneuro.teach.explanation.values import Entry


class Source(StrEnum):
    """Where a trail ends."""

    STEP = "a step"
    INPUT = "an input"
    PARAMETER = "a parameter"
    SETTING = "a setting"
    CONSTANT = "a constant"
    SEED = "where backward starts"
    DROPPED = "from a step that was dropped to save memory"
    OUTSIDE = "set by something other than a recorded step"


def follow(entry: Entry) -> tuple[Entry, Source]:
    """The earliest entry that holds the same number, and what kind of place that is."""
    while True:
        step = entry.step
        if step is None:
            written = last_written(entry)
            if isinstance(written, Source):
                return entry, written
            if not is_same(written.number, entry.number):
                return entry, Source.OUTSIDE
            entry = written
        elif step.is_dropped:
            return entry, Source.DROPPED
        elif not step.is_bookkeeping:
            return entry, Source.STEP
        elif "x" not in step.inputs:
            is_seed = step.phase == "backward" and step.settings["x"] == 1
            return entry, Source.SEED if is_seed else Source.CONSTANT
        else:
            x = step.inputs["x"]
            index = entry.index[len(entry.index) - x.array.ndim :]
            axes = zip(index, x.array.shape, strict=True)
            copied = Entry(x, tuple(i if size > 1 else 0 for i, size in axes))
            if x.array.dtype != entry.value.array.dtype and copied.number != entry.number:
                return entry, Source.STEP  # a cast that changed the number
            entry = copied


def best_name(entry: Entry) -> str | None:
    """What to call an entry. A nameless copy goes by its original, and padding has no name."""
    if entry.step is not None or not entry.value.is_nameless:
        return entry.name
    first, source = follow(entry)
    if source == Source.CONSTANT:
        return None
    return entry.name if first.value.known_as(nicknames=True)[0] is None else first.name


def last_written(entry: Entry) -> Entry | Source:
    """The output that an entry of an input was read from, or else why there is none."""
    value = entry.value
    position = value.layout.position(entry.index)
    for write in value.latest.history() if value.latest else ():
        index = write.layout.locate(position)
        if index is not None:
            return Source.DROPPED if write.value is None else Entry(write.value, index, write.step)
    if value.argument == "settings":
        return Source.SETTING
    return Source.PARAMETER if value.is_parameter else Source.INPUT


def is_same(a: float, b: float) -> bool:
    """Equality, under which NaN is itself."""
    return a == b or (a != a and b != b)
