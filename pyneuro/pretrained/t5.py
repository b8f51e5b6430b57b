"""T5, its version 1.1, and Flan-T5."""

from pyneuro import limits
from pyneuro.models.t5 import T5
from pyneuro.nn.outline import in_outline
from pyneuro.nn.positions import RelativePositionBias
from pyneuro.pretrained.config import Config
from pyneuro.pretrained.weights import Source, Weights

ARCHITECTURES = ("T5ForConditionalGeneration", "T5WithLMHeadModel", "T5Model")
TOKEN_IDS = {"pad_token_id": 0, "eos_token_id": 1, "decoder_start_token_id": 0}

_ALIASES = {
    "hidden_size": "d_model",
    "num_attention_heads": "num_heads",
    "num_hidden_layers": "num_layers",
    "head_dim": "d_kv",
}
_MOST_DISTANCE = 100_000  # the model tabulates every distance up to its own limit
_POSITIONS = "block.0.layer.0.SelfAttention.relative_attention_bias"
# The first checkpoints hold a table for cross-attention too, which the model never used.
_UNUSED = "decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"
_ATTENTION = {"query": "q", "key": "k", "value": "v", "project": "o"}


def sources(model: T5, gated: bool) -> dict[str, Source]:
    """Where a checkpoint keeps each of the model's parameters."""
    found = {
        "source_embedding": "shared",
        "head": "lm_head",
        "encoder_norm.0": "encoder.final_layer_norm",
        "decoder_norm.0": "decoder.final_layer_norm",
        "source_positions": f"encoder.{_POSITIONS}",
        "target_positions": f"decoder.{_POSITIONS}",
    }
    expand = {"expand": "wi_0", "value": "wi_1"} if gated else {"expand": "wi"}
    attention = "attention", "SelfAttention", _ATTENTION
    cross_attention = "cross_attention", "EncDecAttention", _ATTENTION
    feed_forward = "feed_forward", "DenseReluDense", expand | {"project": "wo"}
    for stack, blocks, sublayers in (
        ("encoder", model.encoder, [attention, feed_forward]),
        ("decoder", model.decoder, [attention, cross_attention, feed_forward]),
    ):
        for n in range(len(blocks)):
            for place, (ours, theirs, linears) in enumerate(sublayers):
                layer = f"{stack}.block.{n}.layer.{place}"
                found[f"{stack}.{n}.around_{ours}.norm"] = f"{layer}.layer_norm"
                for our_linear, their_linear in linears.items():
                    found[f"{stack}.{n}.{ours}.{our_linear}"] = f"{layer}.{theirs}.{their_linear}"
    return {f"{ours}.weight": Source(f"{theirs}.weight") for ours, theirs in found.items()}


def load(config: Config, weights: Weights, backend: str) -> T5:
    """The model with the checkpoint's values."""
    config = config.renamed(_ALIASES)
    gated = config.choice("feed_forward_proj", "relu", ["relu", "gated-gelu"]) != "relu"
    config.insist(is_gated_act=gated, dense_act_fn="gelu_new" if gated else "relu")
    config.insist(is_encoder_decoder=True)
    # Old configs have one field for tying and scaling. Newer ones say that the head is tied
    # whether or not it is, so the tensors decide.
    said_tied = config.get("tie_word_embeddings", bool, True)
    for alias in ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight"):
        weights.merge("shared.weight", alias)
    if said_tied:
        weights.merge("shared.weight", "lm_head.weight")
    weights.discard(_UNUSED)

    layers = config.size("num_layers", 6, limits.LAYERS.most)
    with in_outline():
        model = T5(
            config.size("vocab_size", 32128, limits.VOCABULARY.most),
            layers,
            config.size("num_heads", 8),
            config.size("d_model", 512),
            decoder_layers=config.size("num_decoder_layers", layers, limits.LAYERS.most),
            head_width=config.size("d_kv", 64),
            hidden=config.size("d_ff", 2048),
            gated=gated,
            tie_embeddings=said_tied and "lm_head.weight" not in weights,
            scale_output=config.get("scale_decoder_outputs", bool, said_tied),
            buckets=config.size("relative_attention_num_buckets", 32),
            max_distance=config.size("relative_attention_max_distance", 128, _MOST_DISTANCE),
            eps=config.fraction("layer_norm_epsilon", 1e-6),
            dropout=config.fraction("dropout_rate", 0.1),
        )
    weights.fill(model, sources(model, gated), backend)
    for part in model.modules():
        if isinstance(part, RelativePositionBias):
            part.reset_buckets()  # an outline's table has no values
    return model
