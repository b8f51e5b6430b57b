"""Reading sentence pairs, holding some out, and padding them."""

import numpy as np
import pytest

from pyneuro.data import read_text
from pyneuro.data.pairs import hold_out, pair_up
from pyneuro.data.sentences import Sentences, round_up

SOURCE = "I am a cat.\nIt rains.\nGood morning, everyone.\n"
TARGET = "吾輩は猫である。\n雨が降っています。\n皆さん、おはようございます。\n"
PAIRS = list(zip(SOURCE.splitlines(), TARGET.splitlines(), strict=True))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_each_file_may_be_saved_its_own_way(tmp_path, encoding, newline):
    (tmp_path / "ja").write_text(TARGET, encoding, newline=newline)
    assert pair_up(SOURCE, read_text(tmp_path / "ja").text) == (PAIRS, [])


@pytest.mark.parametrize(
    "source",
    [
        SOURCE.rstrip(),
        SOURCE + "\n \n",
        SOURCE.replace("\n", " \t\n"),
        *(SOURCE.replace(" ", space) for space in ("  ", "\u2028", "\u2029", "\x85", "\f", "\xa0")),
    ],
)
def test_white_space_is_no_line_break(source):
    assert pair_up(source, TARGET) == (PAIRS, [])


def test_unequal_files_are_refused_with_both_counts():
    with pytest.raises(ValueError, match=r"a\.en has 4 lines but a\.ja has 3"):
        pair_up(SOURCE + "More.", TARGET, "a.en", "a.ja")


def test_empty_lines_keep_their_place():
    assert pair_up("a\n\nc\n", "A\n\nC\n") == ([("a", "A"), ("c", "C")], [])
    pairs, (note,) = pair_up("a\n\nc\n", "A\nB\nC\n")
    assert pairs == [("a", "A"), ("c", "C")]
    assert "line 2" in note


def test_a_held_out_sentence_is_never_trained_on():
    pairs = [(f"s{n % 100}", f"t{n}") for n in range(300)]
    training, held_out = hold_out(pairs, seed=0)
    assert (len(training), len(held_out)) == (270, 10)
    assert not {source for source, _ in training} & {source for source, _ in held_out}
    assert set(held_out) < set(pairs)
    assert hold_out(pairs, seed=0)[1] == held_out != hold_out(pairs, seed=1)[1]
    assert len(hold_out([(str(n), "t") for n in range(6000)], seed=0)[1]) == 500


def test_too_few_sentences_are_refused():
    with pytest.raises(ValueError, match=r"3 different sentences.*at least 10"):
        hold_out(PAIRS * 10, seed=0)


def test_padding():
    sentences = Sentences([[5, 2], [6, 7, 8, 2], [2]])
    assert sentences.padded(np.array([2, 0])).tolist() == [[2, 0], [5, 2]]
    assert sentences.padded(np.array([1])).tolist() == [[6, 7, 8, 2]]


def test_lengths_round_up_a_little_to_few_shapes():
    lengths = range(1, 513)
    assert all(n <= round_up(n) < n * 1.125 for n in lengths)
    assert len(set(map(round_up, lengths))) == 56
