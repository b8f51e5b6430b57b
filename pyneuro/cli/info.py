"""``pyneuro info``."""

import platform
from typing import Any

import numpy as np

from pyneuro import __version__
from pyneuro.backends import BACKEND_NAMES, find_backend, get_backend, why_missing
from pyneuro.cli import options
from pyneuro.cli.printing import print_json


def info(backend: options.Backend = None, as_json: options.Json = False) -> None:
    """Show the versions and the backends, and why any backend is missing."""
    with options.chosen_backend(backend):
        current = get_backend()
    versions = {
        "pyneuro": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
    }
    system = f"{platform.system()} {platform.machine()}"
    backends = {name: _describe(name) for name in BACKEND_NAMES}
    if as_json:
        print_json(
            {"versions": versions, "system": system, "backend": current, "backends": backends}
        )
        return

    print(", ".join(f"{name} {number}" for name, number in versions.items()), "on", system)
    print("Backends:")
    for name, facts in backends.items():
        if facts.pop("available"):
            details = [f"{key.replace('_', ' ')}: {value}" for key, value in facts.items()]
            status = "; ".join(["in use" if name == current else "available", *details])
        else:
            status = f"missing: {facts['reason']}"
        print(f"  {name:<7} {status}")


def _describe(name: str) -> dict[str, Any]:
    if reason := why_missing(name):
        return {"available": False, "reason": reason}
    return {"available": True, **find_backend(name).details()}
