"""Scaling, splitting, ordering and writing."""

import io
import json

import numpy as np
import pytest

from pyneuro import limits
from pyneuro.data.tables import Encoder, hold_out, read_series, write_csv
from pyneuro.data.tables.kinds import read_column
from pyneuro.data.tables.remarks import describe_gaps, describe_kinds
from pyneuro.data.tables.table import TEXT


def columns_of(reader):
    return [read_column(reader, index) for index in range(len(reader.table.names) - 1)]


def test_everything_is_learned_from_the_training_rows_alone(reader):
    cells = {"x": ["1", "3", "", "2", "1000"], "same": "77778", "two": "ababz", "three": "abcca"}
    columns, rows = columns_of(reader(cells)), np.arange(5)
    fitted = Encoder.fit(columns, rows[:4])
    assert fitted.features == ["x", "two=b", "three=a", "three=b", "three=c"]
    matrix = fitted.encode(columns, rows)
    np.testing.assert_allclose(matrix[:, 0], np.array([-1, 1, 0, 0, 998]) / 0.5**0.5)
    np.testing.assert_allclose(matrix[:, 1], [-1, 1, -1, 1, 0])
    np.testing.assert_allclose(matrix[:4].mean(0), 0, atol=1e-15)
    np.testing.assert_allclose(matrix[:4].std(0), 1)
    assert describe_kinds(fitted, columns)[0] == "Left out 'same', as constant."
    filled, unseen = describe_gaps(fitted, columns, rows)
    assert "1 missing cell with the training mean, in 'x'" in filled
    assert "1 cell of 'two' as average, since training had few or no rows with 'z'" in unseen


@pytest.mark.parametrize(
    ("trained", "cell", "value"),
    [
        (["1.000,5", "2"], "1.234", 1234),
        (["1,000.5", "2"], "1.234", 1.234),
        (["1,000.5", "2"], "1,234", 1234),
        (["1,000.5", "2"], "1,25", 1.25),
        (["1 kg", "2 kg"], "3", 3),
        (["1", "2"], "$3", 3),
        (["1/13/1970", "1/14/1970"], "2/1/1970", 31),
        (["1/13/1970", "1/14/1970"], "1970-02-01", 31),
        (["1 kg", "2 kg"], "3 g", None),
        (["$1", "$2"], "€3", None),
        (["1%", "2%"], "0.03", None),
        (["1", "2"], "3%", None),
        (["1", "2"], "three", None),
    ],
)
def test_one_row_is_read_in_the_format_of_the_training_file(reader, trained, cell, value):
    fitted = Encoder.fit(columns_of(reader({"x": trained}, ";")), np.arange(2))
    fitted = Encoder.from_record(json.loads(json.dumps(fitted.to_record())))
    if value is None:
        with pytest.raises(ValueError, match="line 2"):
            fitted.read(reader({"X": [cell]}, ";"))
    else:
        assert fitted.read(reader({"X": [cell]}, ";"))[0].values.tolist() == [value]


def test_only_the_commonest_categories_get_features(reader, monkeypatch):
    monkeypatch.setattr(limits, "INDICATORS", limits.INDICATORS._replace(most=30))
    fitted = Encoder.fit(columns_of(reader({"x": "abbcccddde"})), np.arange(10))
    assert fitted.features == ["x=b", "x=c", "x=d"]


@pytest.mark.parametrize("seed", [0, 7])
@pytest.mark.requires("sklearn")
def test_the_split_is_scikit_learn_s(seed):
    selection = pytest.importorskip("sklearn.model_selection")
    expected = selection.train_test_split(np.arange(103), test_size=0.2, random_state=seed)
    assert list(map(list, hold_out(np.arange(103), seed))) == list(map(sorted, expected))


def test_every_class_keeps_a_training_row():
    classes = np.array([0] * 17 + [1, 2, 3])
    for seed in [*range(10), 2**63 - 1]:
        training, held = hold_out(np.arange(20), seed, classes=classes)
        assert set(classes[training]) == {0, 1, 2, 3}
        assert sorted([*training, *held]) == list(range(20))


