"""Models in Hugging Face's format, read into our own classes and written from them.

``files.py`` finds a checkpoint, ``config.py`` and ``weights.py`` read it, and ``gpt2.py`` and
``t5.py`` say how each family's settings and tensors map onto ours.
"""

from pyneuro.pretrained.exporting import export
from pyneuro.pretrained.loading import from_pretrained

__all__ = ["export", "from_pretrained"]
