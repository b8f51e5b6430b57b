"""Errors for names that PyTorch has and pyneuro lacks, which say what to use instead.

Each is an AttributeError or an ImportError, so ``hasattr`` and ``try: import`` tell the truth.
"""

import sys
from collections.abc import Callable, Iterable
from typing import NoReturn

from pyneuro.missing.advice import ADVICE

PAGE = 'docs/pytorch.md ("Coming from PyTorch")'


def explanation(owner: str, name: str) -> str:
    """That ``owner`` lacks the name, the nearest thing if there is one, and where to read more."""
    advice = ADVICE.get(name) or ADVICE.get(name.removesuffix("_"))
    instead = f": {advice}" if advice else ""
    return f"{owner} does not have {name!r}{instead}. See {PAGE} for what is supported."


class _LastFinder:
    """Asked about a module only after Python's own finders have failed to find it.

    ``from package import name`` discards the package's AttributeError and looks for a module of
    that name, so this is the one place from which it can be given a better message.
    """

    def __init__(self) -> None:
        self.packages: set[str] = set()

    def find_spec(self, fullname: str, path: object, target: object = None) -> None:
        package, _, name = fullname.rpartition(".")
        if package in self.packages and not name.startswith("_"):
            raise ModuleNotFoundError(explanation(package, name))  # with name= it would be dropped


_finder = _LastFinder()
sys.meta_path.append(_finder)


def explain_missing(package: str) -> Callable[[str], NoReturn]:
    """Explain failed imports from a package, and give it a ``__getattr__`` that does the same."""
    _finder.packages.add(package)

    def refuse(name: str) -> NoReturn:
        raise AttributeError(explanation(package, name))

    return refuse


class _Absent:
    """Stands in a class for a method that is not there."""

    def __init__(self, owner: str, name: str) -> None:
        self.owner, self.name = owner, name

    def __get__(self, instance: object, cls: type | None = None) -> NoReturn:
        raise AttributeError(explanation(self.owner, self.name))


def explain_missing_methods(cls: type, owner: str, names: Iterable[str]) -> None:
    """Explain those of the names that a class lacks.

    A ``__getattr__`` would be shorter, but Python reads every attribute of a class that has one
    more slowly.
    """
    absent = {name for name in names if not hasattr(cls, name)}
    for name in absent:
        setattr(cls, name, _Absent(owner, name))

    def present(self: object) -> list[str]:
        return [name for name in object.__dir__(self) if name not in absent or hasattr(self, name)]

    cls.__dir__ = present  # type: ignore[method-assign,assignment]
