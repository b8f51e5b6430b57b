"""What cannot be run exactly is refused, with the cause."""

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import pyneuro as pn


@pytest.mark.parametrize(
    ("family", "name", "value"),
    [
        ("gpt2", "model_type", "llama"),
        ("gpt2", "model_type", ["gpt2"]),
        ("gpt2", "architectures", ["GPT2ForSequenceClassification"]),
        ("gpt2", "activation_function", "relu"),
        ("gpt2", "n_inner", 32),
        ("gpt2", "scale_attn_weights", False),
        ("gpt2", "scale_attn_by_inverse_layer_idx", True),
        ("gpt2", "add_cross_attention", True),
        ("gpt2", "pruned_heads", {"0": [1]}),
        ("gpt2", "quantization_config", {"bits": 4}),
        ("gpt2", "auto_map", {"AutoModel": "own.Model"}),
        ("gpt2", "n_layer", 10**9),
        ("gpt2", "n_embd", "16"),
        ("gpt2", "layer_norm_epsilon", -1),
        ("gpt2", "tie_word_embeddings", "no"),
        ("t5", "feed_forward_proj", "gated-silu"),
        ("t5", "dense_act_fn", "gelu"),
        ("t5", "architectures", ["T5EncoderModel"]),
    ],
)
@pytest.mark.requires("transformers")
def test_settings(request, altered, family, name, value):
    folder = altered(request.getfixturevalue(family), **{name: value})
    with pytest.raises(ValueError, match=rf"config\.json of .* has {name} = .*can run only"):
        pn.from_pretrained(folder)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"n_layer": 3}, r"lacks the tensor h\.2\."),
        ({"n_layer": 1}, r"has the tensor h\.1\..* no place"),
        ({"tie_word_embeddings": False}, r"lacks the tensor lm_head\.weight"),
        ({"n_positions": 10**5}, r"wpe\.weight of shape \(48, 16\), not \(100000, 16\)"),
        ({"max_position_embeddings": 50}, r"not \(50, 16\)"),
    ],
)
def test_tensors_that_do_not_fit(gpt2, altered, fields, message):
    with pytest.raises(ValueError, match=message):
        pn.from_pretrained(altered(gpt2, **fields))


def test_quantized_tensors(gpt2, altered):
    path = altered(gpt2) / "model.safetensors"
    save_file({name: array.astype(np.int8) for name, array in load_file(path).items()}, path)
    with pytest.raises(ValueError, match="in I8; give float32"):
        pn.from_pretrained(path.parent)


@pytest.mark.parametrize("filename", ["config.json", "model.safetensors", "tokenizer.json"])
@pytest.mark.parametrize("kept", [0, 0.9])
def test_truncated_files(gpt2, altered, filename, kept):
    path = altered(gpt2) / filename
    content = path.read_bytes()
    path.write_bytes(content[: int(kept * len(content))])
    with pytest.raises(ValueError, match=f"{filename}.* again"):
        pn.from_pretrained(path.parent)


def test_a_missing_shard(write):
    folder = write("gpt2", shard="10KB")
    shard = min(folder.glob("*.safetensors"))
    shard.unlink()
    with pytest.raises(FileNotFoundError, match=f"has no {shard.name}"):
        pn.from_pretrained(folder)


def test_pickles(gpt2, altered):
    folder = altered(gpt2)
    pickle = (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    for source in (folder, pickle):
        with pytest.raises(ValueError, match="only pickled weights"):
            pn.from_pretrained(source)


def test_ways_of_decoding(gpt2, altered):
    with pytest.warns(UserWarning, match="suggests num_beams=4"):
        pn.from_pretrained(altered(gpt2, "generation_config.json", num_beams=4))
    folder = altered(gpt2, "generation_config.json", repetition_penalty=1.2)
    with pytest.raises(ValueError, match=r"repetition_penalty=1\.2.*plain_decoding=True"):
        pn.from_pretrained(folder)
    assert pn.from_pretrained(folder, plain_decoding=True)[0].context == 48
