"""Reading a text file, however it was saved."""

import re
import sys
import unicodedata
from pathlib import Path
from typing import NamedTuple

from pyneuro import limits
from pyneuro.data.detection import detect_encoding

_MEMORY_A_BYTE = 6  # the bytes, and the text in each encoding that is tried
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # all but tab and newline


class TextFile(NamedTuple):
    """A file's text, and the encoding that it was read in."""

    text: str
    encoding: str


def read_text(path: str | Path, encoding: str | None = None) -> TextFile:
    """Read a file, with no byte-order mark and in the form that ``standardize`` gives."""
    raw = _read_bytes(Path(path))
    encoding = encoding or detect_encoding(raw, str(path))
    text = _decode(raw, encoding, path)
    del raw
    # One emoji makes Python spend four bytes on every character, in each copy that is made.
    limits.require_memory(f"reading {path}", "use a part of it", host=3 * sys.getsizeof(text))
    if "\0" in text:
        raise ValueError(
            f"{path} is not plain text: read as {encoding}, it holds NUL characters; "
            "save it as UTF-8 text, or name its encoding with --encoding"
        )
    text = standardize(text.removeprefix("\ufeff"))
    if not text or text.isspace():
        raise ValueError(f"{path} is empty; give a file with some text in it")
    return TextFile(text, encoding)


def standardize(text: str) -> str:
    """Spell alike what systems spell differently: line ends as LF, and é or が as one character."""
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))


def without_controls(text: str) -> str:
    """A text that a terminal only shows: a character that it would obey is spelled out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def check_file_size(size: int, name: str, remedy: str = "use a part of it") -> None:
    """Refuse ``size`` bytes of text, if that is past the limit or too much for this machine."""
    limits.FILE_BYTES.check(size, name, remedy, _MEMORY_A_BYTE * size)
    limits.require_memory(f"reading {name}", remedy, host=_MEMORY_A_BYTE * size)


def _read_bytes(path: Path) -> bytes:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; give one text file")
    if not path.exists():
        raise FileNotFoundError(f"there is no file {path}; check the path")
    check_file_size(path.stat().st_size, str(path))
    with path.open("rb") as file:
        raw = file.read(limits.FILE_BYTES.most + 1)  # a pipe has no size to ask for beforehand
    limits.FILE_BYTES.check(len(raw), f"the start of {path}", "use a part of it")
    return raw


def _decode(raw: bytes, encoding: str, path: str | Path) -> str:
    try:
        return raw.decode(encoding)
    except LookupError:
        raise ValueError(
            f"unknown encoding {encoding!r}; use a name such as utf-8, utf-16, cp932 or cp1252"
        ) from None
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding} text ({error}); name another --encoding"
        ) from None