@pytest.mark.parametrize(
    ("name", "cells", "order", "following"),
    [
        ("when", ["2024-03-01", "2024-02-01", "2024-01-01"], [2, 1, 0], ["2024-04-01"]),
        ("when", ["2024-01-08", "2024-01-01", "2024-01-15"], [1, 0, 2], ["2024-01-22"]),
        ("when", ["2024-01-31", "2024-02-29", "2024-03-31"], [0, 1, 2], ["2024-04-30"]),
        ("when", ["Jan-20", "Dec-19", "Nov-19"], [2, 1, 0], ["2020-02-01"]),
        ("年月", ["202001", "201912", "201911"], [2, 1, 0], ["2020-02-01"]),
        ("date", ["20200131", "20200130", "20200201"], [1, 0, 2], ["2020-02-02"]),
        ("Year", ["2024", "2023", "2022"], [2, 1, 0], ["2025"]),
        ("Year", ["2024", "2024", "2023"], [2, 1, 0], None),
        ("quarter", ["2024Q1", "2023Q4", "2023Q3"], [2, 1, 0], None),
        ("month", ["11", "12", "1"], [0, 1, 2], None),
        ("stock", ["9", "8", "7"], [0, 1, 2], None),
    ],
)
def test_a_series_is_put_oldest_first(reader, name, cells, order, following):
    series = read_series(reader({"y": "012", name: cells}), 0, np.arange(3.0), None)
    assert series.values.tolist() == order
    assert series.next_times(1) == following


@pytest.mark.parametrize(
    "within",
    [
        {"month": ["2", "10", "2", "10"]},
        {"月": ["2月", "10月", "2月", "10月"]},
        {"Month": ["January", "April", "January", "April"]},
        {"quarter": ["Q1", "Q2", "Q1", "Q2"]},
        {"day": ["9", "1", "9", "1"], "month": ["1", "2", "1", "2"]},
    ],
)
def test_the_latest_year_may_come_first_with_its_months_in_order(reader, within):
    columns = {"y": "0123", **within, "year": ["2024", "2024", "2023", "2023"]}
    assert read_series(reader(columns), 0, np.arange(4.0), None).values.tolist() == [2, 3, 0, 1]


@pytest.mark.parametrize("years", [(2023, 2024), (2024, 2023)])
@pytest.mark.parametrize("way", [1, -1])
def test_a_fiscal_year_keeps_january_after_december(reader, years, way):
    rows = [(year, month) for year in years for month in range(4, 16)[::way]]
    values = np.array([12.0 * year + month for year, month in rows])
    columns = {"y": values, "年度": [year for year, _ in rows]}
    columns["月"] = [(month - 1) % 12 + 1 for _, month in rows]
    assert (np.diff(read_series(reader(columns), 0, values, None).values) == 1).all()


def test_a_file_sorted_by_month_is_still_ordered_by_year_first(reader):
    columns = {"y": "0123", "month": "1122", "year": ["2023", "2024"] * 2}
    assert read_series(reader(columns), 0, np.arange(4.0), None).values.tolist() == [0, 2, 1, 3]


def test_two_shops_are_not_one_series(reader):
    columns = {"y": "0123", "year": ["2023", "2023", "2024", "2024"], "month": "1111"}
    with pytest.raises(ValueError, match="several rows"):
        read_series(reader(columns), 0, np.arange(4.0), None)


def test_two_rows_of_one_date_are_no_series(reader):
    dates = ["2024-01-01", "2024-01-02", "2024-01-02"]
    with pytest.raises(ValueError, match=r"line 3: '2024-01-02' .* several rows"):
        read_series(reader({"y": "012", "day": dates}), 0, np.arange(3.0), None)


def test_formulas_are_written_as_text_and_numbers_as_they_are():
    safe = ["-5", "+1.5e3", "-12%", "-", "a=b", "猫", ""]
    risky = ["=1+1", " =A1", "+A1", "-2+3", "@SUM(A1)", "＝A1", "\t=A1"]
    out = io.StringIO()
    write_csv(out, ["=name", "n"], *[np.array([safe + risky], TEXT).T] * 2)
    expected = [*safe, *(f"'{cell}" for cell in risky)]
    assert out.getvalue().splitlines() == ["'=name,n", *(f"{cell},{cell}" for cell in expected)]
