"""The one training loop, the folders that it saves to, and the tasks that it serves."""

from pyneuro.training.language import load_language_model, train_language_model
from pyneuro.training.loop import Outcome, Task, train
from pyneuro.training.parallel import DataParallel
from pyneuro.training.recipe import Recipe
from pyneuro.training.run_folder import RunFolder
from pyneuro.training.tables import load_table_model, train_table
from pyneuro.training.translation import load_translator, train_translator

__all__ = [
    "DataParallel",
    "Outcome",
    "Recipe",
    "RunFolder",
    "Task",
    "load_language_model",
    "load_table_model",
    "load_translator",
    "train",
    "train_language_model",
    "train_table",
    "train_translator",
]
