"""One small run of each kind: how it is trained, and what it gives when it is used.

The folders ``format-N`` were made from this, and their ``outputs.json`` records what they gave.
So the data, the prompts and the takes here must never change; a new kind may be added.
"""

import contextlib
import io
import json

import numpy as np

import pyneuro as pn
from pyneuro.cli.main import main
from pyneuro.training import RunFolder, load_language_model, load_translator

MORE_STEPS = 5
PROMPT = "the owl"

_TEXT = "text.txt --context 8 --layers 1 --width 4 --batch-size 8 --lr 0.03 --steps 150"
_PAIRS = "source.txt --target-file target.txt --layers 1 --width 4 --lr 0.03 --steps 150"
_TABLE = "flats.csv --missing unknown --target"
_NETWORK = "--layers 1 --width 4 --steps 60"

TRAINING = {
    "gpt-char": f"{_TEXT} --heads 2 --dropout 0.1",
    "lstm-word": f"{_TEXT} --model lstm --tokenizer word",
    "gru-subword": f"{_TEXT} --model gru --tokenizer subword --vocabulary 270",
    "rnn-char": f"{_TEXT} --model rnn",
    "fine-tuned": "text.txt --from random-gpt2 --context 8 --lr 0.03 --steps 150",
    "transformer": f"{_PAIRS} --heads 2",
    "seq2seq": f"{_PAIRS} --model seq2seq",
    "seq2seq-no-attention": f"{_PAIRS} --model seq2seq --no-attention --tokenizer char",
    "linear": f"{_TABLE} rent --model linear",
    "ridge": f"{_TABLE} rent --model ridge",
    "lasso": f"{_TABLE} rent --model lasso",
    "logistic": f"{_TABLE} lift --model logistic",
    "softmax": f"{_TABLE} floor --model logistic",
    "mlp-number": f"{_TABLE} rent --model mlp {_NETWORK}",
    "mlp-classes": f"{_TABLE} floor --model mlp {_NETWORK}",
    "autoencoder": f"{_TABLE} floor --model autoencoder {_NETWORK}",
    "ar": f"{_TABLE} rent --model ar --lags 3",
}
DANCE = {"codes": 8, "codebook_width": 2, "codebook_frames": 16, "codebook_steps": 20}
DANCE |= {"context": 3, "layers": 1, "heads": 1, "width": 4, "batch_size": 4, "steps": 20}
KINDS = [*TRAINING, "dance"]
FITTED_IN_ONE_GO = ["linear", "ridge", "lasso", "logistic", "softmax", "ar"]


def data_files():
    """Each file's text, by name."""
    animals = {"owl": "ふくろう", "fox": "きつね", "cat": "猫", "ant": "あり"}
    deeds = {"sees": "見る", "follows": "追う"}
    scenes = [(a, verb, b) for a in animals for verb in deeds for b in animals]
    source = "".join(f"the {a} {verb} the {b}.\n" for a, verb, b in scenes)
    target = "".join(f"{animals[a]}が{animals[b]}を{deeds[verb]}。\n" for a, verb, b in scenes)
    flats = ["listed;area;floor;lift;rent\n"]
    for n in range(36):
        area, floor = 20 + n * 17 % 60, n * 5 % 7 % 3
        lift = "yes" if area + 20 * floor + n % 4 * 9 > 80 else "no"
        spelled = "unknown" if n == 7 else f"{area},5 m²"
        day, rent = (
            f"28.{n % 12 + 1:02}.{2020 + n // 12}",
            9 * area + 40 * floor + 3 * n + n * n % 11,
        )
        flats.append(f"{day};{spelled};{['low', 'middle', '最上階'][floor]};{lift};{rent}\n")
    texts = {"source.txt": source, "target.txt": target, "flats.csv": "".join(flats)}
    return texts | {"text.txt": source + "猫!\n" + source}


