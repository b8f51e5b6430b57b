"""``pn.explain()``: any number explains itself.

While the block runs, ``recorder.py`` and ``journal.py`` only copy what each kernel reads and
writes. The arithmetic comes later, for one number at a time. ``slices.py`` cuts the kernel call
down to what that number depends on, and ``working.py`` runs the Python definition on the cut with
the recording numbers of ``numbers.py``. No formula is written a second time here.
"""

from pyneuro.teach.explanation.definitions import Definition
from pyneuro.teach.explanation.labels import Buffer
from pyneuro.teach.explanation.layout import Layout
from pyneuro.teach.explanation.steps import Step
from pyneuro.teach.explanation.trace import Trace, explain
from pyneuro.teach.explanation.values import Value
from pyneuro.teach.explanation.walk import Frame, Moment
from pyneuro.teach.explanation.why import Why

__all__ = [
    "Buffer",
    "Definition",
    "Frame",
    "Layout",
    "Moment",
    "Step",
    "Trace",
    "Value",
    "Why",
    "explain",
]
