import pytest

from pyneuro.data.tables import ColumnReader, Hints, read_table


@pytest.fixture
def read(tmp_path):
    """Save a text as a file, and read it as a table."""

    def save_and_read(text, *expected, saved_as="utf-8", **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(saved_as))
        return read_table(path, expected, **options)

    return save_and_read


@pytest.fixture
def reader(read):
    """A reader of columns, given as lists of cells."""

    def make(columns, separator=",", **hints):
        rows = [columns, *zip(*columns.values(), strict=True)]
        lines = [separator.join(f'"{cell}"' for cell in [*row, "end"]) for row in rows]
        return ColumnReader(read("\n".join(lines), *columns), Hints(**hints))

    return make
