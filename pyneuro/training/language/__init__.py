"""Training a language model on a text, and opening it again."""

from pyneuro.training.language.loading import load_language_model, open_language_model
from pyneuro.training.language.training import train_language_model

__all__ = ["load_language_model", "open_language_model", "train_language_model"]
