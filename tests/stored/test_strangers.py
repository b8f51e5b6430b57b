"""A stranger's folder runs no code, reaches no other file, and costs no endless time or memory."""

import base64
import csv
import io
import itertools
import json
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import pyneuro as pn
from pyneuro.backends import machine
from pyneuro.training.run import Run
from tests.stored import kinds
from tests.stored.forging import ABSENT, adopt, forge_checkpoint, forge_record, paths, put

pytestmark = pytest.mark.usefixtures("fast_backend", "a_gigabyte")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links and pipes")

FINISH = Run.finish
ESCAPE = "\x1b]0;owned\x07\x9b2J"
MARKUP = "</script></pre><img src=x onerror=alert(1)>"
STEPS = "tokenizer/tokenizer"


@pytest.fixture
def a_gigabyte(monkeypatch):
    monkeypatch.setattr(machine, "usable_memory", lambda: 10**9)


def using(kind):
    first = kinds.TRAINING[kind].split()[0]
    if first == "text.txt":
        return ["generate", "run", "--prompt", "the", "--tokens", 5]
    return ["predict" if first == "flats.csv" else "translate", "run", first]


def replacing(old, new):
    return {"type": "Replace", "pattern": {"String": old}, "content": new}


def in_turn(*normalizers):
    return {"type": "Sequence", "normalizers": list(normalizers)}


def splitting(pattern):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


LONG_CHARSMAP = base64.b64encode(bytes(4) + b"a" * 10_000).decode()
HOSTILE_TOKENIZERS = [
    ("pre_tokenizer", splitting("(.*.*)*x"), "might never finish"),
    ("normalizer", replacing("t", "tt"), "by the longer 'tt'"),
    ("decoder", replacing("", "t"), "by the longer 't'"),
    ("normalizer", in_turn(*[{"type": "ByteLevel"}] * 40), "repeats the step ByteLevel"),
    ("normalizer", in_turn(*[replacing("a", "b")] * 1000), "too many parts"),
    ("normalizer", in_turn({"prepend": "a"}), "a step of no type"),
    ("normalizer", in_turn([{"String": "t"}, "tt"]), "a step of no type"),
    ("normalizer", {"type": "Prepend", "prepend": "a" * 10**4}, "prepend of 10,000 characters"),
    ("normalizer", {"type": "Precompiled", "precompiled_charsmap": LONG_CHARSMAP}, "of 10,000"),
    ("model/vocab/!", 4 * 10**9, "4,000,000,001 kinds of token"),
    ("model/vocab", "/etc/passwd", "cannot be used"),
    ("model/merges", "/etc/passwd", "cannot be used"),
    ("model/unk_token", "a" * 10**4, "10,000 characters"),
]


