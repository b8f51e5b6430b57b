"""The stepper: a trace as one HTML file, to step through in a browser.

Python works out everything that the page shows. The files in ``web/`` only draw it.
"""

from pyneuro.teach.stepper.bars import Ranking
from pyneuro.teach.stepper.page import is_page, save_page

__all__ = ["Ranking", "is_page", "save_page"]
