"""The manual's pages, taken apart into blocks, code spans, links and headings."""

import re
from functools import cache
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
MANUAL = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
EVERY_PAGE = sorted({*MANUAL, *(path.name for path in ROOT.glob("*.md"))})


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text("utf-8"))


def _inline(parts, *kinds):
    return [child for token in parts for child in token.children or () if child.type in kinds]


def blocks(page):
    """Each fenced block's language and text, and the output that is shown directly under it."""
    for token, after in pairwise([*tokens(page), None]):
        if token.type == "fence":
            shows = after and after.type == "fence" and after.info == "text"
            yield token.info, token.content, after.content if shows else None


def spans_in(parts):
    return [span.content for span in _inline(parts, "code_inline")]


def links_in(parts):
    found = _inline(parts, "link_open", "image")
    return [link.attrGet("href") or link.attrGet("src") for link in found]


def rows(page):
    """The cells of each row in the body of a table."""
    found, cells = [], []
    for token, after in pairwise(tokens(page)):
        if token.type == "td_open":
            cells.append(after)
        elif token.type == "tr_close" and cells:
            found.append(cells)
            cells = []
    return found


def anchors(page):
    """What GitHub calls each heading in an address."""
    pairs = pairwise(tokens(page))
    titles = [after.content for token, after in pairs if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
