"""The limits are those that the docs state, and what is too large is refused before it begins."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import pyneuro as pn
from pyneuro import limits
from pyneuro.backends import find_backend, machine
from pyneuro.data.tables import read_table
from pyneuro.nn.outline import in_outline
from pyneuro.teach.stepper import runs
from pyneuro.training import memory
from pyneuro.training.language.settings import Architecture
from pyneuro.training.run import Run
from pyneuro.training.translation.settings import default_settings
from tests.stored.conftest import cli, copy_of  # noqa: F401  (fixtures)

ROOT = Path(__file__).parents[1]
TEXT = ["train", "long.txt", "--out", "new"]
PAIRS = ["train", "source.txt", "--target-file", "target.txt", "--out", "new"]
TABLE = ["train", "flats.csv", "--missing", "unknown", "--target", "rent", "--out", "new"]


@pytest.fixture
def command(request, monkeypatch, fast_backend):
    """The commands, beside some data, on a machine with 1 GB."""
    request.getfixturevalue("copy_of")
    Path("long.txt").write_text("the owl sees the fox.\n" * 12_000)
    monkeypatch.setattr(machine, "usable_memory", lambda: 10**9)
    monkeypatch.setattr(machine, "free_memory", lambda: 2 * 10**9)
    return request.getfixturevalue("cli")


def test_the_docs_state_every_limit():
    page = (ROOT / "docs" / "limits.md").read_text("utf-8")
    stated = dict(re.findall(r"^\| `([A-Z_]+)` \| ([\d,]+) \|", page, re.MULTILINE))
    coded = {name: x for name, x in vars(limits).items() if isinstance(x, limits.Limit)}
    assert stated == {name: f"{limit.most:,}" for name, limit in coded.items()}


def test_a_limit_allows_its_own_number():
    limit = limits.Limit(1000, "geese")
    limit.check(1000, "the farm", "sell some")
    message = "the farm has 1,001 geese, over the limit of 1,000, and would need about 2.5 GB of"
    with pytest.raises(ValueError, match=f"^{message} memory; sell some$"):
        limit.check(1001, "the farm", "sell some", 2.5e9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*TEXT, "--width", 2048], r"201,.* parameters needs about 8\.\d GB.*smaller --width"),
        ([*TEXT, "--width", 10**5], r"limit of 20,000,000,000, and would need about .* TB"),
        ([*TEXT, "--width", 10**9], r"needs .* TB of memory"),
        ([*TEXT, "--width", 10**30], r"needs .* TB of memory"),
        ([*TEXT, "--layers", 10**9], r"limit of 1,000, and would need about .* TB"),
        ([*TEXT, "--layers", 900], r"needs about .* GB of memory, and this process can have 1\.0"),
        ([*TEXT, "--context", 200_000], r"limit of 131,072, and would need about .* GB"),
        ([*TEXT, "--context", 50_000], r"GB of memory.*smaller --batch-size or --context"),
        ([*TEXT, "--batch-size", 10**9], r"TB of memory.*smaller --batch-size"),
        ([*TEXT, "--model", "lstm", "--width", 8192], r"GB of memory.*smaller --width"),
        ([*TEXT, "--tokenizer", "word", "--vocabulary", 10**8], r"limit of 1,000,000, and.* GB"),
        ([*TEXT, "--steps", 10**10], r"steps, over the limit"),
        ([*PAIRS, "--width", 4096], r"GB of memory.*smaller --width"),
        ([*PAIRS, "--model", "seq2seq", "--layers", 10**6], r"over the limit of 1,000"),
        ([*TABLE, "--model", "mlp", "--width", 30_000], r"GB of memory.*smaller --width"),
        ([*TABLE, "--model", "autoencoder", "--code", 10**7], r"GB of memory"),
        ([*TABLE, "--model", "ar", "--lags", 1001], r"1,001 lags, over the limit"),
    ],
    ids=lambda value: " ".join(map(str, value[-2:])) if isinstance(value, list) else "",
)
def test_a_model_that_is_too_large_is_never_built(command, monkeypatch, arguments, message):
    allocate = find_backend().empty

    def only_small(shape, dtype):
        assert max(shape, default=0) < 1000
        return allocate(shape, dtype)

    monkeypatch.setattr(find_backend(), "empty", only_small)
    status, _, err = command(*arguments)
    assert status == 2
    assert re.search(message, err.splitlines()[-1])
    assert not Path("new").exists()


def test_the_width_that_is_suggested_is_accepted(command, monkeypatch):
    width = re.search(r"--width, such as (\d+)$", command(*TEXT, "--width", 4000).mistake)[1]
    assert width == "500"
    monkeypatch.setattr(Run, "train", lambda *_: sys.exit("training begins"))
    with pytest.raises(SystemExit, match="training begins"):
        command(*TEXT, "--width", width)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("gpt-char", ["generate", "--tokens", 10**10], "new tokens, over the limit"),
        ("gpt-char", ["generate", "--beams", 10**5], "100,000 beams, over the limit"),
        ("gpt-char", ["generate", "--beams", 9000], "GB of memory.*fewer --beams"),
        ("transformer", ["translate", "source.txt", "--beams", 10**5], "beams, over the limit"),
        ("ar", ["predict", "flats.csv", "--ahead", 10**6], "rows ahead, over the limit"),
    ],
)
def test_a_request_that_is_too_large(command, request, kind, arguments, message):
    run = request.getfixturevalue("copy_of")(kind)
    assert re.search(message, command(arguments[0], run, *arguments[1:]).mistake)


def test_the_default_translator_decodes_in_half_a_gigabyte(monkeypatch):
    monkeypatch.setattr(machine, "usable_memory", lambda: 500 * 10**6)
    monkeypatch.setattr(machine, "free_memory", lambda: 500 * 10**6)
    with pn.use_backend("python"):
        with in_outline():
            model = default_settings("transformer", 50_000).architecture.build(4000, 7000)
        memory.check_decoding(model, rows=64, beams=4, read=20, new=70)
        with pytest.raises(MemoryError, match="fewer --beams"):
            memory.check_decoding(model, rows=64, beams=16, read=20, new=70)


def test_gpt2s_page_is_not_charged_for_gradients(monkeypatch):
    monkeypatch.setattr(machine, "usable_memory", lambda: 4 * 10**9)
    monkeypatch.setattr(machine, "free_memory", lambda: 9 * 10**8)
    monkeypatch.setattr(runs, "Lens", lambda *_: sys.exit("the page begins"))
    with pn.use_backend("python"):
        with in_outline():
            model = pn.models.GPT(50257, 1024, 12, 12, 768, bias=True)
        tokenizer = pn.data.CharTokenizer("owl")
        with pytest.raises(SystemExit, match="the page begins"):
            runs._trace_language_model(model, tokenizer, "owl", is_large=True)
        with pytest.raises(MemoryError, match=r"a page of 3 tokens needs about 1\.5 GB"):
            runs._trace_language_model(model, tokenizer, "owl", is_large=False)


def test_a_short_file_of_a_long_motion(command):
    pytest.importorskip("pyneuro.dance")
    from pyneuro.dance.bvh import Capture, Joint
    from pyneuro.dance.motion import from_capture

    joints = [Joint(str(n), n - 1, (0, 1, 0)) for n in range(400)]
    with pytest.raises(MemoryError, match=r"posing the motion needs about 21\.6 GB"):
        from_capture(Capture(joints, np.zeros((6, 0)), fps=0.001))


def test_a_dancer_that_is_too_large(command):
    dance = pytest.importorskip("pyneuro.dance")
    from tests.stored.kinds import DANCE, takes

    with pytest.raises(MemoryError, match=r"GB of memory.*smaller --width"):
        dance.train_dancer(takes(), DANCE | {"width": 4096}, "new")
    assert not Path("new").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="would write the zeros")
@pytest.mark.parametrize(
    ("size", "message"),
    [
        (10**10, "over the limit of 500,000,000, and would need about 60.0 GB"),
        (4 * 10**8, "2.4 GB"),
    ],
)
def test_a_file_that_is_too_large_is_not_read(command, size, message):
    os.truncate("long.txt", size)
    assert message in command(*TEXT).mistake


def test_a_table_that_is_too_large_for_the_machine(command):
    Path("wide.csv").write_text("a,b" + ",c" * 998 + "\n" + ("," * 999 + "\n") * 20_000)
    assert "reading wide.csv needs about 1.2 GB" in command("train", "wide.csv", *TABLE[2:]).mistake


@pytest.mark.parametrize(
    ("limit", "rows", "message"),
    [
        ("FILE_BYTES", " " * 10**6, "once unpacked, has 1,0"),
        ("SHEET_ROWS", '<row r="2000000000"><c><v>1</v></c></row>', "rows, over the limit"),
        ("CELLS", "".join(f'<row><c r="XFD{n}"/></row>' for n in range(2, 9)), "cells, over"),
        ("FILE_BYTES", '<row><c t="s"><v>0</v></c></row>' * 100, "the text of"),
    ],
    ids=["spaces", "a far row", "far columns", "one long text, often"],
)
def test_a_small_workbook_that_unpacks_to_a_large_one(tmp_path, monkeypatch, limit, rows, message):
    from openpyxl import Workbook

    Workbook().save(tmp_path / "plain.xlsx")
    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    with zipfile.ZipFile(tmp_path / "plain.xlsx") as plain:
        parts = {name: plain.read(name).decode() for name in plain.namelist()}
    listing = f'<Override PartName="/xl/texts.xml" ContentType="{kind}"/></Types>'
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace("</Types>", listing)
    parts["xl/texts.xml"] = f"<sst {space}><si><t>{'a' * 5000}</t></si></sst>"
    parts["xl/worksheets/sheet1.xml"] = (
        f"<worksheet {space}><sheetData>{rows}</sheetData></worksheet>"
    )
    with zipfile.ZipFile(tmp_path / "small.xlsx", "w", zipfile.ZIP_DEFLATED) as small:
        for name, text in parts.items():
            small.writestr(name, text)
    monkeypatch.setattr(limits, limit, getattr(limits, limit)._replace(most=50_000))
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / "small.xlsx")


def test_a_long_text_gives_its_words_from_an_even_sample(monkeypatch):
    monkeypatch.setattr(limits, "VOCABULARY_SOURCE", limits.Limit(200, "characters"))
    monkeypatch.setattr("pyneuro.data.tokenizers.base._PART", 100)
    text = "".join(f" {word}" * 24 + "   \n" for word in ("ant", "bee", "cat", "dog"))
    tokenizer = pn.data.WordTokenizer(text)
    assert {token for token in tokenizer.tokens if len(token) > 1} == {" ant", " cat"}
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_subwords_that_would_not_fit_are_not_learnt(command):
    with pytest.raises(MemoryError, match=r"learning subwords needs about 1\.1 GB"):
        pn.data.SubwordTokenizer("".join(chr(0x4E00 + n) * 1000 + "\n" for n in range(3000)))


def rehearsal(**sizes):
    def loss(model):
        return model(pn.empty(2, 8, dtype=pn.int64)).mean()

    architecture = Architecture("gpt", 8, width=16, heads=2, **sizes)
    return memory.footprint(architecture, lambda each: each.build(10), loss)


def test_a_deep_model_is_told_from_two_shallow_ones(monkeypatch):
    told = rehearsal(layers=40)
    monkeypatch.setattr(memory, "_REHEARSED_LAYERS", 100)
    assert told == pytest.approx(rehearsal(layers=40), rel=0.01)
    assert (
        told.parameters == pn.summary(pn.models.GPT, 10, 8, 40, 2, 16, tie_embeddings=False).total
    )


def test_rehearsing_draws_no_random_number():
    before = pn.get_rng_state().tolist()
    rehearsal(dropout=0.5)
    assert pn.get_rng_state().tolist() == before


def test_memory_is_the_gpus_or_this_ranks_share(monkeypatch):
    monkeypatch.setattr(machine, "usable_memory", lambda: 8e9)
    monkeypatch.setattr(machine, "free_memory", lambda: 6e9)
    monkeypatch.setattr(machine, "ranks_here", lambda: 3)
    with pn.use_backend("python"):
        with pytest.raises(MemoryError, match=r"needs about 2\.5 GB .* process can have 2\.0 GB"):
            limits.require_memory("this", "do less", host=1e9, tensors=1.5e9)
        monkeypatch.setattr(find_backend(), "on_gpu", True)
        monkeypatch.setattr(find_backend(), "device_memory", 40e9)
        limits.require_memory("this", "do less", host=1e9, tensors=39e9)
        with pytest.raises(MemoryError, match=r"needs about 41\.0 GB .* the GPU has 40\.0 GB"):
            limits.require_memory("this", "do less", tensors=41e9)


MEASURING = """
import resource, sys
from pyneuro import limits
from pyneuro.cli.main import main
from pyneuro.training import checkpoints

