"""Finding a table's cells in files as people save them."""

import datetime
import re

import pandas as pd
import pytest
from openpyxl import Workbook

from pyneuro import limits
from pyneuro.data.tables import read_table

CLEAN = "地域,size,price\n東京都の中心,1.5,10\n大阪府の南部,2.5,20\n東京都の中心,3,35\n"
CELLS = [line.split(",") for line in CLEAN.splitlines()]


def contents(found):
    return [found.names, *found.cells.tolist()]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(read, encoding, newline):
    assert contents(read(CLEAN.replace("\n", newline), saved_as=encoding)) == CELLS


def test_a_named_encoding_overrides(read):
    assert read("é,b\n1,2\n", saved_as="cp850", encoding="cp850").names == ["é", "b"]


VARIANTS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "declared": "sep=:\n" + CLEAN.replace(",", ":"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "padded header": CLEAN.replace("size", '" size\n"'),
    "quotes": re.sub(r"([^,\n]+)", r'"\1"', CLEAN),
    "empty rows": "\n" + CLEAN.replace("20\n", "20\n\n  \n,,\n") + "\n,,\n",
    "title": "Prices of flats\n\n" + CLEAN,
    "padded title": "price,,\n,,\n" + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the rows": CLEAN.replace("\n", ",\n").replace("price,", "price"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "totals": CLEAN + "合計,7,65\n",
    "subtotals": CLEAN.replace("20\n", "20\nSubtotal,4,30\n") + "Total:,,65\n",
    "footnote": CLEAN + "Source: a survey\n",
    "padded footnote": CLEAN + ",,\nSource: a survey,,\n",
    "repeated header": CLEAN.replace("20\n", "20\n地域,size,price\n"),
}


@pytest.mark.parametrize("expected", [(), ("PRICE",)])
@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_give_the_clean_cells(read, variant, expected):
    assert contents(read(VARIANTS[variant], *expected)) == CELLS


def test_what_is_skipped_is_told(read):
    assert read("Prices\n" + CLEAN + "Total,7,65\n").notes == [
        "Skipped 1 row above the header, which is line 2.",
        "Skipped 1 row of totals or remarks below the table, from line 6.",
    ]


def test_the_wanted_name_finds_the_header_under_group_names(read):
    assert contents(read("where,flat,flat\n" + CLEAN, "price")) == CELLS


def test_a_category_is_neither_a_header_nor_a_total(read):
    text = "kind,note\n" + "total,a\npart,b\n" * 3 + "total,c\n"
    assert len(read(text, "total")) == 7


def test_one_column_with_decimal_commas(read):
    found = read("sales\n1,5\n\n2,25\n3,5\n")
    assert contents(found) == [["sales"], ["1,5"], ["2,25"], ["3,5"]]
    assert "1 empty row" in found.notes[0]


def test_lines_are_counted_through_cells_with_line_breaks(read):
    assert read('a,b\n"one\ntwo\u2028three",1\n\nfour,2\n').lines.tolist() == [2, 5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("2.5", "2,5"), "line 3 has 4 cells, but the header has 3"),
        (CLEAN.replace("2.5,20", "2,5,"), "line 3 has 4 cells"),
        (CLEAN.replace("2.5,", ""), "line 3 has 2 cells"),
        (CLEAN.replace("3,35", "3"), "line 4 has 2 cells"),
        ("a,b\n1,2\n" + "3\n" * 50, "line 3 has 1 cell"),
        (CLEAN.replace("大阪", '"大阪'), "line 3: a cell is badly quoted"),
        ("5.1,3.5,a\n4.9,3.0,b\n", "line 1: the table starts with numbers, such as '5.1'"),
        ("a,b\n", "no rows of data"),
        (",,\n,,\n", "is empty"),
    ],
)
def test_a_broken_table_is_refused_with_its_line(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_columns_are_found_in_any_case_unless_that_is_unclear(read):
    found = read("Body Mass,x,X,twin,twin \n1,2,3,4,5\n")
    assert [found.find(name) for name in ("body_mass", "x", "X")] == [0, 1, 2]
    with pytest.raises(ValueError, match=r"columns 4 and 5 .* both called 'twin'"):
        found.find("twin")
    with pytest.raises(ValueError, match="did you mean 'Body Mass'"):
        found.find("Body Mas")


@pytest.mark.parametrize("limit", ["CELLS", "COLUMNS"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, getattr(limits, limit)._replace(most=2))
    with pytest.raises(ValueError, match=f"{limit.lower()}, over the limit of 2"):
        read(CLEAN)


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.XLSX")
        return tmp_path / "book.XLSX"

    return save


def test_a_sheet_s_typed_cells_are_spelled_in_one_way(workbook):
    values = [1.234, 2.0, datetime.date(2024, 2, 1), True, "007", None]
    found = read_table(workbook(data=[["Title"], [], [None, *"abcdef"], [None, *values]]))
    assert contents(found) == [[*"abcdef"], ["1.2340", "2", "2024-02-01", "True", "007", ""]]
    assert found.locate(found.lines[0]).endswith("book.XLSX, row 4")


def test_the_sheet_is_the_only_one_that_can_be_meant(workbook):
    path = workbook(notes=[["Read me"], ["first"]], data=CELLS)
    assert contents(read_table(path)) == CELLS
    path = workbook(units=[["column", "unit"], ["size", "m"]], a=CELLS, b=CELLS[:2])
    with pytest.raises(ValueError, match="'units', 'a', 'b'; choose one with --sheet"):
        read_table(path, ["price"])
    assert contents(read_table(path, ["price"], sheet="B")) == CELLS[:2]
    with pytest.raises(ValueError, match="no sheet 'c'"):
        read_table(path, sheet="c")


def test_a_formula_with_no_value_is_not_taken_for_an_empty_cell(workbook):
    with pytest.raises(ValueError, match="row 2: a formula was never worked out"):
        read_table(workbook(data=[["a", "b"], [1, "=A2*2"]]))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.xlsx", {}, "not an xlsx workbook"),
        ("a.xls", {}, "save it as .xlsx or .csv"),
        ("a.csv", {"sheet": "one"}, "leave --sheet out"),
        ("a.xlsx", {"encoding": "utf-8"}, "leave --encoding out"),
    ],
)
def test_the_wrong_kind_of_file(tmp_path, name, options, message):
    (tmp_path / name).write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / name, **options)


def test_a_data_frame():
    frame = pd.DataFrame({"a": [1.234, None], "b": ["x", None], 3: pd.to_datetime(["2024", None])})
    assert contents(read_table(frame)) == [["a", "b", "3"], ["1.2340", "x", "2024-01-01"], [""] * 3]


def test_a_missing_column_points_to_a_guessed_encoding(read):
    table = read("身長,体重\n170,60\n160,50\n", saved_as="cp932")
    with pytest.raises(ValueError, match=r"if cp932 garbles the names, give another --encoding"):
        table.find("Größe")


@pytest.mark.parametrize(
    ("footer", "rows"),
    [
        ("Average,5.5,7\nMax,11,7\n", 12),
        ("平均点,5.5,7\n", 12),
        ("Max,3,7\nMean,5,7\n", 13),
        ("Max,3,7\n", 13),
    ],
)
def test_a_mark_book_ends_above_its_summary(read, footer, rows):
    pupils = "".join(f"pupil {n},{n},7\n" for n in range(12))
    assert len(read(f"name,test,final\n{pupils}{footer}")) == rows
