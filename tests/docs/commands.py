"""Finding the ``pyneuro`` commands on a page, and running them quickly on stand-in files."""

import re
import shlex
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest
import typer

import pyneuro as pn
from pyneuro.cli.main import app, main

TEXT = "".join(f"ROMEO: But soft. Once upon a time, {n} cats sat on the mat.\n" for n in range(60))
TINY = {"steps": 2, "layers": 1, "width": 8}
HUB_NAME = re.compile(r"[\w-]+/[\w-]+")
GROUP = typer.main.get_command(app)


class Command(NamedTuple):
    launcher: list[str]  # what stands before the program's name, such as mpiexec
    words: list[str]
    redirect: str | None


def commands_in(block):
    """Also those that a line joins with ``&&``, or suggests after ``# then:``."""
    for part in re.split(r"\n|&&|# then:", block.replace("\\\n", " ")):
        if found := re.fullmatch(r"(.*?)(?:python3? -m )?\bpyneuro( .*)", part.split(" #")[0]):
            launcher = found[1].split()
            if not launcher or launcher[0] == "mpiexec" or "=" in launcher[0]:
                words, _, redirect = found[2].partition(" > ")
                yield Command(launcher, shlex.split(words), redirect.strip() or None)


def find(words):
    """The subcommand that the words begin with, and the words after its name."""
    command = GROUP
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    return command, list(words)


def options_of(command):
    """Its options, with those of its subcommands."""
    names = {name for option in command.params for name in option.opts + option.secondary_opts}
    own = {"--help", *(name for name in names if name.startswith("--"))}
    return own.union(*map(options_of, getattr(command, "commands", {}).values()))


def parse(words):
    """The values of the arguments. Whatever the command would refuse as usage raises."""
    command, rest = find(words)
    if {"--help", "--version"} & set(rest):
        return {}
    with command.make_context("pyneuro", rest) as context:
        return context.params


def can_run(command):
    """The demo and dance take long however small their data, and have tests of their own."""
    return not command.launcher and not {"demo", "dance", "cupy"} & set(command.words)


def run(command):
    """Run it in the current folder, with a tiny model if it trains one."""
    words, given = list(command.words), parse(command.words)
    for key in ("file", "target_file"):
        if given.get(key) and not Path(given[key]).exists():
            write_stand_in(Path(given[key]))
    for word in words:
        if HUB_NAME.fullmatch(word) and not Path(word).exists():
            write_checkpoint(word)
    if words[0] == "train" and not given["target"] and not given["resume"]:
        if given["minutes"]:
            del words[words.index("--minutes") : words.index("--minutes") + 2]
        for name in ["steps"] if given["pretrained"] else TINY:
            words += [f"--{name}", str(TINY[name])]  # of an option given twice, the last counts
    with redirect_stdout(StringIO()) as printed:
        assert main(words) == 0, f"pyneuro {shlex.join(command.words)} failed"
    if command.redirect:
        Path(command.redirect).write_text(printed.getvalue(), "utf-8")


def write_stand_in(path):
    """A table with every column that a page predicts, or else lines of text."""
    if path.suffix not in (".csv", ".xlsx"):
        path.write_text(TEXT[: TEXT.index("\n")] if "new" in path.name else TEXT, "utf-8")
        return
    table = pd.DataFrame({"mass": [n * 37 % 101 for n in range(40)]})
    table["price"] = 2.5 * table["mass"]
    table["species"] = ["Gentoo" if mass > 50 else "Adelie" for mass in table["mass"]]
    (table.to_csv if path.suffix == ".csv" else table.to_excel)(path, index=False)


def write_checkpoint(name):
    """A folder is looked for before the hub, so one of a hub model's name keeps us offline."""
    pytest.importorskip("tokenizers")
    tokenizer = pn.data.SubwordTokenizer(TEXT, 260)
    model = pn.models.GPT(tokenizer.vocab_size, context=128, layers=1, heads=1, width=8)
    Path(name).parent.mkdir(exist_ok=True)
    pn.pretrained.export(model, tokenizer, name)
