"""GPT-2 in each engine. Calling one continues a list of ids by exactly so many tokens."""

import os
from pathlib import Path

import numpy as np

TUNED = "distilbert/distilgpt2"


class Pyneuro:
    def __init__(self, model):
        from pyneuro.pretrained import from_pretrained

        self.model, _ = from_pretrained(model)
        self.weight_bytes = 4 * sum(parameter.numel() for parameter in self.model.parameters())

    def __call__(self, ids, tokens, beams):
        import pyneuro as pn

        found = pn.generate(self.model, pn.tensor([ids]), max_new_tokens=tokens, num_beams=beams)
        return _whole(found[0, len(ids) :].tolist(), tokens)


class CTranslate2:
    def __init__(self, model):
        import ctranslate2
        from huggingface_hub import try_to_load_from_cache
        from tokenizers import Tokenizer

        threads = int(os.environ["OMP_NUM_THREADS"])
        self.generator = ctranslate2.Generator(
            str(converted_folder(model)), compute_type="float32", intra_threads=threads
        )
        self.tokenizer = Tokenizer.from_file(try_to_load_from_cache(model, "tokenizer.json"))

    def __call__(self, ids, tokens, beams):
        # Leaving the prompt out of the result lets it read the prompt in one pass.
        (found,) = self.generator.generate_batch(
            [[self.tokenizer.id_to_token(index) for index in ids]],
            max_length=tokens,
            beam_size=beams,
            include_prompt_in_result=False,
        )
        return _whole(found.sequences_ids[0], tokens)


class Transformers:
    def __init__(self, model):
        self.model = _torch_model(model)

    def __call__(self, ids, tokens, beams):
        import torch

        prompt, end = torch.tensor([ids]), self.model.config.eos_token_id
        with torch.inference_mode():
            found = self.model.generate(
                prompt,
                attention_mask=torch.ones_like(prompt),
                max_new_tokens=tokens,
                num_beams=beams,
                pad_token_id=end,
            )
        return _whole(found[0, len(ids) :].tolist(), tokens)


ENGINES = {"pyneuro": Pyneuro, "ctranslate2": CTranslate2, "transformers": Transformers}


def _whole(new, tokens):
    assert len(new) == tokens, f"the text ended after {len(new)} tokens, not {tokens}"
    return new


def _torch_model(model):
    """pyneuro has loaded it first, so it is in the cache."""
    import transformers

    transformers.logging.disable_progress_bar()
    return transformers.AutoModelForCausalLM.from_pretrained(model, local_files_only=True)


def converted_folder(model):
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "pyneuro-benchmarks" / "ctranslate2" / model.replace("/", "--")


def convert(model):
    """Write CTranslate2's copy of a model, unless that has been done."""
    folder = converted_folder(model)
    if not folder.is_dir():
        from ctranslate2.converters import TransformersConverter

        draft = folder.with_name(folder.name + ".draft")
        TransformersConverter(model).convert(str(draft), quantization="float32", force=True)
        draft.rename(folder)


def make_tuning_step(engine, batch, context):
    """A step with clipping and AdamW, for ``compare_steps``. Dropout is off."""
    if engine == "captured":
        import pyneuro as library
        from pyneuro.pretrained import from_pretrained

        model = logits_of = from_pretrained(TUNED)[0]
    else:
        import torch as library

        model = _torch_model(TUNED)

        def logits_of(x):
            return model(x, use_cache=False).logits

    parameters = list(model.parameters())
    optimizer = library.optim.AdamW(parameters, lr=1e-5, fused=True)
    ids = np.random.default_rng(0).integers(50257, size=(batch, context + 1))
    inputs, targets = library.tensor(ids[:, :-1].copy()), library.tensor(ids[:, 1:].flatten())

    def loss_of(x, y):
        return library.nn.functional.cross_entropy(logits_of(x).flatten(0, 1), y)

    def step(x, y):
        loss = loss_of(x, y)
        loss.backward()
        library.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    if engine == "captured":
        step = library.capture(step)
    elif engine == "compiled":
        loss_of = library.compile(loss_of)
    layers, width, vocabulary = 6, 768, 50257
    per_token = layers * (12 * width + context) * width + vocabulary * width
    losses = [step(inputs, targets).item() for _ in range(3)]
    return losses, lambda: step(inputs, targets).item(), 1, 6 * per_token * batch * context
