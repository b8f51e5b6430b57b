"""Reading a column as categories."""

import re
from dataclasses import dataclass

import numpy as np

from pyneuro.backends import Array
from pyneuro.data.tables.spelling import plain
from pyneuro.data.tables.table import factorize, fold

_WHOLE = re.compile(r"([-+]?\d+)\.0*")


@dataclass(frozen=True)
class Categories:
    """Row i holds ``labels[codes[i]]``. ``merged`` has other spellings that were taken for them."""

    name: str
    codes: Array
    labels: list[str]
    merged: list[str]


def category_key(label: str) -> str:
    """The same for spellings of one category: Yes and YES, or 1 and 1.0, but not Aa and AA."""
    folded = fold(label)
    if whole := _WHOLE.fullmatch(folded):
        return whole[1]
    return folded if len(folded) > 2 or folded in ("no", "ok") else plain(label)


def read_categories(name: str, codes: Array, spellings: list[str]) -> Categories:
    """Merge the spellings of each category into its commonest, and put the categories in order."""
    groups, keys = factorize(list(map(category_key, spellings)))
    labels = [""] * len(keys)
    for spelling in np.argsort(-np.bincount(codes), kind="stable")[::-1].tolist():
        labels[groups[spelling]] = spellings[spelling]
    order = sorted(range(len(keys)), key=lambda group: _rank(keys[group]))
    merged = sorted(set(spellings) - set(labels))
    return Categories(name, np.argsort(order)[groups][codes], [labels[i] for i in order], merged)


def _rank(key: str) -> tuple[bool, float, str, str]:
    """Numbers go by size, so that 10 follows 9."""
    number = re.fullmatch(r"[-+]?\d+(\.\d+)?", key)
    return not number, float(key) if number else 0.0, key.casefold(), key
