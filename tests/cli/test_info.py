"""``pyneuro info``, ``--version`` and ``--help``."""

import re
from pathlib import Path

import pytest

import pyneuro as pn
from pyneuro.backends import find_backend


def test_info_describes_each_backend(cli, backend):
    fields = cli("info", "--backend", backend, "--json").json
    details = find_backend(backend).details()
    assert fields["backend"] == backend
    assert fields["backends"][backend] == {"available": True, **details}

    printed = cli("info").out
    for fact in (*fields["versions"].values(), *details.values()):
        assert str(fact) in printed


def test_version(cli):
    assert cli("info", "--json").json["versions"]["pyneuro"] == pn.__version__
    assert cli("--version") == (0, f"pyneuro {pn.__version__}\n", "")


def test_the_build_has_the_same_version():
    build = (Path(__file__).parents[2] / "meson.build").read_text(encoding="utf-8")
    assert re.search(r"\bversion: '(.*?)'", build)[1] == pn.__version__


def test_no_arguments_lists_the_commands(cli):
    assert "generate" in cli().out
    assert "trian" in cli("trian").mistake


@pytest.mark.parametrize("command", ["demo", "info", "train", "generate"])
def test_every_command_takes_backend_and_json(cli, command):
    result = cli(command, "--help")
    assert result.status == 0
    assert "--backend" in result.out
    assert "--json" in result.out
