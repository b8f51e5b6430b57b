"""Capture: record a step's kernel calls once, and then replay them without running Python.

``tape`` records the calls, ``fusion`` and ``arena`` optimise them, and ``replay`` runs them.
Meanwhile ``tracer`` reports each read of Python state to ``guard_builder``, which adds one of the
``guards`` for it, finds it in the ``allowlist``, or rejects the step. ``captured`` joins them.
"""

from pyneuro.autograd.capture.captured import capture
from pyneuro.autograd.capture.recorder import CaptureError

__all__ = ["CaptureError", "capture"]
