"""Whole models, one short file each."""

from pyneuro.models.autoencoder import Autoencoder
from pyneuro.models.autoregressive import Autoregressive
from pyneuro.models.fitting import ConvergenceWarning
from pyneuro.models.gpt import GPT
from pyneuro.models.lasso import Lasso, soft_threshold
from pyneuro.models.linear import LinearRegression
from pyneuro.models.logistic import LogisticRegression
from pyneuro.models.mlp import MLP
from pyneuro.models.recurrent import RecurrentLM
from pyneuro.models.ridge import Ridge
from pyneuro.models.seq2seq import Seq2Seq
from pyneuro.models.softmax import SoftmaxRegression
from pyneuro.models.t5 import T5
from pyneuro.models.transformer import TransformerTranslator

__all__ = [
    "GPT",
    "MLP",
    "T5",
    "Autoencoder",
    "Autoregressive",
    "ConvergenceWarning",
    "Lasso",
    "LinearRegression",
    "LogisticRegression",
    "RecurrentLM",
    "Ridge",
    "Seq2Seq",
    "SoftmaxRegression",
    "TransformerTranslator",
    "soft_threshold",
]
