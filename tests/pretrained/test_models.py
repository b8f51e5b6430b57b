"""Loaded models give what transformers gives."""

import warnings

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import pyneuro as pn
from pyneuro.models import GPT, T5
from tests.pretrained.conftest import PROMPTS

IDS = np.random.default_rng(0).integers(2, 30, (2, 9)).tolist()
FLAN = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}


@pytest.mark.parametrize(("family", "kind"), [("gpt2", GPT), ("t5", T5)])
def test_logits_on_each_backend(request, oracle, backend, family, kind):
    folder = request.getfixturevalue(family)
    with pn.use_backend("python"):
        model, _ = pn.from_pretrained(folder, backend=backend)
    assert type(model) is kind
    assert not any(part.training for part in model.modules())
    assert {t.backend for t in (*model.parameters(), *model.buffers())} == {backend}
    assert all(p.is_contiguous() and p.requires_grad for p in model.parameters())
    oracle(folder).check_logits(model, IDS)


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("gpt2", {"activation_function": "gelu", "layer_norm_epsilon": 0.1, "n_inner": 64}),
        ("gpt2", {"activation_function": "gelu_fast", "tie_word_embeddings": False}),
        ("gpt2", {"dtype": "float16", "shard": "10KB"}),
        ("gpt2", {"dtype": "bfloat16", "n_embd": 136}),
        ("t5", {"dtype": "bfloat16", "shard": "10KB"}),
        ("t5", {"num_decoder_layers": 3, "layer_norm_epsilon": 0.1}),
        ("t5", {"relative_attention_num_buckets": 6, "relative_attention_max_distance": 7}),
        ("t5", FLAN),
    ],
    ids=str,
)
def test_settings_are_honoured(fast_backend, write, oracle, family, changes):
    folder = write(family, **changes)
    assert ("shard" in changes) != (folder / "model.safetensors").exists()
    oracle(folder).check_logits(pn.from_pretrained(folder)[0], IDS, 1e-3)


def test_t5_beyond_its_greatest_distance(fast_backend, t5, oracle):
    ids = np.random.default_rng(1).integers(2, 30, (1, 150)).tolist()
    oracle(t5).check_logits(pn.from_pretrained(t5)[0], ids)


@pytest.mark.parametrize("family", ["gpt2", "t5"])
@pytest.mark.parametrize("beams", [1, 4])
def test_decoding_alone_and_in_a_padded_batch(fast_backend, request, oracle, family, beams):
    folder = request.getfixturevalue(family)
    theirs, ours = oracle(folder), pn.from_pretrained(folder)
    for prompts in (PROMPTS[:1], PROMPTS):
        theirs.check_decoding(*ours, prompts, max_new_tokens=8, num_beams=beams)


@pytest.mark.parametrize("beams", [1, 3])
def test_the_checkpoints_end_and_padding_are_used(fast_backend, gpt2, altered, oracle, beams):
    model, tokenizer = pn.from_pretrained(gpt2)
    prompt = pn.tensor([tokenizer.encode(PROMPTS[0])])
    end = pn.generate(model, prompt, max_new_tokens=2)[0, -1].item()
    folder = altered(gpt2, "generation_config.json", eos_token_id=[7, end], pad_token_id=5)
    model, _ = pn.from_pretrained(folder)
    assert (model.eos_token_id, model.pad_token_id) == ([7, end], 5)
    options = {"max_new_tokens": 8, "num_beams": beams}
    found = oracle(folder).check_decoding(model, tokenizer, PROMPTS, **options)
    assert beams > 1 or found[0][-1] == 5


