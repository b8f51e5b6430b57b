"""The GPT-2 family is our ``GPT``, with biases, the tanh form of GELU, and other names."""

from pyneuro import limits
from pyneuro.models.gpt import GPT, Block
from pyneuro.nn import LayerNorm
from pyneuro.nn.outline import in_outline
from pyneuro.pretrained.config import Config
from pyneuro.pretrained.weights import Source, Weights

ARCHITECTURES = ("GPT2LMHeadModel", "GPT2Model")
TOKEN_IDS = {"bos_token_id": 50256, "eos_token_id": 50256}  # where a config names none
PREFIX = "transformer."  # of every name but the head's; the oldest checkpoints leave it out

_GELUS = {"gelu_new": "tanh", "gelu_pytorch_tanh": "tanh", "gelu_fast": "tanh", "gelu": "none"}
_ALIASES = {
    "hidden_size": "n_embd",
    "max_position_embeddings": "n_positions",
    "num_attention_heads": "n_head",
    "num_hidden_layers": "n_layer",
}
_NORMS = {"attention_norm": "ln_1", "mlp_norm": "ln_2"}
_LINEARS = {
    "attention.qkv": "attn.c_attn",
    "attention.project": "attn.c_proj",
    "expand": "mlp.c_fc",
    "project": "mlp.c_proj",
}


def sources(layers: int) -> dict[str, Source]:
    """Where a checkpoint keeps each of a GPT's parameters."""
    found = {
        "token_embedding.weight": Source("wte.weight"),
        "position_embedding.weight": Source("wpe.weight"),
        "final_norm.weight": Source("ln_f.weight"),
        "final_norm.bias": Source("ln_f.bias"),
        "head.weight": Source("lm_head.weight"),
    }
    for n in range(layers):
        for ours, theirs in (_NORMS | _LINEARS).items():
            found[f"blocks.{n}.{ours}.weight"] = Source(f"h.{n}.{theirs}.weight", ours in _LINEARS)
            found[f"blocks.{n}.{ours}.bias"] = Source(f"h.{n}.{theirs}.bias")
    return found


def outline(config: Config) -> GPT:
    """The model that a config describes, without values."""
    config = config.renamed(_ALIASES)
    width = config.size("n_embd", 768)
    config.choice("n_inner", None, [None, 4 * width])
    config.insist(
        scale_attn_weights=True, scale_attn_by_inverse_layer_idx=False, add_cross_attention=False
    )
    with in_outline():
        model = GPT(
            config.size("vocab_size", 50257, limits.VOCABULARY.most),
            config.size("n_positions", 1024, limits.CONTEXT.most),
            config.size("n_layer", 12, limits.LAYERS.most),
            config.size("n_head", 12),
            width,
            bias=True,
            tie_embeddings=config.get("tie_word_embeddings", bool, True),
            gelu=_GELUS[config.choice("activation_function", "gelu_new", _GELUS)],
        )
    set_dropout(model, *(config.fraction(f"{at}_pdrop", 0.1) for at in ("embd", "attn", "resid")))
    for part in model.modules():
        if isinstance(part, LayerNorm):
            part.eps = config.fraction("layer_norm_epsilon", 1e-5)
    return model


def set_dropout(model: GPT, embeddings: float, attention: float, residuals: float) -> None:
    """GPT-2 has a rate for each place."""
    model.dropout.p = embeddings
    for part in model.modules():
        if isinstance(part, Block):
            part.attention.dropout_p, part.dropout.p = attention, residuals


def load(config: Config, weights: Weights, backend: str) -> GPT:
    """The model with the checkpoint's values."""
    weights.remove_prefix(PREFIX)
    if config.get("tie_word_embeddings", bool, True):
        weights.merge("wte.weight", "lm_head.weight")
    if "lm_head.weight" in weights:  # as in transformers, a head with values of its own is untied
        config = Config(config.fields | {"tie_word_embeddings": False}, config.title)
    model = outline(config)
    for n in range(len(model.blocks)):  # the causal mask, which old checkpoints store
        weights.discard(f"h.{n}.attn.bias")
        weights.discard(f"h.{n}.attn.masked_bias")
    weights.fill(model, sources(len(model.blocks)), backend)
    return model


def describe(model: GPT) -> Config:
    """The reverse of ``outline``."""
    block = next((part for part in model.modules() if isinstance(part, Block)), None)
    if block is None:
        raise ValueError("a GPT-2 has at least one block, and this model has none")
    fields = {
        "model_type": "gpt2",
        "architectures": [ARCHITECTURES[0]],
        "vocab_size": model.token_embedding.num_embeddings,
        "n_positions": model.context,
        "n_layer": len(model.blocks),
        "n_head": block.attention.heads,
        "n_embd": model.token_embedding.embedding_dim,
        "tie_word_embeddings": model.head.weight is model.token_embedding.weight,
        "activation_function": "gelu_new" if block.gelu.approximate == "tanh" else "gelu",
        "layer_norm_epsilon": model.final_norm.eps,
        "embd_pdrop": model.dropout.p,
        "attn_pdrop": block.attention.dropout_p,
        "resid_pdrop": block.dropout.p,
    }
    ids = {name: getattr(model, name, None) for name in (*TOKEN_IDS, "pad_token_id")}
    return Config(fields | ids, "the model's config")
