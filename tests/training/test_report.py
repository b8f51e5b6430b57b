"""The report page."""

import base64
import io
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from fontTools.ttLib import TTFont

from pyneuro.plots import plot_bars, plot_confusion, plot_losses, plot_residuals
from pyneuro.training.report import Report

MARKUP = '</script><b id="x">$title &amp;'


class Page(HTMLParser):
    def __init__(self, report):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(report.html())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        if data.strip():
            self.texts.append((self.tags[-1], data))

    def within(self, tag):
        return [text for parent, text in self.texts if parent == tag]


def filled_with(text):
    report = Report(text, text)
    report.facts(text, {text: text})
    report.table(text, [text], [[text]], text)
    report.figure(text, plot_bars(["a"], [1], title=text), text)
    report.text(text, text)
    report.notes(text, [text])
    return report


def test_users_text_stays_text():
    page = Page(filled_with(MARKUP))
    assert page.tags == Page(filled_with("plain")).tags
    for tag in ["title", "h1", "h2", "dt", "dd", "th", "td", "li", "text"]:
        assert MARKUP in page.within(tag)
    assert page.within("pre") == ["\n" + MARKUP]
    assert ("aria-label", MARKUP) in page.attributes


def test_characters_with_no_picture_are_spelt_out():
    html = filled_with("a\0\x1b\udc80\u202e").html().encode()
    assert rb"<h1>a\x00\x1b\udc80\u202e</h1>" in html
    assert b"\0" not in html


def test_the_page_needs_nothing_outside_itself():
    report = Report("run")
    for _ in range(2):
        report.figure("Loss", plot_losses([2, 1], [(2, 1)]))
        report.figure("Classes", plot_confusion([[1, 0], [0, 1]], "ab"))
    page, html = Page(report), report.html()
    ids = [value for name, value in page.attributes if name == "id"]
    links = [value for name, value in page.attributes if name.endswith(("href", "src"))]
    links += re.findall(r"url\((.*?)\)", html)
    assert len(ids) == len(set(ids))
    assert {link[1:] for link in links if not link.startswith("data:")} <= set(ids)
    assert "script" not in page.tags
    assert not re.search("https?://", html)


def test_the_same_report_has_the_same_bytes():
    assert filled_with("猫").html() == filled_with("猫").html()


def test_only_the_japanese_that_is_used_is_embedded():
    (data,) = re.findall(r"font/woff;base64,([^)]*)", filled_with("好き cats").html())
    assert set(TTFont(io.BytesIO(base64.b64decode(data))).getBestCmap()) == set(map(ord, "好き"))
    assert "@font-face" not in filled_with("cats").html()


def test_numbers_are_formatted_and_aligned():
    report = Report("run")
    report.table("", ["name", "n"], [["007", np.int64(12345)], [True, -0.123456], ["c", None]])
    page = Page(report)
    assert page.within("td") == ["007", "12,345", "yes", "−0.1235", "c", "–"]
    assert page.attributes.count(("class", "number")) == 4


def test_much_data_makes_a_small_page():
    report = Report("run")
    report.table("Rows", ["n"], [[n] for n in range(5000)])
    report.figure("Errors", plot_residuals(*np.random.default_rng(0).normal(size=(2, 10**6))))
    page = Page(report)
    assert len(page.within("td")) == 1000
    assert "The first 1,000 of 5,000 are shown." in page.within("p")
    assert len(report.html()) < 400_000


def test_no_notes_make_no_section():
    report = Report("run")
    report.notes("Notes", [])
    assert "section" not in Page(report).tags


def test_a_ragged_table_is_refused():
    with pytest.raises(ValueError, match="needs 2 cells, as in the header, but one has 1"):
        Report("run").table("Rows", ["a", "b"], [[1]])
