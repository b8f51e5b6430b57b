"""Decoding and loading at the sizes of GPT-2 and t5-small, with random weights."""

import tempfile
from pathlib import Path

import pyneuro as pn
from pyneuro.data import CharTokenizer
from pyneuro.models import GPT, T5
from pyneuro.pretrained import export, from_pretrained


def _gpt2():
    return GPT(50257, 1024, 12, 12, 768, bias=True, gelu="tanh")


class Decoding:
    """32 new tokens after a prompt of 16."""

    params = (["gpt2", "t5"], [1, 4])
    param_names = ("model", "beams")

    def setup(self, model, beams):
        pn.manual_seed(0)
        self.model = _gpt2() if model == "gpt2" else T5(32128)
        self.ids = pn.randint(2, 32000, (1, 16))

    def time_generate(self, model, beams):
        pn.generate(self.model, self.ids, max_new_tokens=32, num_beams=beams, eos_token_id=[])

    def peakmem_generate(self, model, beams):
        self.time_generate(model, beams)


class LongPrompt:
    """GPT-2's first token after 512."""

    def setup(self):
        pn.manual_seed(0)
        self.model, self.ids = _gpt2(), pn.randint(50257, (1, 512))

    def time_prompt(self):
        pn.generate(self.model, self.ids, max_new_tokens=1)


class Loading:
    """Reading a checkpoint of GPT-2's size."""

    def setup_cache(self):
        folder = tempfile.mkdtemp(dir=Path.cwd())  # asv's own folder, which it clears
        export(_gpt2(), CharTokenizer("ab"), folder)
        return folder

    def time_load(self, folder):
        from_pretrained(folder)

    def peakmem_load(self, folder):
        self.time_load(folder)
