"""Changing a run as a stranger could, with its checksums made right again."""

import hashlib
import json
from functools import reduce
from operator import getitem

import pyneuro as pn

ABSENT = object()


def put(tree, path, value):
    """Replace what a path such as ``"inputs/0/name"`` leads to. A function gets the old value."""
    *above, last = (int(key) if key.isdecimal() else key for key in path.split("/"))
    holder = reduce(getitem, above, tree)
    if value is ABSENT:
        del holder[last]
    else:
        holder[last] = value(holder[last]) if callable(value) else value


def forge_record(run, changes):
    record = json.loads((run / "run.json").read_bytes())
    del record["record_sha256"]
    for path, value in changes.items():
        put(record, path, value)
    digest = hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()
    (run / "run.json").write_text(json.dumps({**record, "record_sha256": digest}))


def forge_checkpoint(run, changes):
    (checkpoint,) = run.glob("checkpoint-*")
    contents = pn.load(checkpoint)
    for path, value in changes.items():
        put(contents, path, value)
    pn.save(contents, checkpoint)
    adopt(run, checkpoint)


def adopt(run, file):
    """Make a file the run's checkpoint."""
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    file.rename(run / f"checkpoint-{digest[:16]}.safetensors")
    forge_record(run, {"checkpoint_sha256": digest})


def paths(tree, above=""):
    """The path of every entry. Of a list or a long table, the first stands for all."""
    keys = list(tree) if isinstance(tree, dict) else range(len(tree))
    for key in (
        keys[:1] if len(keys) > 20 or above.endswith(("model/", "optimizer/")) else keys[:20]
    ):
        yield f"{above}{key}"
        if isinstance(tree[key], dict | list):
            yield from paths(tree[key], f"{above}{key}/")
        if isinstance(tree, list) and not isinstance(tree[key], dict):
            return
