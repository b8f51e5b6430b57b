"""``pyneuro lesson``: listing, running, copying, and keeping a student's work safe."""

import io
import sys
from pathlib import Path

import pytest

from pyneuro.teach.course.catalogue import ORDER, find_lesson
from pyneuro.teach.course.cells import Cell, split_cells
from tests.teach.lesson_runs import solved

TWO_PARTS = (
    "# %% [markdown]\n# # Title\n\n# %%\nprint(1)\n\n# %% [markdown]\n# ## Next\n\n# %%\nprint(2)\n"
)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def script(text, name="mine.py"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def test_the_list_is_in_the_order_of_the_course(cli):
    names = [lesson["name"] for lesson in cli("lesson", "--json").json["lessons"]]
    assert names == [name for name in ORDER if name in names]
    lines = cli("lesson").out.splitlines()
    assert lines[0].split()[:4] == ["1", "neuron", "A", "neuron"]
    assert [line.split()[1] for line in lines[: len(names)]] == names
    assert find_lesson("4").name == "softmax"


def test_a_run_shows_prose_then_code_then_output_and_names_the_folder(cli):
    status, out, err = cli("lesson", "neuron")
    assert (status, err) == (0, "")
    parts = [
        "\nBy hand\n",
        " x = [1.0, 0.0, 2.0]\n",
        "│ z = 0.5, and the output is 0.5\n",
        "│ Not yet: your neuron",
        "The pictures are in neuron-pictures\n",
        "Next: pyneuro lesson activations\n",
    ]
    places = [out.index(part) for part in parts]
    assert places == sorted(places)
    assert "**inputs**" not in out
    assert "Press Enter" not in out


def test_a_picture_never_replaces_a_file(cli):
    Path("art").mkdir()
    Path("art/bias.png").write_text("my drawing")
    for _ in range(2):  # the second run finds its own pictures there, and adds none
        files = cli("lesson", "neuron", "--out", "art", "--json").json["files"]
        assert [Path(file).name for file in files] == ["likeness.png", "bias-2.png"]
    assert Path("art/bias.png").read_text() == "my drawing"
    assert len(list(Path("art").iterdir())) == 3


def test_a_copy_can_be_solved_and_run(cli):
    assert "pyneuro lesson lesson_neuron.py" in cli("lesson", "neuron", "--copy").out
    assert Path("lesson_neuron.py").read_text("utf-8") == find_lesson("neuron").source
    assert "pyneuro lesson neuron --solution" in cli("lesson", "lesson_neuron.py").out

    answer = cli("lesson", "neuron", "--solution").out
    assert answer in solved("neuron")
    assert answer not in find_lesson("neuron").source
    result = cli("lesson", script(solved("neuron"), "lesson_neuron.py"), "--json").json
    assert result["exercises"] == [{"name": "neuron", "passed": True}]


@pytest.mark.parametrize("option", ["--copy", "--notebook"])
def test_an_edited_copy_is_kept_unless_told(cli, option):
    if option == "--notebook":
        pytest.importorskip("jupytext")
    command = ["lesson", "softmax", option, "--out", "work"]
    path = Path(cli(*command, "--json").json["path"])
    fresh = path.read_bytes()
    assert cli(*command).status == 0  # nothing is lost by writing the same again

    path.write_bytes(edited := fresh.replace(b"TEMPERATURE = 1.0", b"TEMPERATURE = 2.0"))
    assert "--overwrite" in cli(*command).mistake
    assert path.read_bytes() == edited
    assert cli(*command, "--overwrite").status == 0
    assert path.read_bytes() == fresh


def test_a_notebook_says_what_to_install(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "jupytext", None)
    assert "pyneuro[teach]" in cli("lesson", "neuron", "--notebook").mistake


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sofmax"], "did you mean softmax?"),
        (["Regularisation"], "did you mean regularization?"),
        (["backpropagation"], "did you mean backprop?"),
        (["99"], "the lessons are neuron, activations"),
        (["missing.py"], "no file missing.py"),
        (["neuron.ipynb"], "open it in Jupyter"),
        (["--copy"], "name a lesson"),
        (["neuron", "--copy", "--notebook"], "only one of"),
        (["neuron", "--overwrite"], "goes with --copy"),
        (["neuron", "--solution", "--out", "here"], "takes no --out"),
        (["neuron", "--out", __file__], "is a file"),
        (["neuron", "--backend", "fortran"], "fortran"),
    ],
)
def test_a_mistake_gets_one_line(cli, arguments, message):
    assert message in cli("lesson", *arguments).mistake
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("line", "error"), [("int('one')", "ValueError"), ("print(2", "SyntaxError")]
)
def test_an_error_in_a_copy_is_shown_at_its_own_line(cli, line, error):
    name = script(TWO_PARTS.replace("print(2)", line) + "# %%\nprint(3)\n")
    status, out, err = cli("lesson", name)
    assert status == 1
    assert "│ 1" in out
    assert "print(3)" not in out
    assert 'mine.py", line 11' in err
    assert error in err
    assert "running.py" not in err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_copy_is_read_as_python_would_read_it(cli, encoding, newline):
    text = TWO_PARTS.replace("print(2)", "print('猫')").replace("\n", newline)
    assert cli("lesson", script(text.encode(encoding)), "--json").json["output"] == "1\n猫\n"


@pytest.mark.parametrize("encoding", ["shift-jis", "utf-16"])
def test_a_copy_that_python_could_not_read_is_refused(cli, encoding):
    text = TWO_PARTS.replace("print(2)", "print('猫')")
    assert "UTF-8" in cli("lesson", script(text.encode(encoding))).mistake


def test_a_copy_finds_the_students_modules_but_they_hide_nothing(cli):
    script("raise RuntimeError('hidden')", "colorsys.py")
    script("VALUE = 7", "my_lesson_notes.py")
    name = script("import colorsys, my_lesson_notes\nprint(my_lesson_notes.VALUE)")
    before = list(sys.path)
    assert cli("lesson", name, "--json").json["output"] == "7\n"
    assert sys.path == before


def test_cells_keep_their_lines_and_code_among_prose_stays_code():
    source = "a = 1\n#%%\n\nb = 2\n# %% [markdown]\n# Hi\n#\n#     x\n"
    source += "# %% [markdown]\n# Oh\nc = 3\n# %%\n"
    assert split_cells(source) == [
        Cell(False, "a = 1", 1),
        Cell(False, "b = 2", 4),
        Cell(True, "Hi\n\n    x", 6),
        Cell(False, "# Oh\nc = 3", 10),
    ]


@pytest.mark.parametrize("keys", ["\n", ""])
def test_it_waits_before_each_part_for_a_person(cli, monkeypatch, keys):
    keyboard = io.StringIO(keys)
    keyboard.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", keyboard)
    assert "Press Enter" not in cli("lesson", script(TWO_PARTS)).out  # as into a file

    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    status, out, _ = cli("lesson", "mine.py")
    assert (status, out.count("Press Enter")) == (0, 1)
    assert out.index("│ 1") < out.index("Press Enter") < out.index("Next") < out.index("│ 2")
    assert "Press Enter" not in cli("lesson", script(TWO_PARTS, "lesson_neuron.py")).out


def test_a_copy_without_its_suffix_is_not_sent_back_to_the_original(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("lesson", "neuron", "--copy")
    assert "write lesson_neuron.py" in cli("lesson", "lesson_neuron").mistake
