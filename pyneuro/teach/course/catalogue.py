"""The lessons, in the order of the course."""

import difflib
import tokenize
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from pyneuro.teach.course.cells import split_cells

FOLDER = Path(__file__).parents[1] / "lessons"
ORDER = (
    *("neuron", "activations", "layers", "softmax", "losses"),
    *("regression", "backprop", "optimizers", "regularization"),
    *("rnn", "seq2seq", "attention", "transformer", "decoding", "kernels", "dance"),
)
COPY_PREFIX = "lesson_"
"""A copy named ``kernels.py`` would hide any package of that name from the scripts beside it."""


@dataclass(frozen=True)
class Lesson:
    """One of the course's scripts, or a student's copy of one."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.stem.removeprefix(COPY_PREFIX)

    @property
    def is_original(self) -> bool:
        return self.path.resolve().parent == FOLDER.resolve()

    @property
    def is_copy(self) -> bool:
        return self.path.stem.startswith(COPY_PREFIX) and self.name in ORDER

    @property
    def source(self) -> str:
        try:
            with tokenize.open(self.path) as file:  # decodes it as Python would
                return file.read()
        except SyntaxError, UnicodeError:
            raise ValueError(f"{self.path} is not text in UTF-8; save it again as that") from None

    @property
    def title(self) -> str:
        """The heading that the lesson opens with."""
        return split_cells(self.source)[0].text.splitlines()[0].removeprefix("# ")

    @property
    def pictures_folder(self) -> Path:
        return Path(f"{self.name}-pictures")


def lessons() -> list[Lesson]:
    """The course, from first to last."""
    return [Lesson(path) for name in ORDER if (path := FOLDER / f"{name}.py").is_file()]


def find_lesson(name: str) -> Lesson:
    """The lesson with this name or number, or the script at this path."""
    if name.lower().endswith(".py"):
        if not Path(name).is_file():
            raise ValueError(f"there is no file {name}; `pyneuro lesson NAME --copy` writes one")
        return Lesson(Path(name))
    course = {lesson.name: lesson for lesson in lessons()}
    for number, lesson in enumerate(course.values(), start=1):
        if name in (lesson.name, str(number)):
            return lesson
    if Path(f"{name}.py").is_file():
        raise ValueError(f"there is no lesson {name!r}; to run your file, write {name}.py")
    if name.endswith(".ipynb"):
        raise ValueError(f"{name} is a notebook; open it in Jupyter or VS Code")
    nearest = difflib.get_close_matches(name.lower(), course, n=1, cutoff=0.5)
    advice = f"did you mean {nearest[0]}?" if nearest else f"the lessons are {', '.join(course)}"
    raise ValueError(f"there is no lesson {name!r}; {advice}")


def lesson_after(name: str) -> Lesson | None:
    """The next one in the course, if there is one."""
    return next((after for before, after in pairwise(lessons()) if before.name == name), None)
