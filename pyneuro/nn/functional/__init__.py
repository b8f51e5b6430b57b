"""Layers and losses as plain functions, which take their weights as arguments."""

from typing import TYPE_CHECKING

from pyneuro.autograd.ops import (
    batch_norm,
    conv1d,
    conv_transpose1d,
    embedding,
    gelu,
    layer_norm,
    linear,
    rms_norm,
    scaled_dot_product_attention,
    sigmoid,
    tanh,
)
from pyneuro.missing import explain_missing
from pyneuro.nn.functional.activations import (
    elu,
    glu,
    leaky_relu,
    log_softmax,
    logsigmoid,
    relu,
    silu,
    softmax,
    softplus,
    softshrink,
)
from pyneuro.nn.functional.binary import binary_cross_entropy, binary_cross_entropy_with_logits
from pyneuro.nn.functional.classification import cross_entropy, nll_loss
from pyneuro.nn.functional.information import entropy, kl_div
from pyneuro.nn.functional.noise import dropout
from pyneuro.nn.functional.padding import pad
from pyneuro.nn.functional.pooling import (
    adaptive_avg_pool1d,
    adaptive_max_pool1d,
    avg_pool1d,
    max_pool1d,
)
from pyneuro.nn.functional.regression import (
    gaussian_nll_loss,
    huber_loss,
    l1_loss,
    mse_loss,
    smooth_l1_loss,
)
from pyneuro.nn.functional.vectors import cosine_similarity, normalize, one_hot

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_max_pool1d",
    "avg_pool1d",
    "batch_norm",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "conv1d",
    "conv_transpose1d",
    "cosine_similarity",
    "cross_entropy",
    "dropout",
    "elu",
    "embedding",
    "entropy",
    "gaussian_nll_loss",
    "gelu",
    "glu",
    "huber_loss",
    "kl_div",
    "l1_loss",
    "layer_norm",
    "leaky_relu",
    "linear",
    "log_softmax",
    "logsigmoid",
    "max_pool1d",
    "mse_loss",
    "nll_loss",
    "normalize",
    "one_hot",
    "pad",
    "relu",
    "rms_norm",
    "scaled_dot_product_attention",
    "sigmoid",
    "silu",
    "smooth_l1_loss",
    "softmax",
    "softplus",
    "softshrink",
    "tanh",
]

if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists
    __getattr__ = explain_missing(__name__)