def saved_object():
    """Something of each type that ``pn.save`` takes."""
    tied = pn.tensor([[1.5, -2.0], [0.25, 8.0]], requires_grad=True)
    return {
        "layers": [{"weight": tied}, {"weight": tied}],
        "tensors": (pn.tensor([0.1], dtype=pn.float64), pn.tensor(2**40), pn.tensor([True, False])),
        "empty": pn.zeros(0, 3),
        7: [None, True, -3, 2.5, float("-inf"), "猫"],
        (1, "key"): {},
    }


def takes():
    """Two takes of a figure of eleven joints, with waves in place of the music's features."""
    from pyneuro.dance.motion import Motion
    from pyneuro.dance.music import Music
    from pyneuro.dance.skeleton import Skeleton
    from pyneuro.dance.takes import Take

    parents = [-1, 0, 1, 2, 3, 2, 5, 0, 7, 0, 9]
    skeleton = Skeleton(list("abcdefghijk"), parents, [0.0] + [1.0] * 10, [4, 6], [8, 10])
    across, up = [0, 0, 0, 1, 2, -1, -2, 0.5, 0.5, -0.5, -0.5], [2, 3, 4, 4, 4, 4, 4, 1, 0, 1, 0]
    rest = np.column_stack([across, up, np.zeros(11)])

    def take(name, pace):
        sway = 0.3 * np.sin(pace * np.arange(128)[:, None, None] + np.arange(33).reshape(11, 3))
        joints = skeleton.restore_bones(rest + sway).astype(np.float32)
        features = np.cos(pace * np.outer(np.arange(16), np.arange(438))).astype(np.float32)
        return Take(
            name, Motion(skeleton, joints), Music(features, np.arange(0, 128, 30), 128 / 60)
        )

    return [take("slow", 0.1), take("quick", 0.17)]


def command(*arguments):
    """What a command prints with ``--json``."""
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(out.getvalue())


def outputs(kind, run):
    """What a run gives. The data files must be in the working folder."""
    if kind == "dance":
        from pyneuro.dance import load_dancer

        joints = load_dancer(run).dance(takes()[1].music, seed=1).joints
        return {"joints": joints[::40, [4, 8]].tolist()}
    if (task := RunFolder(run).task()) == "table":
        classifies = kind in ("logistic", "softmax", "mlp-classes")
        more = ["--ahead", 2] if kind == "ar" else ["--probabilities"] * classifies
        found = command("predict", run, "flats.csv", *more)
        columns = {"prediction": found["predictions"], **found["columns"]}
        return {name: values[:10] + values[-2:] for name, values in columns.items()}
    if task == "pairs":
        translator = load_translator(run)
        source, target = translator.source.encode(PROMPT), translator.target.encode("猫が")
        logits = translator.model(pn.tensor([source]), pn.tensor([target]))
        words = translator.translate(["the owl sees the fox.", "the ant follows the cat."])
        return {"ids": [source, target], "logits": logits[0, -1, :12].tolist(), "text": words}
    model, tokenizer = load_language_model(run)
    ids = tokenizer.encode(PROMPT)
    words = command("generate", run, "--prompt", PROMPT, "--greedy", "--tokens", 12)["text"]
    return {"ids": ids, "logits": model(pn.tensor([ids]))[0, -1, :12].tolist(), "text": words}


def resuming(kind, run):
    """The command that goes on with a run."""
    options = TRAINING[kind].split()
    files = options[:3] if "--target-file" in options else options[:1]
    steps = int(options[options.index("--steps") + 1]) + MORE_STEPS
    return ["train", *files, "--out", run, "--resume", "--steps", steps]


def resumed(kind, run):
    """The last losses of a run that has gone on for a few more steps."""
    if kind == "dance":
        from pyneuro.dance import train_dancer

        train_dancer(takes(), {"steps": DANCE["steps"] + MORE_STEPS}, run, resume=True)
    else:
        command(*resuming(kind, run))
    return RunFolder(run).load()[1].contents["losses"].tolist()[-MORE_STEPS - 1 :]
