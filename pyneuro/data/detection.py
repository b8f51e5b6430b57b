"""Asking charset-normalizer for a file's encoding, and refusing an answer that is only a guess."""

import io
import math
import re
from itertools import islice

lazy from charset_normalizer import CharsetMatch, from_bytes

# Among its hundred encodings the detector often picks a rare neighbour of the right one, such as
# cp1250 for cp1252. It therefore chooses among those in wide use, and the rest must be named.
# The Chinese and Korean ones are the narrow forms: the wide ones can read any Shift_JIS file.
_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_OLDER = ["cp932", "cp1252", "euc_jp", "gb2312", "euc_kr"]

# The detector scores a reading by its chaos, or how garbled it looks, and by its coherence with
# some language. Its own limit on chaos, 0.2, refuses a column of prices in €.
_MOST_CHAOS = 0.5
_MOST_CHAOS_BESIDE_A_RIVAL = 0.35
_LEAD_IN_CHAOS, _LEAD_IN_COHERENCE = 0.35, 0.1
_SAMPLE_LINES = 10_000
_ADVICE = "save it as UTF-8 text, or name its encoding with --encoding"


def detect_encoding(raw: bytes, name: str) -> str:
    """The one encoding in which these bytes make sense."""
    readings = _readings(raw, [*_UNICODE, *_OLDER])
    if any(each.encoding == "utf_8" for each in readings):
        return "utf-8"
    if readings and (readings[0].bom or readings[0].chaos <= _MOST_CHAOS):
        if readings[0].encoding in _OLDER:
            readings = _readings(_telling_words(raw), _OLDER) or readings
            _refuse_a_near_tie(readings, name)
        return readings[0].encoding.replace("_", "-")
    raise ValueError(f"{name} is not plain text in a common encoding; {_ADVICE}")


def _readings(raw: bytes, encodings: list[str]) -> list[CharsetMatch]:
    """The different texts that the bytes could be, the likeliest first."""
    # With no threshold, valid UTF-8 stays among them however odd its contents look.
    return list(
        from_bytes(raw, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False)
    )


def _telling_words(raw: bytes) -> bytes:
    """The words that are not ASCII. The detector reads a few passages, and could miss them all."""
    lines = islice((line for line in io.BytesIO(raw) if not line.isascii()), _SAMPLE_LINES)
    words = re.split(rb"[\x00-/]+", b"".join(lines))  # such a byte is never half of a character
    return b" ".join(dict.fromkeys(word for word in words if not word.isascii()))


def _refuse_a_near_tie(readings: list[CharsetMatch], name: str) -> None:
    best, *rivals = readings
    for rival in rivals:
        is_ahead = (
            rival.chaos - best.chaos >= _LEAD_IN_CHAOS
            or best.coherence - rival.coherence >= _LEAD_IN_COHERENCE
        )
        if not is_ahead or best.chaos > _MOST_CHAOS_BESIDE_A_RIVAL:
            choices = " or ".join(
                f"{str(each)[:12]!r} in {each.encoding.replace('_', '-')}" for each in readings
            )
            raise ValueError(
                f"the encoding of {name} is unclear: it could hold {choices}; {_ADVICE}"
            )
