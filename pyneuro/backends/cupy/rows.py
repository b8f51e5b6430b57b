"""Chooses the teams of rows.cuh."""

from typing import Any

from pyneuro.backends.cupy.plan import Plan
from pyneuro.backends.cupy.sources import THREADS, WARP, Variant, pieces

LARGEST_TEAM = 1024
TEAM_MEMORY = 8 * LARGEST_TEAM // WARP
"""The shared memory in which a team's warps meet."""


def launch_teams(plan: Plan, variant: Variant, name: str, teams: int, n: int, *args: Any) -> None:
    """Launch teams of a size that suits rows of n. The kernel's first parameter is the team."""
    if n <= 1024:
        plan.launch(variant, name, pieces(teams, 4), WARP, *args, threads=4 * WARP)
    else:
        size = THREADS if n <= 16_384 else LARGEST_TEAM
        plan.launch(variant, name, teams, size, *args, threads=size, shared=TEAM_MEMORY)
