"""Made-up pairs of music and dance, for the demo and the lesson. Nobody played or danced them."""

from pyneuro.dance.synthetic.moves import perform
from pyneuro.dance.synthetic.pieces import STYLES, Piece, make_pieces
from pyneuro.dance.synthetic.rhythms import RATE, play

__all__ = ["RATE", "STYLES", "Piece", "make_pieces", "perform", "play"]
