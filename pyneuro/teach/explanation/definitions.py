"""The text of a definition: its source, and the formula in its docstring."""

import inspect
import os
import textwrap
from dataclasses import dataclass
from functools import cache
from types import CodeType

from pyneuro.backends.python import elementwise, lists

_FOLDER = os.path.dirname(lists.__file__)


@dataclass(frozen=True)
class Definition:
    """A function of ``backends/python/``, or a student's stand-in for one."""

    name: str
    file: str
    first_line: int
    source: str
    formula: str
    """The docstring, with one line for each of its paragraphs."""

    @property
    def equations(self) -> list[str]:
        """The paragraphs of the docstring that hold an equation."""
        return [line for line in self.formula.splitlines() if set(line) & set("=←≈")]


def definition_of(code: CodeType) -> Definition:
    """The definition that a function's code comes from."""
    return _read(code, code.co_filename)  # equal code may come from two files


@cache
def _read(code: CodeType, file: str) -> Definition:
    try:
        source = textwrap.dedent(inspect.getsource(code)).rstrip()
    except OSError:  # it was typed at the prompt
        source = ""
    docstring = code.co_consts[0] if code.co_flags & inspect.CO_HAS_DOCSTRING else ""
    paragraphs = inspect.cleandoc(docstring).split("\n\n")
    formula = "\n".join(paragraph.replace("\n", " ") for paragraph in paragraphs)
    return Definition(code.co_name, file, code.co_firstlineno, source, formula)


def is_plumbing(code: CodeType) -> bool:
    """Whether a function only carries numbers to the definitions, and is not one itself."""
    name = code.co_name
    return (
        name.startswith("_")
        or (name.endswith("_kernel") and code.co_filename.startswith(_FOLDER))
        or code.co_filename == lists.__file__
        or code is elementwise.each.__code__
    )
