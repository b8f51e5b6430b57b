"""The course: finding the scripts in ``lessons/``, running them, and copying them out.

A lesson itself uses only the two functions here.
"""

from pyneuro.teach.course.requirements import require_compiled_backend
from pyneuro.teach.course.showing import show

__all__ = ["require_compiled_backend", "show"]
