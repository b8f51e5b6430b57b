"""The manual is true: its examples and commands run, and its links and names lead somewhere."""

import ast
import inspect
import linecache
import re
from contextlib import redirect_stdout
from functools import cache
from importlib import import_module
from io import StringIO
from pathlib import Path
from urllib.parse import unquote

import pytest

import pyneuro as pn
from tests.docs import commands, names
from tests.docs.output import matches
from tests.docs.pages import (
    EVERY_PAGE,
    MANUAL,
    ROOT,
    anchors,
    blocks,
    links_in,
    rows,
    spans_in,
    tokens,
)

SHELLS = ("sh", "")
ON_EVERY_BACKEND = ["docs/api.md", "docs/architecture.md", "docs/capture.md"]

# Examples and commands


def follow(page):
    """Do as a reader would: run each example and command in turn, in the current folder."""
    variables, script = {"__name__": "example"}, Path("example.py").resolve()
    source = ""
    for language, text, shown in blocks(page):
        if language in SHELLS:
            for command in filter(commands.can_run, commands.commands_in(text)):
                commands.run(command)
        elif language == "python":
            # Traces quote the reader's own lines, so these must stand in a real file.
            code = compile("\n" * source.count("\n") + text, script, "exec")
            source += text + "\n"
            script.write_text(source, "utf-8")
            linecache.checkcache(str(script))
            with redirect_stdout(StringIO()) as printed:
                exec(code, variables)
            if shown is not None:
                assert matches(shown, printed.getvalue(), excerpt=page == "README.md"), (
                    f"{page} shows\n{shown}\nbut the example prints\n{printed.getvalue()}"
                )


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.mark.parametrize("page", ON_EVERY_BACKEND)
def test_the_engines_pages_can_be_followed_on_every_backend(page, backend, empty_folder):
    assert any("assert " in text for _, text, _ in blocks(page))
    follow(page)


@pytest.mark.parametrize("page", sorted(set(MANUAL) - set(ON_EVERY_BACKEND)))
def test_the_other_pages_can_be_followed(page, fast_backend, empty_folder):
    if page == "docs/stepper.md":  # it starts from a run that the reader already has
        commands.run(commands.Command([], ["train", "book.txt", "--out", "run"], None))
    follow(page)


@pytest.mark.parametrize("page", EVERY_PAGE)
def test_every_command_parses(page):
    for language, text, _ in blocks(page):
        if language in SHELLS:
            for command in commands.commands_in(text):
                commands.parse(command.words)
    for span in spans_in(tokens(page)):  # in prose a command may lack its arguments
        for command in commands.commands_in(span):
            options = {word for word in command.words if word.startswith("--")}
            assert options <= commands.options_of(commands.find(command.words)[0]), span


def options_on(page):
    texts = [span for span in spans_in(tokens(page)) if span.startswith(("--", "pyneuro "))]
    texts += [" ".join(c.words) for _, text, _ in blocks(page) for c in commands.commands_in(text)]
    return set(re.findall(r"--[a-z][a-z-]*", " ".join(texts)))


def test_the_commands_pages_name_every_option_and_no_other():
    topics = ["commands", "dance", "lessons", "limits", "pretrained", "stepper", "tables"]
    named = set().union(*(options_on(page) for page in MANUAL if Path(page).stem in topics))
    on_by_default = {"--attention"}  # the pages give --no-attention
    assert named | on_by_default | {"--version"} == commands.options_of(commands.GROUP)


@pytest.mark.parametrize(
    ("shown", "printed", "right"),
    [
        ("a = 0.1357966", "a  =  0.1357967", True),
        ("a = 0.136", "a = 0.137", True),
        ("a = 0.136", "a = 0.138", False),
        ("a = 0.05", "a = 0.06", False),
        ("step 95", "step 96", False),
        ("a = 0.5", "a = nan", False),
        ("at mine.py:3", "at example.py:8", True),
        ("a\n...\nd", "a\nb\nc\nd", True),
        ("a\nd", "a\nb\nd", False),
        ("a", "a\nb", False),
        ("b\n...\na", "a\nb", False),
    ],
)
def test_shown_output_may_differ_only_by_rounding_and_marked_gaps(shown, printed, right):
    assert matches(shown, printed) == right


def test_commands_are_found_wherever_a_line_puts_them():
    block = """python -m pip install . && pyneuro demo
    pyneuro train a.txt --out run    # then: python -m pyneuro generate run --prompt "a b" > c.txt
    mpiexec -n 2 pyneuro info
    python -m pip uninstall pyneuro --yes"""
    assert list(commands.commands_in(block)) == [
        ([], ["demo"], None),
        ([], ["train", "a.txt", "--out", "run"], None),
        ([], ["generate", "run", "--prompt", "a b"], "c.txt"),
        (["mpiexec", "-n", "2"], ["info"], None),
    ]


