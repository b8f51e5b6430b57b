"""Guards: each one stores a value that a step read, and checks that it has not changed."""

from functools import cached_property, lru_cache
from keyword import iskeyword
from operator import is_
from types import CodeType, FunctionType
from typing import Any

MISSING: Any = object()
_MAX_UNROLLED_ITEMS = 16


class Guard:
    """Compares ``read()`` with ``expected``. ``label`` and ``location`` are for the warning."""

    def __init__(self, owner: Any, key: Any, label: str, location: str) -> None:
        self.owner, self.key, self.label, self.location = owner, key, label, location
        self.expected = self.read()

    def read(self) -> Any:
        raise NotImplementedError

    def check(self) -> bool:
        """Whether the value is unchanged. A number or a string may be replaced by an equal one."""
        return _is_same(self.read(), self.expected)

    def format_condition(self, owner: str, expected: str) -> str:
        """Return a fast expression in these two variables that is true only if ``check()`` is."""
        raise NotImplementedError


class AttributeGuard(Guard):
    """An attribute that is stored, and not computed, so that reading it runs no code."""

    def read(self) -> Any:
        try:
            return getattr(self.owner, self.key, MISSING)
        except ValueError:  # the cell_contents of an empty cell
            return MISSING

    def format_condition(self, owner: str, expected: str) -> str:
        if self.expected is MISSING or not self.key.isidentifier() or iskeyword(self.key):
            return f"getattr({owner}, {self.key!r}, MISSING) is {expected}"
        return f"{owner}.{self.key} is {expected}"


class EntryGuard(Guard):
    """One variable, or its absence, in the namespace of a module, a class or an instance."""

    def read(self) -> Any:
        return self.owner.get(self.key, MISSING)

    def format_condition(self, owner: str, expected: str) -> str:
        if self.expected is MISSING:
            return f"{self.key!r} not in {owner}"
        return f"{owner}[{self.key!r}] is {expected}"


class LengthGuard(Guard):
    """The number of attributes of a class, which changes if it gains a special method."""

    def read(self) -> int:
        return len(self.owner)

    def format_condition(self, owner: str, expected: str) -> str:
        return f"len({owner}) == {expected}"


class ItemsGuard(Guard):
    """The items of a collection, or of a view of a dict, in order."""

    def read(self) -> list[object]:
        return list(self.owner)

    def check(self) -> bool:
        is_same_length = len(self.owner) == len(self.expected)
        return is_same_length and all(map(_is_same, self.owner, self.expected, strict=True))

    def format_condition(self, owner: str, expected: str) -> str:
        count = len(self.expected)
        if count == 0:
            return f"not {owner}"
        if count > _MAX_UNROLLED_ITEMS:
            return f"all(map(is_, {owner}, {expected}, strict=True))"
        sequence = owner if type(self.owner) is list else f"[*{owner}]"
        items = (f"items[{index}] is {expected}[{index}]" for index in range(count))
        return " and ".join([f"len(items := {sequence}) == {count}", *items])


class ResultGuard(Guard):
    """The result of a function that has no side effects, compared by equality."""

    def read(self) -> Any:
        return self.owner()

    def check(self) -> bool:
        return bool(self.owner() == self.expected)

    def format_condition(self, owner: str, expected: str) -> str:
        return f"{owner}() == {expected}"


class GuardSet:
    """Checks guards before every replay, as one generated function with a line for each.

    That is several times faster than a loop over ``Guard.check``, which remains the definition.
    """

    def __init__(self, guards: list[Guard]) -> None:
        self.guards = guards
        self._variables: dict[str, object] = {"is_": is_, "MISSING": MISSING, "__name__": __name__}

    @cached_property
    def _find_mismatch(self) -> FunctionType:
        """Returns the index of the first guard whose condition is false, or else None."""
        lines, variables = ["def find_mismatch():"], self._variables
        for index, guard in enumerate(self.guards):
            owner, expected = f"owner{index}", f"expected{index}"
            variables[owner], variables[expected] = guard.owner, guard.expected
            lines.append(f"if not ({guard.format_condition(owner, expected)}): return {index}")
        # A copy of the code, because Python specialises it for one dict of globals.
        return FunctionType(_compile_function("\n    ".join(lines)).replace(), variables)

    def check_all(self) -> bool:
        try:
            index = self._find_mismatch()
        except AttributeError, KeyError, ValueError:  # a variable or an item has been deleted
            return False
        if index is None:
            return True
        if not all(guard.check() for guard in self.guards[index:]):
            return False
        # An equal value has replaced the expected one.
        self._variables[f"expected{index}"] = self.guards[index].read()
        return True


@lru_cache(maxsize=64)
def _compile_function(source: str) -> CodeType:
    """Recordings of one step for different shapes have the same source, so it is compiled once."""
    constants = compile(source, "<capture guards>", "exec").co_consts
    return next(constant for constant in constants if isinstance(constant, CodeType))


def find_failed(guards: list[Guard]) -> list[Guard]:
    return [guard for guard in guards if not guard.check()]


def _is_same(a: object, b: object) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) is float:
        return repr(a) == repr(b)  # 0.0 differs from −0.0, and NaN equals NaN
    return type(a) in (int, str, bytes) and a == b
