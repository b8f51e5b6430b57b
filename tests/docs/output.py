"""Whether the output that a page shows is what its example prints."""

import math
import re

GAPS = ("...", "…")
PLACE = re.compile(r"\S+\.py(:|, line )\d+")
DECIMAL = re.compile(r"(\d+\.\d+)")


def same_number(a, b):
    """Instruction sets round differently, which can tip the last of three or more digits."""
    longer = max(a, b, key=len)
    last_place = 10.0 ** -len(longer.partition(".")[2])
    may_tip = len(longer.replace(".", "").lstrip("0")) >= 3
    return math.isclose(float(a), float(b), rel_tol=1e-4, abs_tol=1.01 * last_place * may_tip)


def same_line(shown, printed):
    """Equal but for spacing, the name and line of the reader's file, and float32's rounding."""
    ours, theirs = (
        DECIMAL.split(" ".join(PLACE.sub("FILE", line).split())) for line in (shown, printed)
    )
    numbers = zip(ours[1::2], theirs[1::2], strict=False)
    return ours[::2] == theirs[::2] and all(same_number(a, b) for a, b in numbers)


def matches(shown, printed, excerpt=False):
    """A line of dots stands for any lines. An excerpt may leave out lines without saying so."""
    shown, printed = ([x for x in text.splitlines() if x.strip()] for text in (shown, printed))
    if excerpt:
        shown = [GAPS[0], *(part for line in shown for part in (line, GAPS[0]))]
    places = {0}  # how many printed lines those shown so far may stand for
    for line in shown:
        if line.strip() in GAPS:
            places = set(range(min(places, default=len(printed) + 1), len(printed) + 1))
        else:
            places = {n + 1 for n in places if n < len(printed) and same_line(line, printed[n])}
    return len(printed) in places
