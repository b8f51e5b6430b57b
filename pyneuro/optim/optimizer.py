"""The base class of optimisers: groups of parameters, their settings, and their saved state."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from pyneuro.autograd import Tensor
from pyneuro.autograd.factories import tensor
from pyneuro.autograd.interop import get_type_name, is_torch_tensor, torch_to_numpy
from pyneuro.backends.observer import current_observer, prevent_replay

type Group = dict[str, Any]
type Params = Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[Group]


class RateCheckpoint(NamedTuple):
    """The rates to resume a run with, valid while the groups still have ``current_rates``."""

    resume_rates: list[float] | None
    current_rates: list[float]


class Optimizer:
    """Subclass it and write ``step`` to make an optimiser of your own.

    Each of ``param_groups`` is a dictionary of ``"params"`` and their settings, such as ``"lr"``,
    which may be changed between steps. ``state[p]`` is what is remembered about parameter p.
    """

    _rate_checkpoint: RateCheckpoint | None = None  # read by LRScheduler.load_state_dict

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        prevent_replay("the step creates an optimiser; create it once, before the first call")
        self.defaults = defaults
        self.param_groups: list[Group] = []
        self.state: defaultdict[Tensor, dict[str, Any]] = defaultdict(dict)
        if isinstance(params, Tensor) or not isinstance(params, Iterable):
            raise TypeError(
                f"{type(self).__name__}: expected model.parameters() or a list of tensors, "
                f"but got a {type(params).__name__}"
            )
        entries: list[Any] = self._in_order(params)
        if not entries:
            raise ValueError(f"{type(self).__name__}: got an empty list of parameters")
        for group in entries if isinstance(entries[0], dict) else [{"params": entries}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Group) -> None:
        """Take on more parameters. Settings that the group leaves out are the optimiser's own."""
        name = type(self).__name__
        if not isinstance(param_group, dict) or "params" not in param_group:
            raise TypeError(f'{name}: a parameter group is a dictionary with the key "params"')
        given = param_group["params"]
        # A dictionary, so that a parameter listed twice is kept, and stepped, once.
        labels: dict[Tensor, str | None] = {}
        for entry in [given] if isinstance(given, Tensor) else self._in_order(given):
            label, param = entry if isinstance(entry, tuple) else (None, entry)
            if not isinstance(param, Tensor):
                raise TypeError(f"{name}: can only optimise tensors, not a {get_type_name(param)}")
            if not param.is_leaf:
                raise ValueError(
                    f"{name}: a tensor of shape {param.shape} was computed from others, so "
                    "it is not a leaf and gets no gradient; use .detach().requires_grad_()"
                )
            labels.setdefault(param, label)
        if any(param in labels for param in self._parameters()):
            raise ValueError(f"{name}: a parameter appears in more than one parameter group")

        group = {**self.defaults, **param_group, "params": list(labels)}
        if any(labels.values()):
            group["param_names"] = list(labels.values())
        self._check_group(group)
        param_group.update(group)  # the caller's own dictionary stays the one that is read
        self.param_groups.append(param_group)

    def _in_order(self, entries: Iterable[Any]) -> list[Any]:
        if isinstance(entries, set | frozenset):
            raise TypeError(
                f"{type(self).__name__}: a set's order changes between runs, which would scramble "
                "saved state; pass a list"
            )
        return list(entries)

    def _parameters(self) -> list[Tensor]:
        return [param for group in self.param_groups for param in group["params"]]

    def _declare_parameters(self) -> None:
        """Make a step that is being recorded depend on which parameters the groups hold."""
        if observer := current_observer.get():
            groups = self.param_groups
            observer.on_reliance(
                [vars(self), groups, *groups, *(g["params"] for g in groups)], None
            )

    def _check_group(self, group: Group) -> None:
        """Raise if the group's settings make no sense."""

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the gradients, to which the next ``backward`` would otherwise add."""
        self._declare_parameters()
        for group in self.param_groups:
            for param in group["params"]:
                if set_to_none:
                    param.grad = None
                elif param.grad is not None:
                    param.grad.zero_()

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Move each parameter that has a gradient. ``closure`` recomputes and returns the loss."""
        raise NotImplementedError(f"{type(self).__name__} has no step method")

    def state_dict(self) -> dict[str, Any]:
        """The state and the settings, with each parameter replaced by its number."""
        numbers = {param: number for number, param in enumerate(self._parameters())}
        return {
            "state": {n: dict(self.state[p]) for p, n in numbers.items() if self.state.get(p)},
            "param_groups": [
                {**group, "params": [numbers[param] for param in group["params"]]}
                for group in self.param_groups
            ],
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take a copy of a saved state, ours or PyTorch's. If it fails, nothing has changed."""
        caller = f"{type(self).__name__}.load_state_dict"
        if not (isinstance(state_dict, Mapping) and {"state", "param_groups"} <= state_dict.keys()):
            raise ValueError(f'{caller}: expected a dictionary of "state" and "param_groups"')
        numbers = [list(dict.fromkeys(saved["params"])) for saved in state_dict["param_groups"]]
        saved_sizes = [len(group) for group in numbers]
        sizes = [len(group["params"]) for group in self.param_groups]
        if saved_sizes != sizes:
            raise ValueError(
                f"{caller}: the saved groups hold {saved_sizes} parameters, and these hold {sizes}"
            )

        groups = [
            {**deepcopy(saved), "params": group["params"]}
            for group, saved in zip(self.param_groups, state_dict["param_groups"], strict=True)
        ]
        # An override of __setstate__ may supply the settings that an older state lacks.
        has_migration = type(self).__setstate__ is not Optimizer.__setstate__
        for group in () if has_migration else groups:
            if missing := sorted(self.defaults.keys() - group.keys()):
                raise ValueError(f"{caller}: the state lacks {missing}; is it another optimiser's?")
            self._check_group(group)
        in_order = [number for group in numbers for number in group]
        states = {
            param: self._loaded_state(param, state_dict["state"][number])
            for number, param in zip(in_order, self._parameters(), strict=True)
            if number in state_dict["state"]
        }

        for group, loaded in zip(self.param_groups, groups, strict=True):
            if has_migration:
                group.clear()
            group.update(loaded)
        self.state.clear()
        self.state.update(states)
        self.__setstate__({"state": self.state, "param_groups": self.param_groups})
        rates = [group["lr"] for group in self.param_groups if "lr" in group]
        self._rate_checkpoint = RateCheckpoint(rates, rates)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Called by ``load_state_dict`` too, so that a subclass can upgrade an older state."""
        vars(self).update(state)

    def _loaded_state(self, param: Tensor, saved: Mapping[str, Any]) -> dict[str, Any]:
        """A copy of one parameter's saved state, with its arrays on that parameter's backend."""
        state = {}
        for key, value in saved.items():
            if isinstance(value, Tensor):
                value = value.detach().cpu().numpy()
            elif is_torch_tensor(value):
                value = torch_to_numpy(value)
            if hasattr(value, "__array__"):
                values = np.asarray(value)
                dtype = param.dtype if values.dtype.kind == "f" else None
                state[key] = tensor(values, dtype=dtype, device=param.device)
            else:
                state[key] = deepcopy(value)
        return state

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {number}")
            lines += [f"    {key}: {group[key]}" for key in sorted(group) if key != "params"]
        return "\n".join([*lines, ")"])
