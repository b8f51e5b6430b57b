"""``show``: a picture appears under its cell in a notebook, and is saved everywhere else."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

lazy from matplotlib.figure import Figure

from pyneuro.teach.course.catalogue import Lesson
lazy from pyneuro.teach.explanation import Trace


@dataclass
class Album:
    """A folder that is only ever added to, so a student can compare one run with the next."""

    folder: Path
    files: list[Path] = field(default_factory=list)

    def add(self, name: str, suffix: str, content: bytes) -> Path:
        """Save as ``name``, or ``name-2`` and so on if that is taken by something different."""
        self.folder.mkdir(parents=True, exist_ok=True)
        for version in count(1):
            path = self.folder / f"{name}{f'-{version}' if version > 1 else ''}{suffix}"
            try:
                with path.open("xb") as file:
                    file.write(content)
            except FileExistsError:
                if not path.is_file() or path.read_bytes() != content:
                    continue
            break
        self.files.append(path)
        return path


_album: ContextVar[Album | None] = ContextVar("album", default=None)


@contextmanager
def saving_into(folder: Path) -> Iterator[Album]:
    """Send everything that is shown in this block to one folder."""
    album = Album(folder)
    token = _album.set(album)
    try:
        yield album
    finally:
        _album.reset(token)


def show(thing: Figure | Trace, name: str, **options: Any) -> None:
    """Show a figure, or a trace as a stepper page. ``name`` is its file's, without the suffix.

    ``options`` go to the figure's ``savefig`` or to the trace's ``save``.
    """
    album = _album.get()
    if hasattr(thing, "savefig"):
        if album is None and _is_notebook():
            sys.modules["IPython.display"].display(thing)
            return
        png = io.BytesIO()
        thing.savefig(png, format="png", **{"dpi": 130, **options})
        print("Picture:", (album or _default_album()).add(name, ".png", png.getvalue()))
        return
    with TemporaryDirectory() as scratch:
        page = thing.save(Path(scratch, "page.html"), **options).read_bytes()
    print("Open in a browser:", (album or _default_album()).add(name, ".html", page))


def _is_notebook() -> bool:
    """Jupyter and VS Code's cells run in a kernel. IPython in a terminal cannot draw."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _default_album() -> Album:
    script = getattr(sys.modules["__main__"], "__file__", "lesson.py")
    return Album(Lesson(Path(script)).pictures_folder)
