"""A checkpoint's JSON settings, each checked as it is read."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pyneuro import limits
from pyneuro.data.records import read_json

_MOST_IDS = 100
_LARGEST = 10_000_000  # of a size that has no limit of its own


@dataclass(frozen=True)
class Config:
    """``title`` names the file in messages. A field that is absent takes the given default."""

    fields: dict[str, Any]
    title: str

    @classmethod
    def read(cls, path: Path, title: str) -> Self:
        """The settings in a file."""
        try:
            return cls(read_json(path, title), title)
        except ValueError as error:
            raise ValueError(f"{error}; get the file again") from error

    def renamed(self, aliases: Mapping[str, str]) -> Self:
        """With each field that has an alias under its main name too."""
        given = {
            main: self.fields[alias] for alias, main in aliases.items() if alias in self.fields
        }
        return type(self)(self.fields | given, self.title)

    def refusal(self, name: str, wanted: str) -> ValueError:
        """The error for a field whose value cannot be honoured."""
        value = json.dumps(self.fields.get(name), ensure_ascii=False)[:100]
        return ValueError(f"{self.title} has {name} = {value}; pyneuro can run only {wanted}")

    def get[T](self, name: str, kind: type[T], default: T | None = None) -> T:
        """A field of some type. Null, like absence, means the default."""
        value = default if self.fields.get(name) is None else self.fields[name]
        if not isinstance(value, kind):
            raise self.refusal(name, f"a value of type {kind.__name__}")
        return value

    def size(self, name: str, default: int, most: int = _LARGEST) -> int:
        """A count of something. Null, like absence, means the default."""
        value = default if self.fields.get(name) is None else self.fields[name]
        if type(value) is not int or not 1 <= value <= most:
            raise self.refusal(name, f"a whole number from 1 to {most:,}")
        return value

    def fraction(self, name: str, default: float) -> float:
        """A dropout rate or an ε."""
        value = self.fields.get(name, default)
        if type(value) not in (int, float) or not 0 <= value <= 1:
            raise self.refusal(name, "a number from 0 to 1")
        return float(value)

    def choice[T](self, name: str, default: T, allowed: Collection[T]) -> T:
        """A field that must be one of a few values."""
        value: T = self.fields.get(name, default)
        if value not in list(allowed):
            raise self.refusal(name, " or ".join(map(json.dumps, allowed)))
        return value

    def insist(self, **values: object) -> None:
        """These fields must have these values, or be absent."""
        for name, value in values.items():
            self.choice(name, value, [value])

    def token_ids(self, name: str) -> list[int]:
        """A field that holds an id, a list of them, or null."""
        value = self.fields.get(name)
        ids = value if isinstance(value, list) else [] if value is None else [value]
        most = limits.VOCABULARY.most
        if len(ids) > _MOST_IDS or not all(type(each) is int and 0 <= each < most for each in ids):
            raise self.refusal(name, f"up to {_MOST_IDS} token ids of 0 or more, below {most:,}")
        return ids
