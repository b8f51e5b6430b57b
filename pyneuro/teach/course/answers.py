"""The model answers, which are kept in ``solutions/`` so that no lesson gives them away."""

import ast
from pathlib import Path

from pyneuro.teach.course.catalogue import Lesson, find_lesson

FOLDER = Path(__file__).parents[1] / "solutions"


def starters(lesson: Lesson) -> dict[str, str]:
    """The source of each function that the lesson leaves for the student to write, by name."""
    functions = _functions(lesson.source)
    return {name: text for name, text in functions.items() if "raise NotImplementedError" in text}


def solutions(lesson: Lesson) -> dict[str, str]:
    """The source of a function to put in the place of each starter, by name."""
    original = find_lesson(lesson.name)
    written = _functions((FOLDER / original.path.name).read_text("utf-8"))
    return {name: written[name] for name in starters(original)}


def _functions(source: str) -> dict[str, str]:
    return {
        node.name: ast.get_source_segment(source, node) or ""
        for node in ast.parse(source).body
        if isinstance(node, ast.FunctionDef)
    }
