"""``diagnose``: why a network is not learning.

``watching.py`` measures, ``report.py`` holds the numbers, and ``findings.py`` advises.
"""

from pyneuro.teach.diagnosis.report import Diagnosis
from pyneuro.teach.diagnosis.units import Units
from pyneuro.teach.diagnosis.watching import diagnose

__all__ = ["Diagnosis", "Units", "diagnose"]
