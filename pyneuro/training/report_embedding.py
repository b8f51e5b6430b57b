"""What a report carries inside itself so as to need no other file: pictures, and a font."""

import base64
import io
import re

lazy from fontTools import subset, ttLib
lazy from matplotlib import rc_context
lazy from matplotlib.figure import Figure

from pyneuro.plots.style import japanese_font

_TAG = re.compile("<[^>]*>")  # matplotlib escapes the brackets in text, so only tags match
_ID = re.compile(r'\bid="|href="#|url\(#')
_FONT_FAMILY = re.compile(r'font-family: [^;"]*;? ?')
_JAPANESE = re.compile("[\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef]")


def inline_svg(figure: Figure, prefix: str) -> str:
    """``figure`` as an element that scales with the page and is lettered in the page's font.

    Its ids start with ``prefix``, since all the pictures of a page share one set of ids.
    """
    file = io.StringIO()
    # The salt makes the ids, and so the page, the same on every run.
    with rc_context({"svg.fonttype": "none", "svg.image_inline": True, "svg.hashsalt": prefix}):
        no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(file, format="svg", dpi=160, metadata=no_metadata)

    def adapt(match: re.Match[str]) -> str:
        tag = match[0]
        if tag.startswith("<svg"):
            return re.sub(r'\s(width|height|xmlns\S*)="[^"]*"', "", tag)
        return _ID.sub(lambda start: start[0] + prefix, _FONT_FAMILY.sub("", tag))

    document = file.getvalue()
    return _TAG.sub(adapt, document[document.index("<svg") :])


def embedded_font(page: str) -> str:
    """CSS that holds the Japanese characters of ``page``, for a machine with no font for them."""
    characters = set(_JAPANESE.findall(page))
    if not characters:
        return ""
    options = subset.Options(hinting=False, notdef_outline=True, layout_features=[], name_IDs=["*"])
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "vhea", "vmtx"]  # for vertical writing
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=map(ord, characters))
    file = io.BytesIO()
    with ttLib.TTFont(japanese_font(), recalcTimestamp=False, lazy=True) as font:
        subsetter.subset(font)
        font.flavor = "woff"
        font.save(file)
    source = "data:font/woff;base64," + base64.b64encode(file.getvalue()).decode()
    return f'@font-face {{ font-family: "Embedded Japanese"; src: url({source}); }}\n'