# Links and paths


@pytest.mark.parametrize("page", EVERY_PAGE)
def test_links_lead_somewhere(page):
    for link in links_in(tokens(page)):
        if "://" not in link:
            path, _, anchor = unquote(link).partition("#")
            target = (ROOT / page).parent / path if path else ROOT / page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    assert set(MANUAL) - set(links_in(tokens("README.md"))) == {"README.md"}


SOURCES = ("pyneuro", "ext", "tests", "benchmarks", "docs", ".ci", ".github")
SOURCE_PATH = re.compile(r"(\.\./)?[a-z_][a-z0-9_./-]*(\.(py|pyx|pxd|h|cu|cuh)|/)|\.ci/\w+")
THE_READERS_OWN = {"example.py", "script.py", "lesson_softmax.py", "lesson-pictures/"}
TEST_DATA = {"text/", "enja/"}


@cache
def source_paths():
    found = [path for top in SOURCES for path in [ROOT / top, *(ROOT / top).rglob("*")]]
    return [f"/{path.relative_to(ROOT).as_posix()}{'/' * path.is_dir()}" for path in found]


@pytest.mark.parametrize("page", MANUAL)
def test_source_paths_exist(page):
    """A page may leave out the start of a path, where its text has given the folder."""
    texts = spans_in(tokens(page)) + [text for kind, text, _ in blocks(page) if kind in SHELLS]
    paths = {word for text in texts for word in text.split() if SOURCE_PATH.fullmatch(word)}
    endings = [f"/{path.removeprefix('../')}" for path in paths - THE_READERS_OWN - TEST_DATA]
    assert [end for end in endings if not any(path.endswith(end) for path in source_paths())] == []


def test_the_architecture_names_every_package():
    packages = {f"{path.parent.name}/" for path in ROOT.glob("pyneuro/*/__init__.py")}
    assert packages - set(spans_in(tokens("docs/architecture.md"))) == set()


# The reference


@pytest.mark.parametrize("package", names.PACKAGES)
def test_every_public_name_is_listed(package):
    module = import_module(package)
    public = {name for name in module.__all__ if not inspect.ismodule(getattr(module, name))}
    assert public - names.listed_on(names.PACKAGES[package]) == set()


def test_every_package_of_pyneuro_is_listed():
    packages = {f"pyneuro.{name}" for name in pn.__all__ if inspect.ismodule(getattr(pn, name))}
    assert packages - set(names.PACKAGES) == {"pyneuro.backends", "pyneuro.utils"}


@pytest.mark.parametrize("make", [lambda: pn.ones(2, 2), pn.nn.Identity], ids=["Tensor", "Module"])
def test_every_public_method_is_listed(make):
    public = {name for name in dir(make()) if not name.startswith("_")}
    assert public - names.listed_on([names.API]) == set()


def test_every_listed_name_exists():
    """Each name in the reference's tables is exported, or is a member or argument of an export."""
    known = {*names.exported(), *names.PACKAGES, *dir(pn.backends), *dir(pn.ones(2, 2))}
    known |= {*dir(pn.nn.Identity()), *dir(pn.summary(pn.nn.Identity())), *NOT_EXPORTED}
    for thing in (thing for things in names.exported().values() for thing in things):
        known |= set(names.parameters(thing))
        if inspect.isclass(thing) and thing is not pn.Tensor:  # it has stand-ins for missing names
            known |= {name for name in dir(thing) if hasattr(thing, name)}
    heads = {span.partition("(")[0] for row in rows(names.API) for span in spans_in(row)}
    assert {head for head in heads if head.isidentifier()} - known == set()


NOT_EXPORTED = {"pn", "pyneuro_format", "sha256", "structure"}  # the alias, and a file's fields
NOT_EXPORTED |= {"pairs", "notes", "results", "translator", "translate", "predict"}  # of results


@pytest.mark.parametrize("page", ["api", "models", "plots", "tables"])
def test_signatures_are_the_real_ones(page):
    checked = 0
    for first, *_ in rows(f"docs/{page}.md"):
        for span in spans_in([first]):
            name, bracket, _ = span.partition("(")
            if bracket and name in names.exported():
                call = ast.parse(span, mode="eval").body
                assert any(names.fits(call, thing) for thing in names.exported()[name]), span
                checked += 1
    assert checked
