"""A table's score measures what was learned, and says what it hides."""

import numpy as np
import pandas as pd
import pytest

from pyneuro.data.tables import ColumnReader, hold_out, read_examples, read_table
from pyneuro.training import train_table


def noise(rows, columns, classes="pq"):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, columns)).round(3)).add_prefix("x")
    return frame.assign(y=rng.choice(list(classes), rows))


def examples_of(frame):
    return read_examples(ColumnReader(read_table(frame)), "y")


@pytest.mark.parametrize("options", [{"model": "logistic"}, {"model": "mlp", "steps": 300}])
def test_repeated_noise_cannot_be_predicted(fast_backend, options):
    fitted = train_table(pd.concat([noise(100, 60)] * 5), {"target": "y", **options})
    assert fitted.results["accuracy"] < 0.75
    assert fitted.results["held_out_rows"] == 100
    assert fitted.results.get("best_step", 0) < 300  # nor does memory choose the weights
    assert any("400 repeated rows" in note for note in fitted.notes)


def test_rows_that_agree_by_chance_are_split_as_any_others():
    answers = np.random.default_rng(0).choice(["yes", "no", "maybe"], (200, 4))
    examples = examples_of(pd.DataFrame(answers, columns=list("abcy")))
    assert np.array_equal(examples.split(examples.rows, 1)[1], hold_out(np.arange(200), 1)[1])


def test_rows_with_gaps_are_copies_too_but_not_those_with_another_target():
    frame = noise(40, 4)
    frame.loc[3, "x0"] = None
    frame = pd.concat([frame, frame[3:4], frame[5:6].assign(y="r")])
    assert examples_of(frame).originals.tolist() == [*range(40), 3, 41]


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("Student", range(1001, 1061)),
        ("Student No.", range(0, 180, 3)),
        ("Unnamed: 0", [*range(30)] * 2),
        ("Unnamed: 0.1", range(0, 180, 3)),
    ],
)
def test_a_counter_does_not_give_away_sorted_classes(name, numbers):
    frame = noise(60, 1).sort_values("y").assign(**{name: numbers})
    assert [column.name for column in examples_of(frame).inputs] == ["x0"]


def test_a_count_is_an_input_where_it_cannot_be_a_leak_or_is_asked_for(fast_backend):
    frame = noise(60, 1).assign(age=range(60))
    assert len(examples_of(frame).inputs) == 2
    frame["y"] = frame["age"] >= 18
    assert len(examples_of(frame[["age", "y"]]).inputs) == 1
    assert "age" in train_table(frame, {"target": "y", "numeric": "age"}).results["coefficients"]


def test_notes_say_what_a_high_accuracy_hides(fast_backend):
    frame = noise(200, 2, "p" * 9 + "q")
    frame.loc[0, "y"] = "r"
    notes = " ".join(train_table(frame, {"target": "y"}).notes)
    assert "finds only 0 of the" in notes
    assert "No held-out row is 'r'" in notes
    assert "rough" not in notes
    assert "rests on 2 rows" in " ".join(train_table(noise(10, 1), {"target": "y"}).notes)


def test_times_as_a_target_are_not_sent_to_a_model_that_refuses_them():
    with pytest.raises(ValueError, match="times as plain numbers"):
        examples_of(noise(40, 1).assign(y=[f"0:{n + 10}:30" for n in range(40)]))


@pytest.mark.parametrize(
    ("name", "classes"),
    [("quiz_score", False), ("Mark (of 10)", False), ("点数", False), ("market", True)],
)
def test_marks_out_of_ten_are_numbers(name, classes):
    frame = pd.DataFrame({"hours": np.arange(55) / 2, name: [*range(11)] * 5})
    assert bool(read_examples(ColumnReader(read_table(frame)), name).target.classes) == classes


def test_ticks_and_blanks_are_explained():
    with pytest.raises(ValueError, match="fill in the other class"):
        examples_of(noise(20, 1, ["○", ""]))
