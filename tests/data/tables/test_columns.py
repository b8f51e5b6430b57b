"""What a column is taken to hold, and the values that it gives."""

from math import nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyneuro.data.tables import ColumnReader, Table, read_examples
from pyneuro.data.tables.kinds import Unused, read_column
from pyneuro.data.tables.table import TEXT
from pyneuro.data.tables.targets import read_target

MANY = [str(number) for number in range(100, 140)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", " -2.5 ", "+3e2", ".5", "7.", "-1E-2"], [1, -2.5, 300, 0.5, 7, -0.01]),
        (["1", "", "NA", "n/a", "?", "#DIV/0!", "None", "-"], [1] + [nan] * 7),
        (["1,234.5", "12", "1,234,567", "1,23,456"], [1234.5, 12, 1234567, 123456]),
        (["1.234,5", "0,125", "2.000"], [1234.5, 0.125, 2000]),
        (["1\u00a0234,5", "2 000"], [1234.5, 2000]),
        (["1'234.5", "2’000"], [1234.5, 2000]),
        (["1,234", "987"], [1234, 987]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["１２．５", "－３"], [12.5, -3]),
        (["−1", "(2.5)", "3-", "▲4", "-5"], [-1, -2.5, -3, -4, -5]),
        (["$1,200.50", "-$3", "($4)", "5", "$-.5"], [1200.5, -3, -4, 5, -0.5]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["\\1,200", "\\300"], [1200, 300]),
        (["12.5%", "-3%", "0"], [12.5, -3, 0]),
        (["3 kg", "4.5kg"], [3, 4.5]),
        (["3 m²", "4.5 m²"], [3, 4.5]),
        (["-3 °C", "4.5 °C"], [-3, 4.5]),
        (["US€ 3", "US€ 4.5"], [3, 4.5]),
        (["20㎡", "35.5㎡"], [20, 35.5]),
        (["07", "12", "31"], [7, 12, 31]),
        (["1970-01-02", "NA", "1970-01-03T12:00:00+06:00"], [1, nan, 2.25]),
        (["13/01/1970", "01/02/1970"], [12, 31]),
        (["1/13/1970 12:00", "2/1/1970 0:00"], [12.5, 31]),
        (["1970年1月2日", "１９７０年２月１日"], [1, 31]),
        (["2 Jan 1970", "1 May 1970"], [1, 120]),
        (["1970-01", "1970-02"], [0, 31]),
    ],
)
def test_numbers_and_dates(reader, cells, values):
    np.testing.assert_array_equal(read_column(reader({"x": cells}), 0).values, values)


@given(st.lists(st.floats(-1e99, 1e99), min_size=1), st.sampled_from(["{!r}", "{:,.2f}", "{:e}"]))
def test_any_float_is_read_back_with_either_mark(numbers, format):
    texts = list(map(format.format, numbers))
    for marks in (".,", ",."):
        cells = [[text.translate(str.maketrans(".,", marks))] for text in ["0.5", *texts]]
        table = Table("table", ["x"], np.array(cells, TEXT), np.arange(len(cells)), ";")
        values = ColumnReader(table).numbers(0).values[1:]
        assert values.tolist() == [float(text.replace(",", "")) for text in texts]


@pytest.mark.parametrize("odd", ["about 5", "<0.5", "1O1", "inf", "1e999", "1_000", "5 kg", "12%"])
def test_an_odd_cell_among_numbers_is_named_with_its_line(reader, odd):
    with pytest.raises(ValueError, match=rf"line 42: '{odd}' in column 'x' .* --categorical"):
        read_column(reader({"x": [*MANY, odd]}), 0)


@pytest.mark.parametrize(
    ("cells", "separator", "message"),
    [
        (["1.5", "2.5", "3,5"], ";", "line 4: '3,5' .* decimal point"),
        ([f"{n} kg" for n in MANY] + [f"{n} g" for n in MANY], ",", "'100 g' .*in 'kg'"),
        (MANY + ["unknown"] * 60, ",", r"'unknown' \(and 59 more\) .* --missing"),
        (["1.234", "2.345"], ";", "line 2: '1.234' .* --decimal point or --decimal comma"),
        (["12", "1.234"], "\t", "line 3: '1.234' .* --decimal"),
        (["1,234", "2,345"], ",", "line 2: '1,234' .* --decimal"),
        (["01/02/2024", "01/03/2024"], ",", "'01/02/2024' .* '%d/%m/%Y' or '%m/%d/%Y'"),
        (["2024-01-30", "2024-01-31", "2024-02-31"], ",", "line 4: '2024-02-31' .* not a date"),
    ],
)
def test_what_is_unclear_is_not_guessed(reader, cells, separator, message):
    with pytest.raises(ValueError, match=message):
        read_column(reader({"x": cells}, separator), 0)


