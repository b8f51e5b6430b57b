"""The real checkpoints, from the hub or its cache."""

import re
from pathlib import Path

import pytest

import pyneuro as pn

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:the model has no token")]

DISTILGPT2 = "distilbert/distilgpt2"
PROMPTS = [
    "Hello",
    "The capital of France is",
    "Once upon a time, in a village by the sea,",
    "def fibonacci(n):\n    if n < 2:",
    "1, 2, 3, 4,",
    "吾輩は猫である。",
    "今日はいい天気ですね",
    "東京 is the capital of",
    "translate English to German: The house is wonderful.",
    "translate English to French: Where is the nearest station?",
    "translate English to Romanian: I have two brothers and a sister.",
    "summarize: The river rose all night, and by morning the bridge was closed to traffic.",
    "Q: Why is the sky blue?\nA:",
    "  two spaces before,  and two within",
    "Ça va très bien, merci ! Et toi ?",
    "I love it 😀😀",
    "THE END.\n\n",
    "The <extra_id_0> walks in <extra_id_1> park",
    "one text<|endoftext|>Another",
    "https://example.com/index.html?page=",
]


@pytest.mark.parametrize(
    "name", [DISTILGPT2, "openai-community/gpt2", "google-t5/t5-small", "google/flan-t5-small"]
)
def test_logits_and_tokens_are_transformers(fast_backend, oracle, name):
    (model, tokenizer), theirs = pn.from_pretrained(name), oracle(name)
    for prompt in PROMPTS:
        theirs.check_logits(model, [tokenizer.encode(prompt)], 1e-3)
    batches = [PROMPTS[:1], PROMPTS[1:2], PROMPTS[2:5], PROMPTS[5:6], PROMPTS[6:13], PROMPTS[13:]]
    for beams in (1, 4):
        for prompts in batches:
            theirs.check_decoding(model, tokenizer, prompts, max_new_tokens=16, num_beams=beams)
    # In this jumble, float32's rounding moves some of GPT-2's logits by 1e-3 in either library.
    theirs.model.double()
    theirs.check_logits(model.double(), [tokenizer.encode(" ".join(PROMPTS))], 1e-4)


def test_the_definitions_give_distilgpt2s_next_token(torch, oracle):
    model, tokenizer = pn.from_pretrained(DISTILGPT2, backend="python")
    ids = [tokenizer.encode("Thank you very")]
    found = pn.generate(model, pn.tensor(ids, backend="python"), max_new_tokens=1)[0, -1].item()
    assert found == oracle(DISTILGPT2).model(torch.tensor(ids)).logits[0, -1].argmax().item()
    assert tokenizer.token(found) == " much"


def test_fine_tuning_on_shakespeare(fast_backend, cli, real_data, tmp_path):
    text = real_data / "text" / "shakespeare.txt"
    results = cli("train", text, "--from", DISTILGPT2, "--out", tmp_path, "--json").json
    assert results["val_loss"] < results["baseline"] - 0.4
    assert cli("generate", tmp_path, "--prompt", "ROMEO:", "--tokens", 20).out.startswith("ROMEO:")


def test_the_manuals_examples_that_need_the_hub(fast_backend):
    manual = (Path(__file__).parents[2] / "docs" / "pretrained.md").read_text("utf-8")
    (example,) = re.findall(r"^```py\n(.*?)^```", manual, re.S | re.M)
    exec(example, {})
