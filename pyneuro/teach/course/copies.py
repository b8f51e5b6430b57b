"""A lesson for the student to keep and edit: a script, or a notebook."""

from pathlib import Path

from pyneuro import disk
from pyneuro.teach.course.catalogue import COPY_PREFIX, Lesson

_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def write_script(lesson: Lesson, folder: Path, overwrite: bool) -> Path:
    """Copy the script to ``lesson_NAME.py``."""
    return _write(folder / f"{COPY_PREFIX}{lesson.name}.py", lesson.source, overwrite)


def write_notebook(lesson: Lesson, folder: Path, overwrite: bool) -> Path:
    """Convert the script to ``NAME.ipynb``."""
    try:
        import jupytext
    except ModuleNotFoundError:
        raise ModuleNotFoundError('notebooks need jupytext: pip install "pyneuro[teach]"') from None

    notebook = jupytext.reads(lesson.source, fmt="py:percent")
    notebook.metadata = {"kernelspec": _KERNEL}
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"  # random ones would make every copy look edited
        cell.metadata = {}
    return _write(folder / f"{lesson.name}.ipynb", jupytext.writes(notebook, "ipynb"), overwrite)


def _write(path: Path, text: str, overwrite: bool) -> Path:
    content = text.encode()
    if not overwrite and path.exists() and path.read_bytes() != content:
        raise FileExistsError(
            f"{path} is already there, and differs from the lesson; "
            "keep it and choose another folder with --out, or replace it with --overwrite"
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    with disk.replace_atomically(path) as temporary:
        temporary.write_bytes(content)
    return path
