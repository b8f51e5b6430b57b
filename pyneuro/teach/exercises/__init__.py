"""Exercises: grade a function that a student wrote, and then train a real model with it.

``catalogue.py`` lists what can be set, ``grading.py`` marks it, and ``substitution.py`` puts it
to work.
"""

from pyneuro.teach.exercises.grading import check_function, check_kernel
from pyneuro.teach.exercises.substitution import use_kernel
from pyneuro.teach.exercises.verdict import Verdict

__all__ = ["Verdict", "check_function", "check_kernel", "use_kernel"]
