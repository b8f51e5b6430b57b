"""Programs written for PyTorch, which run on pyneuro when only their imports are changed.

Each has ``make_model()``; ``train(model)``, which yields a loss at every step; ``report(model)``,
which evaluates without randomness; and ``main()``. Python's own ``random`` picks the batches, so
that both engines get the same ones.
"""

import re
from pathlib import Path
from types import ModuleType

NAMES = ["char_gpt", "name_generator", "word_lstm", "digit_classifier", "attention_translator"]


def with_pyneuro(source):
    source = re.sub(r"^import torch$", "import pyneuro as torch", source, flags=re.M)
    return re.sub(r"^(import|from) torch\b", r"\1 pyneuro", source, flags=re.M)


def load(name, engine, **settings):
    """A program on "torch" or "pyneuro", with some of its constants replaced."""
    path = Path(__file__).with_name(f"{name}.py")
    source = path.read_text(encoding="utf-8")
    program = ModuleType(name)
    exec(
        compile(source if engine == "torch" else with_pyneuro(source), path, "exec"), vars(program)
    )
    if unknown := settings.keys() - vars(program).keys():
        raise KeyError(f"{name} has no settings {sorted(unknown)}")
    vars(program).update(settings)
    return program
