"""Reading the column to predict, as classes or as numbers."""

import re
from dataclasses import dataclass

import numpy as np

from pyneuro import limits
from pyneuro.backends import Array
from pyneuro.data.tables.columns import FIX, ColumnReader
from pyneuro.data.tables.kinds import holds_numbers
from pyneuro.data.tables.spelling import is_missing, is_number
from pyneuro.data.tables.table import counted, listed, name_key, quote

_MOST_NUMBERED_CLASSES = 20
_AMOUNT_NAME = re.compile(r"(?i)\b(scores?|marks?|points|total|count|number of)\b|(点|数)\b")


@dataclass(frozen=True)
class Target:
    """Each row's number or, if there are ``classes``, the index of its class. NaN is unknown."""

    name: str
    values: Array
    classes: list[str] | None
    notes: list[str]


def read_target(reader: ColumnReader, index: int, classify: bool | None = None) -> Target:
    """``classify`` is what the model needs. With None, the user's hints or the cells decide."""
    name = quote(reader.table.names[index])
    told = True if index in reader.categorical else False if index in reader.numeric else None
    if index in reader.ignored:
        raise ValueError(f"{name} is the target, so it cannot be ignored; leave --ignore out")
    if None not in (told, classify) and told != classify:
        flag, kind = ("--categorical", "numbers") if told else ("--numeric", "classes")
        raise ValueError(f"this model predicts {kind}; leave out {flag} {name}, or use --model mlp")

    notes = []
    if classify is None and (classify := told) is None:
        classify = not holds_numbers(reader, index) or _numbers_name_classes(reader, index)
        if not classify:
            notes.append(f"Predicting {name} as a number; for classes, give --categorical {name}.")
        elif holds_numbers(reader, index):
            notes.append(f"Predicting {name} as classes; for a number, give --numeric {name}.")
    if classify:
        return _read_classes(reader, index, notes)
    if not reader.has_numbers(index) and (sample := reader.sample(index)):
        raise ValueError(
            f"column {name} holds text, such as {quote(sample[0])}, and this model predicts "
            "numbers; for classes, use --model logistic or mlp"
        )
    column = reader.numbers(index, f"{FIX}; or give --missing")
    return Target(column.name, column.values, None, notes)


def _numbers_name_classes(reader: ColumnReader, index: int) -> bool:
    """Two values are classes, and so are a few that count up from 0 or 1 but are not marks."""
    values = reader.numbers(index, f"{FIX}; or give --missing or --categorical").values
    distinct = np.unique(values[~np.isnan(values)])
    counting = distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
    few = len(distinct) <= min(_MOST_NUMBERED_CLASSES, len(values) / 3)
    amount = _AMOUNT_NAME.search(name_key(reader.table.names[index]))
    return len(distinct) == 2 or bool(counting and few and not amount)


def _read_classes(reader: ColumnReader, index: int, notes: list[str]) -> Target:
    column = reader.categories(index)
    name, rows = quote(column.name), len(column.codes)
    most = min(limits.CLASSES.most, limits.LOGITS.most // rows, max(rows // 2, 10))
    if len(column.labels) > most:
        remedy = "write any amounts or times as plain numbers"
        if holds_numbers(reader, index):
            remedy = "for numbers use --model ridge"
        raise ValueError(
            f"column {name} has {len(column.labels):,} different values in {rows:,} rows, which "
            f"is too many for classes (at most {most:,}); {remedy}, or choose another --target"
        )
    unknown = [label for label in column.labels if _is_unknown(reader, index, label, column.labels)]
    classes = [label for label in column.labels if label not in unknown]
    if len(classes) < 2:
        found = f"holds only {listed(classes)}" if classes else "is empty"
        fill = (
            "an empty cell is unknown, so fill in the other class, or "
            if classes and unknown
            else ""
        )
        raise ValueError(f"column {name} {found}; {fill}choose a --target with two values or more")
    for label in filter(is_missing, filter(None, column.labels)):
        if label in classes:
            notes.append(f"{label!r} is a class of {name}; if not, give --missing {label!r}.")
        else:
            notes.append(f"{label!r} in {name} means unknown; if it is a class, give --missing ''.")
    if column.merged:
        notes.append(f"Took {listed(column.merged)} in {name} for other spellings of its classes.")
    counts = np.bincount(column.codes)
    if lone := [x for x, n in zip(column.labels, counts, strict=True) if n == 1 and x in classes]:
        notes.append(f"{counted(len(lone), 'label')} of {name} had one row only: {listed(lone)}.")
    numbers = [classes.index(label) if label in classes else np.nan for label in column.labels]
    return Target(column.name, np.array(numbers, float)[column.codes], classes, notes)


def _is_unknown(reader: ColumnReader, target: int, label: str, labels: list[str]) -> bool:
    """NA may be North America, and None may be how bad a symptom is."""
    if not label or not is_missing(label) or reader.hints.missing:
        return not label
    others = [other for other in labels if not is_missing(other)]
    if label.startswith("#") or (len(others) > 1 and all(map(is_number, others))):
        return True
    codes = all(re.fullmatch("[A-Z]{2,5}", other) for other in others)
    if len(others) < 2 or codes or label.lower() == "none":
        return False
    return any(  # the word stands for a missing number elsewhere in the file
        reader.has_numbers(index) and (reader.cells(index) == label).any()
        for index in range(len(reader.table.names))
        if index != target
    )
