"""Running a lesson cell by cell, as ``python lesson.py`` would run it in one go."""

import sys
import time
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from pyneuro.backends import BackendUnavailableError
from pyneuro.teach.course.catalogue import Lesson
from pyneuro.teach.course.cells import Cell, split_cells
from pyneuro.teach.course.showing import saving_into
from pyneuro.teach.exercises import Verdict

Presenter = Callable[[Cell], AbstractContextManager[object]]
"""Shows a cell. A cell of code runs inside the block, so that its output can be caught."""


class Outcome(NamedTuple):
    files: list[Path]
    verdicts: list[Verdict]
    seconds: float
    """Spent running code, and not waiting for the reader."""
    error: str | None
    """The traceback of whatever stopped the script."""


def run_lesson(lesson: Lesson, folder: Path, present: Presenter) -> Outcome:
    """Run the cells until the last one, or until one of them raises."""
    path = lesson.path.absolute()
    variables: dict[str, Any] = {"__name__": "__main__", "__file__": str(path)}
    seconds = 0.0
    error = None
    sys.path.append(str(path.parent))  # last, so that no file beside it hides a package
    try:
        with saving_into(folder) as album:
            for cell in split_cells(lesson.source):
                with present(cell):
                    start = time.perf_counter()
                    error = None if cell.is_prose else _run_cell(cell, path, variables)
                    seconds += time.perf_counter() - start
                if error is not None:
                    break
    finally:
        sys.path.remove(str(path.parent))
    verdicts = [value for value in variables.values() if isinstance(value, Verdict)]
    return Outcome(album.files, verdicts, seconds, error)


def _run_cell(cell: Cell, path: Path, variables: dict[str, Any]) -> str | None:
    in_place = "\n" * (cell.line - 1) + cell.text  # so that errors give the file's line numbers
    try:
        exec(compile(in_place, path, "exec"), variables)
    except BackendUnavailableError, BrokenPipeError:
        raise  # no fault of the script's
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and Lesson(path).is_original:
            raise  # nor is a missing extra, whose message says what to install
        script_frames = error.__traceback__ and error.__traceback__.tb_next
        return "".join(traceback.format_exception(type(error), error, script_frames))
    return None
