"""Users' names and tokens, made fit to draw: every character visible, and none too long."""

import re
import textwrap
import unicodedata

# Control characters but for tab and newline, half characters (lone surrogates), what XML forbids,
# and the marks that would reverse the direction of the text that follows them.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_OUTER_SPACE = re.compile("^ | $")


def printable(text: object) -> str:
    """``text`` with each character that has no picture written as Python writes it."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def width(text: str) -> int:
    """The room that ``text`` takes, in Latin letters. A Japanese character is as wide as two."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def label(text: object, room: int = 24) -> str:
    """One line at most ``room`` letters wide, in which a space or a newline can be seen.

    A long name loses its middle, since related names tend to differ at one end or the other.
    """
    line = _OUTER_SPACE.sub("␣", printable(text)).replace("\n", "↵").replace("\t", "⇥")
    if len(line) <= room and width(line) <= room:
        return line
    for kept in range(min(room, len(line)) - 1, 1, -1):
        short = line[: kept - kept // 2] + "…" + line[-(kept // 2) :]
        if width(short) <= room:
            return short
    return line[0] + "…"


def wrapped(text: object, room: int) -> str:
    """At most three lines, each about ``room`` letters wide."""
    # textwrap counts characters, so each wide one is made two for the time being.
    start = "".join(letter.ljust(width(letter), "\0") for letter in printable(text)[: 4 * room])
    lines = [part for line in start.splitlines() for part in textwrap.wrap(line, max(room, 4))]
    return "\n".join(lines[:3]).replace("\0", "") + ("…" if len(lines) > 3 else "")


def number(value: float, digits: int = 3) -> str:
    """``value`` to ``digits`` significant figures, or as a whole number if that is more exact."""
    whole = 10 ** (digits - 1) <= abs(value) < 1e9
    text = f"{value:,.0f}" if whole else f"{value + 0.0:.{digits}g}"  # adding 0 turns −0 into 0
    return re.sub(r"e\+?(-?)0*", r"e\1", text).replace("-", "−").replace("inf", "∞")
