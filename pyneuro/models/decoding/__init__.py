"""Writing with a sequence model: predict a token, append it, and predict again.

``single.py`` is that loop, ``choice.py`` picks its tokens, and ``beam.py`` follows several texts
at once. ``reader.py`` says what they ask of a model.
"""

from pyneuro.models.decoding.beam import Candidate
from pyneuro.models.decoding.generation import Generated, generate, generate_stream
from pyneuro.models.decoding.reader import Predictor
from pyneuro.models.decoding.text import continue_text, search_text

__all__ = [
    "Candidate",
    "Generated",
    "Predictor",
    "continue_text",
    "generate",
    "generate_stream",
    "search_text",
]
