"""The public names: those that the packages export, and those that the reference lists."""

import ast
import inspect
import re
from contextlib import suppress
from functools import cache
from importlib import import_module

from tests.docs.pages import links_in, rows, spans_in, tokens

API = "docs/api.md"


def _packages():
    for first, *rest in rows(API):
        linked = [link.partition("#")[0] for link in links_in(rest)]
        for span in spans_in([first]):
            if re.fullmatch(r"pyneuro(\.\w+)*", span):
                yield span, [API, *(f"docs/{page}" for page in linked if page)]


PACKAGES = dict(_packages())
"""Each package in the reference's first table, and the pages that may list its names."""


def listed_on(pages):
    """The name at the head of each code span: ``GPT`` for ``pn.models.GPT(vocab_size)``."""
    spans = [span for page in pages for span in spans_in(tokens(page))]
    return {re.split("[. ]", span.partition("(")[0])[-1] for span in spans}


@cache
def exported():
    """Every public object, under each name; a name may mean several."""
    found = {}
    for package in map(import_module, PACKAGES):
        for name in package.__all__:
            found.setdefault(name, []).append(getattr(package, name))
    return found


def parameters(function):
    with suppress(TypeError, ValueError):
        return inspect.signature(function).parameters
    return {}


def fits(call, function):
    """Whether a signature as a page writes it has the function's order, names and defaults."""
    real = parameters(function)
    if [ast.unparse(argument) for argument in call.args] != list(real)[: len(call.args)]:
        return False
    return all(
        keyword.arg in real
        and eval(ast.unparse(keyword.value), {"inf": float("inf")}) == real[keyword.arg].default
        for keyword in call.keywords
    )
