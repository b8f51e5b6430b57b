"""Telling the user what an encoder does with their columns."""

from collections.abc import Sequence

import numpy as np

from pyneuro.backends import Array
from pyneuro.data.tables.categories import Categories
from pyneuro.data.tables.columns import Column, Numbers
from pyneuro.data.tables.encoder import CategoryInput, Encoder, NumberInput
from pyneuro.data.tables.spelling import is_missing, is_number
from pyneuro.data.tables.table import counted, listed, quote


def describe_kinds(encoder: Encoder, columns: Sequence[Column]) -> list[str]:
    """Which columns were read as something other than plain numbers."""
    used = {each.name for each in encoder.inputs}
    numbers = [column for column in columns if isinstance(column, Numbers) and column.name in used]
    texts = [column for column in columns if isinstance(column, Categories) and column.name in used]
    groups: dict[str, Sequence[Column]] = {
        "Left out {}, as constant.": [column for column in columns if column.name not in used],
        "Read {} as dates, counted in days.": [x for x in numbers if isinstance(x.format, str)],
        "Read {} with a decimal comma.": [
            x for x in numbers if not isinstance(x.format, str) and x.format.decimal == ","
        ],
        "Read {} as categories.": texts,
        "Numbers in {} are labels, not amounts; if that is wrong, give --numeric.": [
            x for x in texts if any(map(is_number, x.labels[:10]))
        ],
        "Empty or NA cells are a category of their own in {}.": [
            x for x in texts if any(map(is_missing, x.labels))
        ],
        "Spellings that differ only in case or form are one category in {}.": [
            x for x in texts if x.merged
        ],
    }
    return [
        note.format(listed((x.name for x in some), 12)) for note, some in groups.items() if some
    ]


def describe_gaps(encoder: Encoder, columns: Sequence[Column], rows: Array) -> list[str]:
    """Which cells of these rows had to be taken as average."""
    named = {column.name: column for column in columns}
    notes, missing, blank = [], {}, np.ones(len(rows), bool)
    for each in encoder.inputs:
        column = named[each.name]
        values = each.align(column)[rows]
        blank &= np.isnan(values) if isinstance(each, NumberInput) else values < 0
        if isinstance(each, NumberInput) and (count := int(np.isnan(values).sum())):
            missing[each.name] = count
        elif isinstance(column, Categories) and (values < 0).any():
            labels = [column.labels[code] for code in np.unique(column.codes[rows][values < 0])]
            unseen_count = int((values < 0).sum())
            notes.append(
                f"Took {counted(unseen_count, 'cell')} of {quote(each.name)} as average, "
                f"since training had few or no rows with {listed(labels)}."
            )
    if missing:
        cells = counted(sum(missing.values()), "missing cell")
        notes.insert(0, f"Filled {cells} with the training mean, in {listed(missing, 12)}.")
    if blank.any():
        notes.append(f"The model has nothing at all to go on in {counted(blank.sum(), 'row')}.")
    return notes


def describe_inputs(encoder: Encoder) -> list[list[object]]:
    """For each column: its name, what it was read as, and its mean and standard deviation."""
    rows: list[list[object]] = []
    for each in encoder.inputs:
        if isinstance(each, CategoryInput):
            rows.append([each.name, f"categories: {listed(each.labels)}", None, None])
        elif isinstance(each.format, str):
            rows.append([each.name, "dates, as days since 1970", each.mean, each.scale])
        else:
            unit = f", in {each.format.unit}" if each.format.unit else ""
            rows.append([each.name, f"numbers{unit}", each.mean, each.scale])
    return rows
