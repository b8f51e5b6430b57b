"""The models for tables, the options that each takes, and their defaults."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from pyneuro import limits, models
from pyneuro.autograd.dtypes import float64
from pyneuro.data.tables import Hints
from pyneuro.nn import Module
from pyneuro.training.recipe import Recipe
from pyneuro.training.settings import Settings, check_counts, check_model, flag

_FILE = ("model", "target", "sheet", "ignore", "missing", "decimal", "date_format")
_COLUMNS = (*_FILE, "categorical", "numeric", "seed")
_NETWORK = (*_COLUMNS, "layers", "width", "dropout", *(each.name for each in fields(Recipe)))

OPTIONS = {
    "linear": _COLUMNS,
    "ridge": (*_COLUMNS, "alpha"),
    "lasso": (*_COLUMNS, "alpha"),
    "logistic": (*_COLUMNS, "alpha"),
    "mlp": _NETWORK,
    "autoencoder": (*_NETWORK, "code"),
    "ar": (*_FILE, "time", "lags", "seed"),
}
MODELS = tuple(OPTIONS)
NETWORKS = ("mlp", "autoencoder")


@dataclass(frozen=True)
class Architecture:
    """Which model, and how it reads its table. None is for what the data will decide."""

    model: str = ""
    target: str | None = None
    alpha: float | None = None
    layers: int = 0
    width: int = 0
    dropout: float = 0.0
    code: int = 0
    lags: int | None = None
    time: str | None = None
    sheet: str | None = None
    ignore: Sequence[str] = field(default_factory=list)
    categorical: Sequence[str] = field(default_factory=list)
    numeric: Sequence[str] = field(default_factory=list)
    missing: Sequence[str] = field(default_factory=list)
    decimal: str | None = None
    date_format: str | None = None

    def __post_init__(self) -> None:
        if self.alpha is not None and not 0 <= self.alpha < math.inf:
            raise ValueError(f"alpha is {self.alpha}; give a number of 0 or more")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout is {self.dropout}; give at least 0 and less than 1")
        if self.model:
            check_model(self.model, MODELS)
        check_counts(self, "lags", *(["width"] if self.layers else []))
        limits.LAGS.check(self.lags or 0, "the model", "give fewer --lags")
        self.hints()  # which checks them

    def hints(self) -> Hints:
        """What the user said about the columns."""
        return Hints(**{each.name: getattr(self, each.name) for each in fields(Hints)})

    def build(self, features: int, classes: Sequence[str] | None) -> Module:
        """A new model on the current backend, for any but ``ar``."""
        hidden, alpha = [self.width] * self.layers, self.alpha or 0.0
        if self.model == "mlp":
            outputs = len(classes) if classes else 1
            return models.MLP(features, hidden, outputs, dropout=self.dropout)
        if self.model == "autoencoder":
            return models.Autoencoder(features, hidden, self.code, dropout=self.dropout)
        if classes and len(classes) > 2:
            return models.SoftmaxRegression(features, len(classes), alpha, dtype=float64)
        if self.model == "linear":
            return models.LinearRegression(features, dtype=float64)
        kinds = {
            "ridge": models.Ridge,
            "lasso": models.Lasso,
            "logistic": models.LogisticRegression,
        }
        model: Module = kinds[self.model](features, alpha, dtype=float64)
        return model


def check_options(model: str, options: Mapping[str, Any]) -> None:
    """Refuse an option that the model would ignore."""
    check_model(model, MODELS)
    for name in options:
        if name not in OPTIONS[model]:
            takers = [other for other in MODELS if name in OPTIONS[other]]
            advice = f", or use --model {' or '.join(takers)}" if 0 < len(takers) <= 3 else ""
            raise ValueError(f"{flag(name)} does not apply to {model}; leave it out{advice}")


def shown_settings(settings: Settings[Architecture]) -> dict[str, Any]:
    """The settings that apply and are set, for a report."""
    every = settings.fields()
    names = [name for name in OPTIONS[every["model"]] if every[name] not in (None, [])]
    return {x: ", ".join(every[x]) if isinstance(every[x], list) else every[x] for x in names}


def default_settings(model: str, rows: int = 0, columns: int = 0) -> Settings[Architecture]:
    """A network gets larger batches and more steps for more rows, and less dropout."""
    if model not in NETWORKS:
        alpha = 1.0 if model in ("ridge", "logistic") else None
        return Settings(Architecture(model, alpha=alpha), Recipe())
    batch_size = 64 if rows < 2_000 else 128 if rows < 50_000 else 512
    steps = min(max(60 * rows // batch_size, 1_500), 10_000)
    recipe = Recipe(steps=steps, batch_size=batch_size, lr=3e-3, floor=0.01, weight_decay=0.1)
    if model == "autoencoder":
        code = 1 if columns <= 2 else 2
        return Settings(Architecture(model, layers=2, width=64, code=code), recipe)
    dropout = 0.2 if rows < 10_000 and columns > 3 else 0.0  # on few columns it only blurs
    architecture = Architecture(model, layers=2, width=128, dropout=dropout)
    return Settings(architecture, replace(recipe, lr=5e-3, weight_decay=1.0))
