"""``pyneuro lesson``."""

import io
import shlex
import subprocess
import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from pyneuro.backends import get_backend
from pyneuro.cli import options
from pyneuro.cli.printing import print_json
from pyneuro.teach.course.answers import solutions
from pyneuro.teach.course.catalogue import Lesson, find_lesson, lesson_after, lessons
from pyneuro.teach.course.copies import write_notebook, write_script
lazy from pyneuro.teach.course.running import run_lesson
lazy from pyneuro.teach.course.terminal import Terminal

SCRIPT_FAILED = 1


def lesson(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="A lesson's name or number, or your copy's file."),
    ] = None,
    copy: Annotated[bool, typer.Option("--copy", help="Write lesson_NAME.py, to edit.")] = False,
    notebook: Annotated[bool, typer.Option("--notebook", help="Write NAME.ipynb.")] = False,
    solution: Annotated[bool, typer.Option("--solution", help="Show the model answers.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder for the pictures, the copy or the notebook."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a copy or notebook that you have edited.")
    ] = False,
    backend: options.Backend = None,
    as_json: options.Json = False,
) -> None:
    """List the course's lessons, run one, or copy one out to work on."""
    writes = copy or notebook
    if copy + notebook + solution > 1:
        raise ValueError("give only one of --copy, --notebook and --solution")
    if name is None and (writes or solution or out):
        raise ValueError("name a lesson, as in `pyneuro lesson neuron`")
    if overwrite and not writes:
        raise ValueError("--overwrite goes with --copy or --notebook; pictures are never replaced")
    if solution and out:
        raise ValueError("--solution writes no file, so it takes no --out")
    if out and out.exists() and not out.is_dir():
        raise ValueError(f"--out needs a folder, but {out} is a file")

    with options.chosen_backend(backend):
        if name is None:
            _list(as_json)
        elif solution:
            _show_solutions(find_lesson(name), as_json)
        elif writes:
            write = write_script if copy else write_notebook
            _announce(write(find_lesson(name), out or Path(), overwrite), as_json)
        else:
            _run(find_lesson(name), out, as_json)


def _list(as_json: bool) -> None:
    if as_json:
        print_json({"lessons": [{"name": each.name, "title": each.title} for each in lessons()]})
        return
    for number, each in enumerate(lessons(), start=1):
        print(f"{number:>2}  {each.name:<15} {each.title}")
    print("\nStart with: pyneuro lesson neuron")


def _show_solutions(chosen: Lesson, as_json: bool) -> None:
    if as_json:
        print_json({"name": chosen.name, "solutions": solutions(chosen)})
    else:
        print(*solutions(chosen).values(), sep="\n\n\n")


def _announce(path: Path, as_json: bool) -> None:
    if as_json:
        print_json({"path": str(path)})
    elif path.suffix == ".py":
        as_typed = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
        print(f"Wrote {path}. Edit it, then run: pyneuro lesson {as_typed([str(path)])}")
    else:
        print(f"Wrote {path}. Open it in Jupyter or VS Code.")


def _run(chosen: Lesson, out: Path | None, as_json: bool) -> None:
    folder = out or chosen.pictures_folder
    if as_json:
        with redirect_stdout(io.StringIO()) as output:
            outcome = run_lesson(chosen, folder, nullcontext)
        print_json(
            {
                "name": chosen.name,
                "backend": get_backend(),
                "seconds": outcome.seconds,
                "output": output.getvalue(),
                "files": [str(path) for path in outcome.files],
                "exercises": [{"name": v.name, "passed": v.passed} for v in outcome.verdicts],
                "error": outcome.error,
            }
        )
    else:
        # Someone who is editing a copy runs it again and again, and wants the verdict at once.
        outcome = run_lesson(chosen, folder, Terminal(pauses=not chosen.is_copy).present)
        if outcome.error is None:
            _say_what_next(chosen, folder if outcome.files else None, all(outcome.verdicts))
    if outcome.error is not None:
        typer.echo(outcome.error, err=True, nl=False)
        raise typer.Exit(SCRIPT_FAILED)


def _say_what_next(chosen: Lesson, folder: Path | None, is_solved: bool) -> None:
    if folder is not None:
        print(f"The pictures are in {folder}")
    if chosen.is_original:
        print(f"To experiment and do the exercise: pyneuro lesson {chosen.name} --copy")
    elif chosen.is_copy and not is_solved:
        print(f"If you are stuck: pyneuro lesson {chosen.name} --solution")
    if (after := lesson_after(chosen.name)) is not None:
        print(f"Next: pyneuro lesson {after.name}")
