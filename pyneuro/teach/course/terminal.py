"""A lesson in the terminal: its prose, its code with line numbers, and its output behind a bar."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TextIO

from rich.console import Console
from rich.markdown import Markdown
from rich.syntax import Syntax

from pyneuro.teach.course.cells import Cell

WIDEST = 100
THEME = "ansi_dark"  # the terminal's own colours, on its own background


class Terminal:
    """Presents cells. If it ``pauses``, a person at the keyboard starts each part with Enter."""

    def __init__(self, pauses: bool) -> None:
        self._console = Console(file=sys.stdout)
        self._pauses = pauses and sys.stdout.isatty() and bool(sys.stdin and sys.stdin.isatty())
        self._console.width = min(self._console.width, WIDEST) if sys.stdout.isatty() else WIDEST

    @contextmanager
    def present(self, cell: Cell) -> Iterator[None]:
        if cell.starts_part and self._pauses:
            self._pause()
        if cell.is_prose:
            self._print(Markdown(cell.text, code_theme=THEME))
        else:
            self._print(_numbered(cell))
        output = _Barred(sys.stdout, "  │ " if self._console.encoding.startswith("utf") else "  | ")
        with redirect_stdout(output):
            yield
        if output.is_used:
            print()

    def _print(self, block: Markdown | Syntax) -> None:
        with self._console.capture() as captured:  # rich pads each line, which spoils copying
            self._console.print(block)
        text = "\n".join(line.rstrip() for line in captured.get().splitlines())
        print(re.sub(r"\n{3,}", "\n\n", text).strip("\n"), end="\n\n")

    def _pause(self) -> None:
        try:
            input("Press Enter to go on, or Ctrl-C to stop. ")
        except EOFError:
            self._pauses = False
        print()


def _numbered(cell: Cell) -> Syntax:
    return Syntax(
        cell.text, "python", theme=THEME, word_wrap=True, line_numbers=True, start_line=cell.line
    )


class _Barred(io.TextIOBase):
    """Passes text on as it is written, with a bar at the start of each line."""

    def __init__(self, stream: TextIO, bar: str) -> None:
        self._stream = stream
        self._bar = bar
        self._is_at_start = True
        self.is_used = False

    def write(self, text: str) -> int:
        for piece in text.splitlines(keepends=True):
            self._stream.write(self._bar + piece if self._is_at_start else piece)
            self._is_at_start = piece.endswith("\n")
            self.is_used = True
        return len(text)

    def flush(self) -> None:
        if not self._stream.closed:  # the finalizer flushes, possibly after the stream is closed
            self._stream.flush()
