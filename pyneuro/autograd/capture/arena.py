"""Fits a step's temporary buffers into one block, shared between those that never meet."""

from collections.abc import Iterator

from pyneuro.autograd.capture.tape import Buffer, Step

_ELEMENTWISE = ("unary", "binary", "where", "clamp", "activation", "activation_backward")


def plan_arena(
    steps: list[Step], alignment: int, reuse_delay: int
) -> tuple[dict[Buffer, int], int]:
    """The offset of each temporary buffer, and the size of the whole."""
    last_use = {view.buffer: index for index, step in enumerate(steps) for view in step.get_views()}
    offsets: dict[Buffer, int] = {}
    in_use: dict[Buffer, range] = {}
    freed: dict[int, list[range]] = {}  # by size, the most recent last
    size = 0
    for index, step in enumerate(steps):
        buffers = dict.fromkeys(p.buffer for p in step.get_views() if p.buffer.is_temporary)
        for buffer in (buffer for buffer in buffers if buffer not in offsets):
            donor = next((b for b in _overwritable(step) if last_use[b] == index), None)
            if donor in in_use:
                room = in_use.pop(donor)
            else:
                needed = max(alignment, -(-buffer.size // alignment) * alignment)
                room = _find_room(needed, sorted(in_use.values(), key=_start), freed)
            in_use[buffer], offsets[buffer], size = room, room.start, max(size, room.stop)
        for buffer in list(in_use):
            if last_use[buffer] + reuse_delay == index:
                room = in_use.pop(buffer)
                freed.setdefault(len(room), []).append(room)
    return offsets, size


def _start(room: range) -> int:
    return room.start


def _overwritable(step: Step) -> Iterator[Buffer]:
    """The inputs that an element-wise result may replace, entry by entry, as it is worked out."""
    if step.name in _ELEMENTWISE and step.args["out"].is_whole:
        out, inputs = step.args["out"], list(step.get_views("read"))
        for buffer in dict.fromkeys(view.buffer for view in inputs):
            views = [view for view in inputs if view.buffer is buffer]
            if all(v.is_whole and (v.shape, v.dtype) == (out.shape, out.dtype) for v in views):
                yield buffer


def _find_room(size: int, taken: list[range], freed: dict[int, list[range]]) -> range:
    """Where one of the same size just was, for that is still in the caches; or the first gap."""
    while freed.get(size):
        room = freed[size].pop()
        if not any(other.start < room.stop and room.start < other.stop for other in taken):
            return room
    start = 0
    for other in taken:
        if other.start - start >= size:
            break
        start = other.stop
    return range(start, start + size)
