"""Reading a BVH file: a tree of joints, and then a table with one row for each frame."""

import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pyneuro import disk, limits
from pyneuro.backends import Array
from pyneuro.data import read_text

_LAST_LINE_OF_HEADER = re.compile(r"\bFrame[ \t]+Time[ \t]*:.*$", re.MULTILINE | re.IGNORECASE)
_TOKEN = re.compile(r"[{}:]|[^\s{}:]+")
_CHANNEL = re.compile(r"[XYZ](position|rotation)")


class Joint(NamedTuple):
    """``parent`` is the index of an earlier joint, or −1. Each channel is a column of the table."""

    name: str
    parent: int
    offset: tuple[float, ...]
    channels: tuple[str, ...] = ()


class Capture(NamedTuple):
    """A file's contents. ``table`` is (frames, channels), with angles in degrees."""

    joints: list[Joint]
    table: Array
    fps: float

    def positions(self) -> Array:
        """Where each joint is, (frames, joints, 3), by forward kinematics.

        p = p_parent + R_parent · offset,   R = R_parent · (its own rotations, in their order)
        """
        frames, columns = len(self.table), iter(self.table.T)
        places = {-1: np.zeros((frames, 3))}
        turns = {-1: np.broadcast_to(np.eye(3), (frames, 3, 3))}
        for index, joint in enumerate(self.joints):
            offset, turn = np.tile(np.array(joint.offset, float), (frames, 1)), turns[joint.parent]
            for channel, column in zip(joint.channels, columns, strict=False):
                if channel.endswith("position"):
                    offset[:, "XYZ".index(channel[0])] = column
                else:
                    angles = np.radians(column)[:, None]
                    turn = turn @ Rotation.from_euler(channel[0], angles).as_matrix()
            bone = np.einsum("fij,fj->fi", turns[joint.parent], offset)
            places[index] = places[joint.parent] + bone
            turns[index] = turn
        return np.stack([places[index] for index in range(len(self.joints))], axis=1)


def read_bvh(path: str | Path) -> Capture:
    """Read a file. Each end site becomes a joint, named after its parent."""
    try:
        text = read_text(path).text
    except ValueError as error:
        cause, _, advice = str(error).rpartition(";")
        if "--encoding" not in advice:  # an option that the dance commands lack
            raise
        raise ValueError(f"{cause}; give a BVH file, in UTF-8") from None
    try:
        if not re.match(r"\s*HIERARCHY", text, re.IGNORECASE):
            raise ValueError("it does not begin with HIERARCHY")
        if not (last_line := _LAST_LINE_OF_HEADER.search(text)):
            raise ValueError("it is cut short, before its `Frame Time:` line")
        joints, frames, frame_time = _parse_header(text[: last_line.end()])
        channels = sum(len(joint.channels) for joint in joints)
        table = _parse_table(text[last_line.end() :], frames, channels)
    except ValueError as error:
        raise ValueError(f"cannot read {path} as BVH: {error}; export it again") from None
    return Capture(joints, table, 1 / frame_time)


def write_bvh(path: Path, capture: Capture) -> None:
    """Write a file that ``read_bvh`` reads back, to a thousandth of a degree or unit."""

    def block(index: int) -> Iterator[str]:
        name, parent, offset, channels = capture.joints[index]
        yield f"{'ROOT' if parent < 0 else 'JOINT'} {name}" if channels else "End Site"
        yield "{"
        yield "  OFFSET " + " ".join(map(str, offset))
        if channels:
            yield f"  CHANNELS {len(channels)} " + " ".join(channels)
        for child, joint in enumerate(capture.joints):
            if joint.parent == index:
                yield from (f"  {line}" for line in block(child))
        yield "}"

    timing = [f"Frames: {len(capture.table)}", f"Frame Time: {1 / capture.fps:.10f}"]
    header = "\n".join(["HIERARCHY", *block(0), "MOTION", *timing])
    with disk.replace_atomically(path) as temporary:
        np.savetxt(temporary, capture.table, "%.3f", header=header, comments="", encoding="utf-8")