def resident():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * resource.getpagesize()

def note_the_estimate(host=0, tensors=0):
    estimates.append(resident() + host + tensors)

estimates = []
limits.shortage, checkpoints.SAVE_SECONDS_IF_VALIDATED = note_the_estimate, 0
main(sys.argv[1:])
print("estimate", max(estimates))
print("measured", 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    "arguments",
    [
        [*TEXT, "--width", 768, "--batch-size", 1, "--context", 8, "--steps", 22],
        [*TEXT, "--width", 64, "--batch-size", 128, "--context", 256, "--steps", 3],
        [*TEXT, "--model", "lstm", "--batch-size", 256, "--context", 128, "--steps", 3],
        [*PAIRS, "--width", 512, "--steps", 22],
        [*TABLE, "--model", "mlp", "--width", 5000, "--steps", 42],
    ],
    ids=["weights", "activations", "lstm", "pairs", "mlp"],
)
def test_the_estimate_is_a_little_above_the_peak(command, arguments):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "PYNEURO_BACKEND": "cython"}
    # A process starts with its parent's peak, so the parent must be a small one.
    script = ["sh", "-c", '"$@"; exit', "sh", sys.executable, "-c", MEASURING, *map(str, arguments)]
    said = subprocess.run(
        script, env=environment, capture_output=True, text=True, check=True
    ).stdout
    estimate, measured = map(float, re.findall(r"^(?:estimate|measured) (.*)", said, re.MULTILINE))
    print(f"{estimate / 1e6:,.0f} MB estimated, {measured / 1e6:,.0f} MB measured")
    assert measured < estimate < 2 * measured


@pytest.mark.skipif(sys.platform != "linux", reason="resource limits are read from /proc")
@pytest.mark.parametrize(("name", "counter"), [("RLIMIT_AS", "VmSize"), ("RLIMIT_DATA", "VmData")])
def test_job_past_a_resource_limit_is_refused_beforehand(name, counter, monkeypatch):
    import resource

    monkeypatch.setattr(machine, "ranks_here", lambda: 2)  # the limit is each rank's own
    kind, status = getattr(resource, name), Path("/proc/self/status").read_text()
    used, earlier = (
        1024 * int(re.search(rf"{counter}:\s+(\d+)", status)[1]),
        resource.getrlimit(kind),
    )
    resource.setrlimit(kind, (used + 200 * 10**6, earlier[1]))
    try:
        assert limits.shortage(host=150 * 10**6) is None
        assert "needs about 900.0 MB" in limits.shortage(host=900 * 10**6)
    finally:
        resource.setrlimit(kind, earlier)


def test_failed_allocation_states_a_small_size_in_its_own_unit():
    assert "it needs 4.0 MB" in str(machine.no_room_for((1000, 1000), np.dtype("f4")))
