"""Training on a table, and predicting with what was trained."""

from pyneuro.training.tables.loading import load_table_model
from pyneuro.training.tables.training import train_table

__all__ = ["load_table_model", "train_table"]