class _Tokens:
    """A cursor over the header's words, braces and colons. Line breaks are ordinary white space."""

    def __init__(self, header: str) -> None:
        self._header = header
        self._matches = _TOKEN.finditer(header)
        self._current = next(self._matches, None)

    def accept(self, keyword: str) -> bool:
        """Consume the next token if it is ``keyword``, in either case."""
        if found := self._current is not None and self._current[0].upper() == keyword.upper():
            self._advance()
        return found

    def expect(self, *keywords: str) -> None:
        """Consume these keywords, in order."""
        for keyword in keywords:
            if not self.accept(keyword):
                raise self.make_error(f"`{keyword}`")

    def read_value[T](self, convert: Callable[[str], T], description: str) -> T:
        """Consume one token. ``convert`` raises ``ValueError`` if it is not ``description``."""
        try:
            value = convert(self._current[0] if self._current else "")
        except ValueError:
            raise self.make_error(description) from None
        self._advance()
        return value

    def read_name(self) -> str:
        """Consume the rest of the line, up to any opening brace. A name may contain spaces."""
        start = end = self._get_position()
        while self._current and self._current[0] != "{":
            if "\n" in self._header[end : self._current.start()]:
                break
            end = self._current.end()
            self._advance()
        return " ".join(self._header[start:end].split())

    def make_error(self, expected: str) -> ValueError:
        """The error for an unexpected next token."""
        line_number = self._header.count("\n", 0, self._get_position()) + 1
        found = repr(self._current[0][:60]) if self._current else "nothing"
        return ValueError(f"line {line_number:,} has {found}, expected {expected}")

    def _advance(self) -> None:
        self._current = next(self._matches, None)

    def _get_position(self) -> int:
        return self._current.start() if self._current else len(self._header)


def _parse_header(header: str) -> tuple[list[Joint], int, float]:
    """Return the joints in depth-first order, the declared frame count and the frame time."""
    if header.count("{") > limits.JOINTS.most:
        raise ValueError(f"it has over {limits.JOINTS.most} joints")
    tokens = _Tokens(header)
    tokens.expect("HIERARCHY", "ROOT")
    joints = [_parse_joint(tokens, parent=-1)]
    open_joints = [0]  # indices of the joints whose closing brace is still to come
    while open_joints:
        parent = open_joints[-1]
        if tokens.accept("JOINT"):
            open_joints.append(len(joints))
            joints.append(_parse_joint(tokens, parent))
        elif tokens.accept("End"):
            tokens.read_name()  # "Site", which some exporters follow with a name
            joints.append(Joint(f"{joints[parent].name}.end", parent, _parse_offset(tokens)))
            tokens.expect("}")
        elif tokens.accept("}"):
            open_joints.pop()
        else:
            raise tokens.make_error("`JOINT`, `End Site` or `}`")
    tokens.expect("MOTION", "Frames", ":")
    frame_count = tokens.read_value(int, "the number of frames")
    tokens.expect("Frame", "Time", ":")
    frame_time = tokens.read_value(float, "the Frame Time in seconds")
    if not 0.0001 <= frame_time <= 1:
        raise ValueError(f"its Frame Time is {frame_time}, and should be from 0.0001 to 1 s")
    return joints, frame_count, frame_time


def _parse_joint(tokens: _Tokens, parent: int) -> Joint:
    """Parse a joint from its name to its channels. Its children follow."""
    name, offset = tokens.read_name(), _parse_offset(tokens)
    count = tokens.read_value(int, "the number of channels") if tokens.accept("CHANNELS") else 0
    channels = [
        tokens.read_value(_parse_channel, "a channel such as Xrotation") for _ in range(count)
    ]
    return Joint(name, parent, offset, tuple(channels))


def _parse_offset(tokens: _Tokens) -> tuple[float, ...]:
    tokens.expect("{", "OFFSET")
    return tuple(tokens.read_value(_parse_finite, "3 finite numbers after OFFSET") for _ in "xyz")


def _parse_finite(token: str) -> float:
    """Round to float32, so that a stored run resumes on the same positions, bit for bit."""
    with np.errstate(over="ignore"):
        value = float(np.float32(token))
    if not math.isfinite(value):
        raise ValueError(token)
    return value


def _parse_channel(token: str) -> str:
    if not _CHANNEL.fullmatch(channel := token.capitalize()):
        raise ValueError(token)
    return channel


def _parse_table(text: str, frames: int, channels: int) -> Array:
    """Every row is a frame. Exporters undercount, so ``frames`` only detects truncation."""
    rows = [line for line in text.splitlines() if line.strip()]
    if len(rows) < max(frames, 1):
        raise ValueError(f"it is cut short, with {len(rows):,} of its {frames:,} frames")
    for number, row in enumerate(rows, 1):
        if (count := len(row.split())) != channels:
            raise ValueError(f"frame {number:,} has {count} numbers for its {channels} channels")
    table = np.loadtxt(rows, ndmin=2, comments=None)
    if not (finite := np.isfinite(table).all(axis=1)).all():
        raise ValueError(f"frame {finite.argmin() + 1:,} holds NaN or infinity")
    return table
