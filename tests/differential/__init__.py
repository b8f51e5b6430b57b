"""Random programs, run on every engine and compared after each statement.

    python -m tests.differential --programs 1000 --seed 0

A program is written from ``forms.py``. The fastest backend runs it first, and leads. Each other
engine follows, and after every statement takes over the leader's bits, so that all of them work
each operation out from the same inputs. A difference is a fault unless ``conditioning.py`` shows
that rounding explains it, or ``known_differences.py`` lists it.
Capture gets no allowance at all.
"""