def test_the_oldest_layout(fast_backend, gpt2, altered, oracle):
    folder = altered(gpt2)
    path = folder / "model.safetensors"
    tensors = {name.removeprefix("transformer."): a for name, a in load_file(path).items()}
    tensors["h.0.attn.bias"] = np.tri(48, dtype=bool)
    save_file(tensors | {"lm_head.weight": tensors["wte.weight"].copy()}, path)
    (folder / "generation_config.json").unlink()
    model, tokenizer = pn.from_pretrained(folder)
    assert model.head.weight is model.token_embedding.weight
    assert model.eos_token_id == tokenizer.vocab_size - 1
    oracle(gpt2).check_logits(model, IDS)


def test_dropout_rates_are_the_checkpoints(write):
    model, _ = pn.from_pretrained(write("gpt2", embd_pdrop=0.1, attn_pdrop=0.2, resid_pdrop=0))
    block = model.blocks[1]
    assert (model.dropout.p, block.attention.dropout_p, block.dropout.p) == (0.1, 0.2, 0)


def test_t5s_gradients(fast_backend, torch, t5, oracle):
    model, theirs = pn.from_pretrained(t5)[0], oracle(t5).model
    model(pn.tensor(IDS), pn.tensor(IDS)).square().mean().backward()
    ids = torch.tensor(IDS)
    theirs(ids, decoder_input_ids=ids).logits.square().mean().backward()
    table = theirs.encoder.block[0].layer[0].SelfAttention.relative_attention_bias
    for ours, expected in ((model.head, theirs.shared), (model.source_positions, table)):
        found, expected = ours.weight.grad.numpy(), expected.weight.grad.numpy()
        np.testing.assert_allclose(found, expected, atol=1e-6, equal_nan=False)


def test_loading_draws_no_random_numbers_and_warns_of_nothing(gpt2, t5):
    before = pn.get_rng_state().tolist()
    with warnings.catch_warnings(action="error"):
        pn.from_pretrained(gpt2)
        pn.from_pretrained(str(t5))
    assert pn.get_rng_state().tolist() == before


def test_a_new_t5_learns_under_capture(fast_backend):
    pn.manual_seed(0)
    model = T5(6, 1, 2, 16, head_width=8, hidden=32, gated=True, dropout=0.05)
    source, target = pn.tensor([[3, 4, 1], [5, 1, 0]]), pn.tensor([[0, 4, 3, 1], [0, 5, 5, 1]])
    optimizer = pn.optim.Adam(model.parameters(), lr=0.01)

    @pn.capture
    def step():
        optimizer.zero_grad()
        logits = model(source, target[:, :-1])
        pn.nn.functional.cross_entropy(logits.flatten(0, 1), target[:, 1:].flatten()).backward()
        optimizer.step()

    for _ in range(150):
        step()
    assert pn.generate(model, source).tolist() == target.tolist()


@pytest.mark.parametrize("family", ["gpt2", "t5"])
@pytest.mark.parametrize(
    "limits", [{"max_new_tokens": 30}, {"max_length": 12}, {"max_new_tokens": 3, "max_length": 12}]
)
def test_length_limits_default_to_the_checkpoints(
    fast_backend, request, altered, oracle, family, limits
):
    directory = altered(request.getfixturevalue(family), "generation_config.json", **limits)
    model, tokenizer = pn.from_pretrained(directory)
    (row,) = oracle(directory).check_decoding(model, tokenizer, ["The cat"])
    oracle(directory).check_decoding(model, tokenizer, ["The cat"], max_new_tokens=5)
    ids = pn.tensor([tokenizer.encode("The cat")])
    streamed = [column.item() for column in pn.generate_stream(model, ids)]
    assert streamed == row[1 if family == "t5" else ids.shape[1] :]


def test_max_length_survives_export_and_must_exceed_the_prompt(gpt2, altered, tmp_path):
    original = pn.from_pretrained(altered(gpt2, "generation_config.json", max_length=4))
    pn.pretrained.export(*original, tmp_path / "exported")
    model, _ = pn.from_pretrained(tmp_path / "exported")
    with pytest.raises(ValueError, match="max_length=4 includes the prompt"):
        pn.generate(model, pn.tensor([[1, 2, 3, 4]]))