@pytest.mark.parametrize(
    ("kind", "path", "value", "cause"),
    [
        ("gpt-char", "architecture/layers", 10**12, "limit of 1,000, and would need about"),
        ("gpt-char", "architecture/width", 10**4, "4.8 GB of memory"),
        ("gpt-char", "architecture/width", 10**12, "TB of memory"),
        ("gpt-char", "architecture/width", 2, "has the shape (17, 4), not (17, 2)"),
        ("gpt-char", "architecture/width", "4", "width cannot be '4'"),
        ("gpt-char", "architecture/heads", 0, "heads is 0"),
        ("gpt-char", "architecture/context", 10**6, "over the limit of 131,072"),
        ("gpt-char", "architecture/model", "os.system", "unknown model"),
        ("gpt-char", "architecture/pretrained", "/etc", "no entry 'config'"),
        ("gpt-char", "checkpoint_sha256", "/../../secret", "is missing"),
        ("gpt-char", "task", ESCAPE, "there is no task"),
        ("gpt-char", "format_version", 0, "no format of pyneuro's"),
        ("gpt-char", "seconds", float("nan"), "seconds cannot be nan"),
        ("lstm-word", "tokenizer/tokens/0", "a" * 10**4, "10,000 characters, over the limit"),
        ("lstm-word", "tokenizer/tokens/0", ["a"], "an item of tokens cannot be"),
        ("gru-subword", "tokenizer/tokens/0", "猫", "not the 256 bytes"),
        ("gru-subword", "tokenizer/merges/0", ["!", "?"], "not two subwords that join"),
        ("fine-tuned", "config/n_embd", 10**6, "over the limit of 20,000,000,000"),
        ("fine-tuned", "config/eos_token_id", [0] * 1000, "up to 100 token ids"),
        ("fine-tuned", "tokenizer/vocab_size", 3, "not its model's"),
        *(("fine-tuned", f"{STEPS}/{path}", *rest) for path, *rest in HOSTILE_TOKENIZERS),
        ("transformer", "architecture/layers", 10**9, "over the limit of 1,000"),
        ("seq2seq", "stretch", -1, "stretch cannot be -1"),
        ("mlp-number", "architecture/width", 10**8, "GB of memory"),
        ("mlp-number", "architecture/layers", 10**12, "over the limit of 1,000"),
        ("ridge", "inputs", [], "reads no column"),
        ("ridge", "inputs/0/format", "%d %d", "not a format of dates"),
        ("ridge", "inputs/1/scale", 0, "cannot have the scale 0"),
        ("ridge", "inputs/2/labels", ["a"] * 10**5, "100,000 categories"),
        ("ridge", "output/classes", ["a", "b"], "ridge cannot predict the classes"),
        ("ridge", "architecture/missing", ["a"] * 1000, "1,000 spellings"),
        ("ar", "architecture/lags", 10**9, "lags, over the limit"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_forged_record(cli, copy_of, kind, path, value, cause):
    forge_record(copy_of(kind), {path: value})
    assert cause in cli(*using(kind)).mistake


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("skeleton/parents/1", 2, "must hang from an earlier one"),
        ("skeleton/parents/0", 0, "needs a root"),
        ("skeleton/feet/0", 99, "two hands and two feet"),
        ("skeleton/names", ["a"] * 10**4, "10,000 joints"),
        ("architecture/codebook_depth", 30, "over the limit of 8"),
        ("architecture/context", 10**5, "GB of memory"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_forged_dancer(cli, copy_of, path, value, cause):
    forge_record(copy_of("dance"), {path: value})
    assert cause in cli("dance", "generate", "run", "unread.wav", "--out", "out.npz").mistake


@pytest.mark.parametrize(
    ("forge", "path", "value", "cause"),
    [
        (forge_record, "recipe/batch_size", 10**9, "smaller --batch-size"),
        (forge_record, "recipe/steps", 10**18, "steps, over the limit"),
        (forge_record, "tokenizer", None, "is damaged"),
        (forge_record, "step", 3, "losses has the shape (150,), not (3,)"),
        (forge_checkpoint, "losses", lambda old: old.new_zeros(10**12, 0), "losses has the shape"),
        (forge_checkpoint, "model/head.weight", ABSENT, "disagree about 'head.weight'"),
        (forge_checkpoint, "latest_model/head.weight", lambda old: old / 0, "NaN or infinity"),
        (forge_checkpoint, "optimizer/final_norm.weight/exp_avg", lambda old: old[:1], "shape"),
        (forge_checkpoint, "optimizer/final_norm.weight/more", 1, "is not AdamW's"),
        (forge_checkpoint, "validations/0/0", 10**9, "speaks of step"),
        (forge_checkpoint, "random", "seed", "random cannot be 'seed'"),
    ],
    ids=lambda value: getattr(value, "__name__", None),
)
def test_resuming_a_forged_run(cli, copy_of, forge, path, value, cause):
    forge(copy_of("gpt-char"), {path: value})
    assert cause in cli(*kinds.resuming("gpt-char", "run")).mistake


CONSUMERS = [
    ["generate", "run"],
    ["explain", "run", "--prompt", "the", "--out", "page.html"],
    ["export", "run", "--out", "exported"],
    kinds.resuming("gpt-char", "run"),
]
OVERWRITING = ["train", *kinds.TRAINING["gpt-char"].split(), "--out", "run", "--overwrite"]


@posix_only
@pytest.mark.parametrize("pattern", ["run.json", "checkpoint-*"])
@pytest.mark.parametrize("stand_in", ["link", "pipe", "folder"])
def test_only_ordinary_files_are_opened(cli, copy_of, pattern, stand_in):
    (path,) = copy_of("gpt-char").glob(pattern)
    outside = path.rename("outside").resolve()
    before = outside.read_bytes()
    {"link": lambda at: at.symlink_to(outside), "pipe": os.mkfifo, "folder": Path.mkdir}[stand_in](
        path
    )
    cause = "is a link" if stand_in == "link" else "is not an ordinary file"
    for command in (*CONSUMERS, OVERWRITING):
        assert f"{path} {cause}" in cli(*command).mistake
    assert outside.read_bytes() == before


@posix_only
@pytest.mark.parametrize("name", ["report.html", ".pyneuro-drafts"])
def test_nothing_is_written_through_a_link(cli, copy_of, name):
    Path("mine").mkdir()
    Path("mine/essay").write_text("mine")
    target = Path("mine/essay" if name == "report.html" else "mine").resolve()
    (copy_of("gpt-char") / name).symlink_to(target)
    for command in (CONSUMERS[-1], OVERWRITING):
        assert f"{name} is a link" in cli(*command).mistake
    assert Path("mine/essay").read_text() == "mine"


@posix_only
def test_a_dance_follows_no_link_to_a_folder(cli, copy_of):
    run = copy_of("dance")
    from pyneuro.dance import train_dancer

    outside = (run / "codebooks").rename("outside").resolve()
    before = set(outside.iterdir())
    for name in ("codebooks", "pairs"):
        (run / name).symlink_to(outside)
    for how in ("resume", "overwrite"):
        with pytest.raises(ValueError, match="codebooks is a link"):
            train_dancer(kinds.takes(), kinds.DANCE, run, **{how: True})
    assert "pairs is a link" in cli("dance", "demo", "--out", run, "--overwrite").mistake
    assert set(outside.iterdir()) == before


@posix_only
def test_the_folder_itself_may_be_a_link(cli, copy_of):
    Path("shortcut").symlink_to(copy_of("gpt-char"))
    assert cli("generate", "shortcut", "--tokens", 1).status == 0


@posix_only  # where a file of zeros takes no room
@pytest.mark.parametrize("pattern", ["run.json", "checkpoint-*"])
def test_a_huge_file_is_not_read(cli, copy_of, pattern):
    (path,) = copy_of("gpt-char").glob(pattern)
    os.truncate(path, 10**11)
    assert "B of memory" in cli("generate", "run").mistake


def test_deep_nesting(cli, copy_of):
    run, deep = copy_of("gpt-char"), "[" * 10**5 + "]" * 10**5
    save_file({}, "deep", {"pyneuro": deep})
    adopt(run, Path("deep"))
    assert "its metadata cannot be read" in cli("generate", run).mistake
    (run / "run.json").write_text(deep)
    assert "run.json is not JSON" in cli("generate", run).mistake


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_a_pickle_is_never_opened(cli, copy_of):
    run = copy_of("gpt-char")
    Path("trap").write_bytes(pickle.dumps(Trap()))
    adopt(run, Path("trap"))
    assert "is a pickle" in cli("generate", run).mistake
    assert not Path("sprung").exists()


def test_a_file_that_grows_as_it_loads(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "usable_memory", lambda: 10**8)
    save_file({"bytes": np.zeros(10**7, np.uint8)}, tmp_path / "narrow")
    with pytest.raises(MemoryError, match=r"needs about 160\.0 MB"):
        pn.load(tmp_path / "narrow")


def test_keys_that_share_a_hash(tmp_path):
    pn.save({n * sys.hash_info.modulus: 0 for n in range(2000)}, tmp_path / "slow")
    with pytest.raises(ValueError, match="is damaged"):
        pn.load(tmp_path / "slow")


def test_where_the_weights_came_from_is_never_opened(cli, copy_of, monkeypatch):
    monkeypatch.setattr("pyneuro.pretrained.files.Folder.__init__", None)
    monkeypatch.setattr("pyneuro.pretrained.files.Repository.__init__", None)
    forge_record(copy_of("fine-tuned"), {"architecture/pretrained": "."})
    for command in (*CONSUMERS[:-1], kinds.resuming("fine-tuned", "run")):
        assert cli(*command).status == 0


def test_a_tokenizer_pads_nothing(copy_of):
    padding = {"strategy": {"Fixed": 1000}, "direction": "Right", "pad_to_multiple_of": None}
    padding |= {"pad_id": 0, "pad_type_id": 0, "pad_token": "!"}
    run = copy_of("fine-tuned")
    before = kinds.outputs("fine-tuned", run)
    forge_record(run, {f"{STEPS}/padding": padding})
    assert kinds.outputs("fine-tuned", run) == before


def test_a_translation_ends(cli, copy_of):
    run = copy_of("seq2seq-no-attention")
    forge_record(run, {"stretch": 1e300})
    forge_checkpoint(run, {"model/head.bias": lambda old: old + 100 * (pn.arange(len(old)) == 9)})
    Path("one.txt").write_text("the owl")
    (translation,) = cli("translate", run, "one.txt", "--greedy", "--json").json["translations"]
    assert len(translation) == 2 * 512 + 10


def with_words(text):
    """Changes that make every token of several letters say ``text``."""
    return lambda tokens: [f"{text}{n}" if len(t) > 1 else t for n, t in enumerate(tokens)]


def test_stored_text_gives_a_terminal_no_orders(cli, copy_of):
    explaining = CONSUMERS[1]
    words = {"tokenizer/tokens": with_words(ESCAPE)}
    sentences = {
        "target_tokenizer": lambda old: {
            "kind": "word",
            "tokens": [ESCAPE] * len(old["characters"]),
        }
    }
    for kind, changes, command in [
        ("lstm-word", words, [*using("lstm-word"), "--tokens", 50, "--seed", 0]),
        ("lstm-word", words, explaining),
        ("seq2seq", sentences, using("seq2seq")),
        ("seq2seq", sentences, explaining),
        ("logistic", {"output/classes/0": ESCAPE}, [*using("logistic"), "--probabilities"]),
        ("logistic", {"inputs/0/name": ESCAPE}, using("logistic")),
        ("logistic", {"architecture": lambda old: old | {"model": ESCAPE}}, using("logistic")),
    ]:
        forge_record(copy_of(kind), changes)
        _, *streams = cli(*command)
        assert r"\x1b]0;owned" in "".join(streams), command
        assert not set("\x1b\x07\x9b") & set("".join(streams)), command


def test_a_stored_label_is_no_formula(cli, copy_of):
    forge_record(
        copy_of("softmax"), {"output/classes": ["=1+1", "\t@SUM(A1)", "\r-cmd|' /C x'!A1"]}
    )
    rows = list(csv.reader(io.StringIO(cli(*using("softmax")).out)))
    assert {row[-1][0] for row in rows[1:]} == {"'", "\\"}


def test_stored_text_is_no_markup(cli, copy_of, monkeypatch):
    monkeypatch.setattr(Run, "finish", FINISH)
    forge_record(copy_of("lstm-word"), {"tokenizer/tokens": with_words(MARKUP)})
    assert cli(*CONSUMERS[1]).status == 0
    forge_record(copy_of("fine-tuned"), {"architecture/pretrained": MARKUP})
    assert cli(*kinds.resuming("fine-tuned", "run")).status == 0
    for page in (Path("page.html").read_text("utf-8"), Path("run/report.html").read_text("utf-8")):
        assert "onerror=alert" in page
        assert "<img src=x" not in page


@pytest.fixture
def checkpoint(cli, copy_of):
    """A pretrained model's folder, where the hub's cache would keep it."""
    folder = Path("models--some--one/snapshots/0123")
    assert cli("export", copy_of("fine-tuned"), "--out", folder).status == 0
    return folder


@posix_only
@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_checkpoints_links_stay_among_its_own_files(cli, checkpoint, name):
    path, blobs = checkpoint / name, checkpoint.parents[1] / "blobs"
    blobs.mkdir()
    path.rename(blobs / "0")
    path.symlink_to("../../blobs/0")
    assert cli("generate", checkpoint, "--tokens", 1).status == 0
    blobs.symlink_to(blobs.rename("elsewhere").resolve())
    assert f"{name} is a link that leaves its folder" in cli("generate", checkpoint).mistake


@posix_only
def test_a_checkpoints_pipe_or_huge_file_is_not_read(cli, checkpoint):
    os.truncate(checkpoint / "model.safetensors", 10**11)
    assert "100.0 GB of memory" in cli("generate", checkpoint).mistake
    (checkpoint / "config.json").unlink()
    os.mkfifo(checkpoint / "config.json")
    assert "has no config.json" in cli("generate", checkpoint).mistake


def test_a_checkpoints_tokenizer_is_checked_too(cli, checkpoint):
    file = checkpoint / "tokenizer.json"
    original = file.read_text("utf-8")
    for path, value, cause in HOSTILE_TOKENIZERS:
        description = json.loads(original)
        put(description, path, value)
        file.write_text(json.dumps(description))
        assert cause in cli("generate", checkpoint).mistake


ODD_VALUES = [ABSENT, None, -1, 0, 10**12, 1e308, float("nan"), ESCAPE, [], {}, True]


@pytest.mark.slow
@pytest.mark.parametrize("kind", kinds.TRAINING)
def test_every_entry_with_every_odd_value(cli, copy_of, kind):
    record = json.loads((copy_of(kind) / "run.json").read_bytes()) | {"results": 0}
    del record["record_sha256"]
    commands = [using(kind)]
    if kind not in kinds.FITTED_IN_ONE_GO:
        commands.append(kinds.resuming(kind, "run"))
    for path, value in itertools.product(paths(record), ODD_VALUES):
        forge_record(copy_of(kind), {path: value})
        for command in commands:
            status, out, err = cli(*command)  # a traceback would be raised here
            assert status in (0, 2) or "training stopped because" in err, (path, value)
            assert "\x1b" not in out + err, (path, value)
