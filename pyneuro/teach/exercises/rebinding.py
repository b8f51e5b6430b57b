"""Private copies of the definitions, in which some are replaced by other functions.

A Python function is its code plus the dictionary in which it looks up global names. Giving the
same code another dictionary makes ``attention`` call another ``softmax``, while the original,
which other threads may be running, stays as it is.
"""

from collections.abc import Collection, Iterator, Mapping
from types import CodeType, FunctionType
from typing import Any

from pyneuro.backends import python
from pyneuro.teach.exercises.attempts import Function


class Definitions:
    """Makes the copies, each when it is first needed."""

    def __init__(self, replacements: Mapping[Function, Function]) -> None:
        self._copies = dict(replacements)

    def copy_of(self, value: Any) -> Any:
        """A definition that calls the replacements, or a table of such. The rest stays as it is."""
        if isinstance(value, dict):
            return {key: self.copy_of(item) for key, item in value.items()}
        if not _is_definition(value):
            return value
        if value not in self._copies:
            names = dict(value.__globals__)
            self._copies[value] = FunctionType(value.__code__, names, None, value.__defaults__)
            names.update({name: self.copy_of(item) for name, item in _globals_read(value)})
        return self._copies[value]


def reachable(
    function: Function, operators: Collection[object], replaced: Collection[Function] = ()
) -> set[Function]:
    """The definitions that a function may call, directly or through any but the ``replaced``.

    From a table such as ``FORWARD[kind]``, only the entries of these ``operators`` count.
    """
    found, unvisited = {function}, [function]
    while unvisited:
        for _, value in _globals_read(unvisited.pop()):
            called = [value]
            if isinstance(value, dict):
                called = [f for key, f in value.items() if any(key is op for op in operators)]
            for definition in set(filter(_is_definition, called)) - found:
                found.add(definition)
                if definition not in replaced:
                    unvisited.append(definition)
    return found


def _is_definition(value: object) -> bool:
    return isinstance(value, FunctionType) and value.__module__.startswith(python.__name__)


def _globals_read(function: Function) -> list[tuple[str, Any]]:
    known = function.__globals__
    return [(name, known[name]) for name in names_used(function.__code__) if name in known]


def names_used(code: CodeType) -> Iterator[str]:
    """The global names that some code may look up."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):  # a comprehension has code of its own
            yield from names_used(constant)
