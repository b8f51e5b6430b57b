"""Training an encoder-decoder on sentence pairs, and translating with it."""

from pyneuro.training.translation.training import train_translator
from pyneuro.training.translation.translator import Translator, load_translator

__all__ = ["Translator", "load_translator", "train_translator"]
