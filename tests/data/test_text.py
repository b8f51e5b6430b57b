"""Reading text files as people save them."""

import gzip
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyneuro import limits
from pyneuro.data import read_text

ENGLISH = "The cat sat on the mat.\n\nIt didn’t move — not for a café, nor for “anything”.\n" * 8
JAPANESE = "今日は朝から雨が降っていた。\n私は駅まで歩いて、電車の中で①の本を読んだ。\n" * 8


def written(folder, raw):
    path = folder / "text.txt"
    path.write_bytes(raw)
    return path


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((ENGLISH, name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")),
        *((JAPANESE, name) for name in ("utf-8", "utf-8-sig", "utf-16", "cp932")),
        (JAPANESE.replace("①", "一"), "euc_jp"),
    ],
    ids=lambda value: value[:9],
)
def test_every_way_of_saving_gives_the_clean_text(tmp_path, text, encoding, newline):
    assert read_text(written(tmp_path, text.replace("\n", newline).encode(encoding))).text == text


@pytest.mark.parametrize(
    "text",
    [
        "# coding: latin-1\ncafé\n" * 9,
        "+/v8 looks like the mark of UTF-7",
        "\x1b$B$3$s\x1b(B" * 30,
        "♔♕♖§¤¶÷×" * 50,
        "one\u2028line\x85still",
    ],
    ids=["declaration", "utf-7 mark", "escapes", "symbols", "separators"],
)
def test_odd_looking_utf8_is_still_utf8(tmp_path, text):
    assert read_text(written(tmp_path, text.encode())) == (text, "utf-8")


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_valid_utf8_is_never_misread(tmp_path_factory, text):
    path = written(tmp_path_factory.mktemp("utf8"), (text + ".").encode())
    assert read_text(path).text == unicodedata.normalize("NFC", text + ".")


def test_prices_in_euros_are_not_too_garbled_to_be_text(tmp_path):
    text = "Fläche m²;x\n" + "".join(f"{n * 37 % 999};{n} €\n" for n in range(50))
    assert read_text(written(tmp_path, text.encode("cp1252"))) == (text, "cp1252")


def table(labels, rare=""):
    rows = [f"{labels[n % len(labels)]},{n * 37 % 91}.5,{n * 53 % 997}\n" for n in range(600)]
    return "".join(["kind,size,weight\n", *rows[:250], f"{rare},1,2\n" * bool(rare), *rows[250:]])


@pytest.mark.parametrize(
    ("encoding", "labels", "is_clear"),
    [
        *(("cp1252", x, True) for x in ("Adélie Gentoo", "Zürich Köln", "don’t do", "España x")),
        *(("cp932", x, True) for x in ("男 女", "東京 大阪", "はい いいえ", "円 ドル", "A型 B型")),
        *(("cp1252", x, False) for x in ("£5 £6", "°C K", "a–b c", "São Rio")),
        *(("cp932", x, False) for x in ("Ａ Ｂ", "○ ×", "℃ K")),
        *(("cp949", x, False) for x in ("남 여", "서울 부산", "합격 불합격")),
        ("euc_jp", "東京 大阪", False),
        ("gb18030", "北京 上海", False),
        ("cp1251", "Москва Казань", False),
    ],
)
def test_a_few_foreign_letters_are_never_garbled(tmp_path, encoding, labels, is_clear):
    for text in (table(labels.split()), table(["cat", "dog"], rare=labels.split()[0])):
        path = written(tmp_path, text.encode(encoding))
        try:
            found = read_text(path).text
        except ValueError as error:
            found = str(error)
        assert found == text or (found.endswith("with --encoding") and not is_clear)
        assert read_text(path, encoding).text == text


def test_an_unclear_encoding_is_shown_each_way(tmp_path):
    with pytest.raises(ValueError, match=r"unclear: .*'서울' in euc-kr.*--encoding"):
        read_text(written(tmp_path, table(["서울"]).encode("cp949")))


def test_separate_accents_are_joined_to_their_letters(tmp_path):
    assert read_text(written(tmp_path, "e\u0301か\u3099".encode())).text == "\u00e9\u304c"


def test_a_named_encoding_is_obeyed(tmp_path):
    assert read_text(written(tmp_path, "é".encode()), "latin-1").text == "Ã©"
    assert read_text(written(tmp_path, "żółć".encode("cp1250")), "cp1250").text == "żółć"
    assert read_text(written(tmp_path, "a\r\nb".encode("utf-8-sig")), "utf-8").text == "a\nb"


@pytest.mark.parametrize(
    ("raw", "encoding", "message"),
    [
        (b"", None, "is empty"),
        (b"\xef\xbb\xbf \r\n", None, "is empty"),
        (bytes(100), None, "not plain text"),
        (gzip.compress(JAPANESE.encode(), mtime=0), None, "not plain text"),
        (JAPANESE.encode()[:-2], None, "not plain text.*--encoding"),
        (JAPANESE.encode("cp932"), "utf-8", "is not utf-8 text"),
        (b"text", "klingon", "unknown encoding 'klingon'"),
        (b"text", "base64", "unknown encoding 'base64'"),
    ],
    ids=["empty", "blank", "zeros", "gzip", "cut short", "wrong", "unknown", "not for text"],
)
def test_what_is_not_text_is_refused(tmp_path, raw, encoding, message):
    with pytest.raises(ValueError, match=message):
        read_text(written(tmp_path, raw), encoding)


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no file .*absent"):
        read_text(tmp_path / "absent")
    with pytest.raises(IsADirectoryError, match="is a folder"):
        read_text(tmp_path)


def test_the_size_limit_is_stated(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", limits.Limit(1000, "bytes"))
    assert len(read_text(written(tmp_path, b"a" * 1000)).text) == 1000
    with pytest.raises(ValueError, match="1,001 bytes, over the limit of 1,000"):
        read_text(written(tmp_path, b"a" * 1001))