def test_hints_and_other_columns_settle_what_is_unclear(reader):
    def values(cells, other=("a", "b"), **hints):
        return read_column(reader({"x": cells, "y": other}, ";", **hints), 0).values.tolist()

    assert values(["1.234", "2"], ["0,5", "1"]) == values(["1.234", "2"], decimal="comma")
    assert values(["1.234", "2"], ["0,5", "1"]) == [1234, 2]
    assert values(["1.234", "2"], ["0.5", "1"]) == [1.234, 2]
    assert values(["01/02/1970", "01/03/1970"], date_format="%m/%d/%Y") == [1, 2]
    assert values(["19700102", "19700103"], date_format="%Y%m%d") == [1, 2]
    assert values(["0010", "0020"], numeric=["X"]) == [10, 20]
    for cell in ("-999", "-999.0", "-999,00"):
        assert np.isnan(values([cell, "-9990"], missing=["-999"])).tolist() == [True, False]


@pytest.mark.parametrize(
    ("name", "cells", "labels"),
    [
        ("x", ["Yes", "yes ", "Yes", "ＮＯ", "no", "no"], ["no", "Yes"]),
        ("x", ["AA", "Aa", "aa", "AA"], ["AA", "Aa", "aa"]),
        ("x", ["NA", "EU", "", "EU"], ["", "EU", "NA"]),
        ("x", ["10", "2", "3+", "2", "3+"], ["2", "10", "3+"]),
        ("x", ["01234", "98765", "98765"], ["01234", "98765"]),
        ("store_id", ["7", "12", "7"], ["7", "12"]),
    ],
)
def test_categories(reader, name, cells, labels):
    assert read_column(reader({name: cells}), 0).labels == labels


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("PassengerId", MANY),
        ("Unnamed: 0", MANY),
        ("", MANY),
        ("x", [f"0{number}" for number in MANY]),
        ("x", [f"4000000000000{number}" for number in MANY]),
        ("x", MANY + [f"PC {number}" for number in MANY[:15]]),
        ("x", [f"Person {number}" for number in MANY]),
        ("x", ["", "NA"]),
    ],
)
def test_identifiers_and_empty_columns_are_left_out(reader, name, cells):
    assert isinstance(read_column(reader({name: cells, "y": cells}), 0), Unused)


@pytest.mark.parametrize("name", ["x", "year", "humid", "uv index"])
def test_counting_up_does_not_make_an_identifier(reader, name):
    assert read_column(reader({name: MANY}), 0).values[-1] == 139


def test_a_long_column_is_judged_by_all_of_its_cells(reader):
    cells = ["1.5"] * 5000
    cells[4321] = "oops"
    with pytest.raises(ValueError, match="line 4323: 'oops'"):
        read_column(reader({"x": cells}), 0)


@pytest.mark.parametrize(
    ("labels", "gap", "hints", "classes"),
    [
        (["None", "Mild", "Severe"], "None", {}, ["Mild", "None", "Severe"]),
        (["NA", "EU", "APAC"], "NA", {}, ["APAC", "EU", "NA"]),
        (["NA", "male", "female"], "", {}, ["female", "male", "NA"]),
        (["NA", "male", "female"], "NA", {}, ["female", "male"]),
        (["NA", "male", "female"], "NA", {"missing": [""]}, ["female", "male", "NA"]),
        (["NA", "EU", "APAC"], "", {"missing": ["NA"]}, ["APAC", "EU"]),
        (["NA", "01", "2.0"], "", {}, ["01", "2.0"]),
    ],
)
def test_a_class_that_looks_missing_is_decided_aloud(reader, labels, gap, hints, classes):
    target = read_target(reader({"y": labels * 3, "x": ["1", "2", gap] * 3}, **hints), 0, True)
    assert target.classes == classes
    assert np.isnan(target.values).sum() == 3 * (3 - len(classes))
    assert hints or "--missing" in target.notes[0]


@pytest.mark.parametrize(
    ("cells", "hints", "classify"),
    [
        (["a", "b"], {}, True),
        (["-1", "1"], {}, True),
        (["0", "1", "2"], {}, True),
        (["0", "1", "2"], {"numeric": ["y"]}, False),
        (["3", "4", "5"], {}, False),
        (["3", "4", "5"], {"categorical": ["y"]}, True),
        (["0", "0.5", "1"], {}, False),
    ],
)
def test_classes_or_numbers(reader, cells, hints, classify):
    assert bool(read_target(reader({"y": cells * 5}, **hints), 0).classes) == classify


@pytest.mark.parametrize("label", ["", "All regions"])
def test_totals_are_caught_by_their_sums(reader, label):
    numbers = [*MANY, sum(map(int, MANY))]
    columns = {"region": ["a", "b"] * 20 + [label], "x": numbers, "y": numbers}
    with pytest.raises(ValueError, match="line 42 holds the totals"):
        read_examples(reader(columns), "y")
