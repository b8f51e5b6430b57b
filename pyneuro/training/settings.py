"""All that decides a run apart from its data, and how the user's options change it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

from pyneuro.training.recipe import Recipe


def flag(name: str) -> str:
    """An option's name as the user types it."""
    return "--from" if name == "pretrained" else "--" + name.replace("_", "-")


def check_model(model: str, models: Sequence[str]) -> None:
    """Refuse a model that is not among a task's."""
    if model not in models:
        raise ValueError(f"unknown model {model!r}; the models are {', '.join(models)}")


def check_counts(settings: object, *names: str) -> None:
    """Refuse any of these fields that is set, but to less than 1."""
    for name in names:
        if (count := getattr(settings, name)) is not None and count < 1:
            raise ValueError(f"{name} is {count}; give 1 or more")


@dataclass(frozen=True)
class Settings[A: DataclassInstance]:
    """``architecture`` is the task's own frozen dataclass of plain values, ``model`` among them."""

    architecture: A
    recipe: Recipe

    def fields(self) -> dict[str, Any]:
        """Every setting, by the name of its option."""
        return asdict(self.architecture) | asdict(self.recipe)

    def changed(self, options: Mapping[str, Any]) -> Settings[A]:
        """These settings, with some fields of either part replaced."""
        self._check_names(options)
        sizes = {name: options[name] for name in options if name in asdict(self.architecture)}
        rest = {name: options[name] for name in options if name not in sizes}
        if "steps" in rest or "minutes" in rest:  # a new length replaces the old, of either kind
            rest = {"steps": None, "minutes": None, **rest}
        return Settings(replace(self.architecture, **sizes), replace(self.recipe, **rest))

    def resumed(self, options: Mapping[str, Any]) -> Settings[A]:
        """The settings for going on with a run, of which only the length may change."""
        self._check_names(options)
        saved = self.fields()
        for name, value in options.items():
            if name not in ("steps", "minutes") and value != saved[name]:
                raise ValueError(
                    f"the run was started with {name} {saved[name]}, not {value}; "
                    f"leave {flag(name)} out, or start again with --overwrite"
                )
        return self.changed(options)

    def _check_names(self, options: Mapping[str, Any]) -> None:
        fields = self.fields()
        for name in options:
            if name not in fields:
                raise ValueError(f"{flag(name)} does not apply to {fields['model']}; leave it out")
