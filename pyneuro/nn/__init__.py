"""Layers, losses and initialisers, under PyTorch's names."""

from typing import TYPE_CHECKING

from pyneuro.missing import explain_missing
from pyneuro.nn import functional, init, utils
from pyneuro.nn.activations import (
    ELU,
    GELU,
    LeakyReLU,
    LogSigmoid,
    LogSoftmax,
    ReLU,
    Sigmoid,
    SiLU,
    Softmax,
    Softplus,
    Softshrink,
    Tanh,
)
from pyneuro.nn.attention import MultiheadAttention
from pyneuro.nn.batch_norm import BatchNorm1d
from pyneuro.nn.cache import KeyValueCache
from pyneuro.nn.cells import GRUCell, LSTMCell, RNNCell
from pyneuro.nn.containers import ModuleDict, ModuleList, ParameterList, Sequential
from pyneuro.nn.convolution import Conv1d, ConvTranspose1d
from pyneuro.nn.dropout import Dropout
from pyneuro.nn.embedding import Embedding
from pyneuro.nn.linear import Linear
from pyneuro.nn.losses import (
    BCELoss,
    BCEWithLogitsLoss,
    CrossEntropyLoss,
    GaussianNLLLoss,
    HuberLoss,
    KLDivLoss,
    L1Loss,
    MSELoss,
    NLLLoss,
    SmoothL1Loss,
)
from pyneuro.nn.module import Module
from pyneuro.nn.normalization import LayerNorm, RMSNorm
from pyneuro.nn.parameter import Parameter
from pyneuro.nn.pooling import AdaptiveAvgPool1d, AdaptiveMaxPool1d, AvgPool1d, MaxPool1d
from pyneuro.nn.positions import LearnedPositions, RelativePositionBias, SinusoidalPositions
from pyneuro.nn.quantization import VectorQuantizer
from pyneuro.nn.recurrent import GRU, LSTM, RNN
from pyneuro.nn.recurrent_base import RNNBase
from pyneuro.nn.shapes import Flatten, Identity, Unflatten
from pyneuro.nn.transformer import Transformer, TransformerDecoder, TransformerEncoder
from pyneuro.nn.transformer_layers import TransformerDecoderLayer, TransformerEncoderLayer

__all__ = [
    "ELU",
    "GELU",
    "GRU",
    "LSTM",
    "RNN",
    "AdaptiveAvgPool1d",
    "AdaptiveMaxPool1d",
    "AvgPool1d",
    "BCELoss",
    "BCEWithLogitsLoss",
    "BatchNorm1d",
    "Conv1d",
    "ConvTranspose1d",
    "CrossEntropyLoss",
    "Dropout",
    "Embedding",
    "Flatten",
    "GRUCell",
    "GaussianNLLLoss",
    "HuberLoss",
    "Identity",
    "KLDivLoss",
    "KeyValueCache",
    "L1Loss",
    "LSTMCell",
    "LayerNorm",
    "LeakyReLU",
    "LearnedPositions",
    "Linear",
    "LogSigmoid",
    "LogSoftmax",
    "MSELoss",
    "MaxPool1d",
    "Module",
    "ModuleDict",
    "ModuleList",
    "MultiheadAttention",
    "NLLLoss",
    "Parameter",
    "ParameterList",
    "RMSNorm",
    "RNNBase",
    "RNNCell",
    "ReLU",
    "RelativePositionBias",
    "Sequential",
    "SiLU",
    "Sigmoid",
    "SinusoidalPositions",
    "SmoothL1Loss",
    "Softmax",
    "Softplus",
    "Softshrink",
    "Tanh",
    "Transformer",
    "TransformerDecoder",
    "TransformerDecoderLayer",
    "TransformerEncoder",
    "TransformerEncoderLayer",
    "Unflatten",
    "VectorQuantizer",
    "functional",
    "init",
    "utils",
]

if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists
    __getattr__ = explain_missing(__name__)
