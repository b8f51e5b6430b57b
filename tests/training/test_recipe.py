"""The schedule, the optimiser and the default settings."""

import math

import pytest

from pyneuro.models import GPT
from pyneuro.training import Recipe
from pyneuro.training.language.settings import Architecture, default_settings


def test_the_default_gpt_follows_nanogpts_recipe_for_a_cpu():
    settings = default_settings("gpt")
    assert settings.architecture == Architecture("gpt", 64, 4, 128, heads=4, tie_embeddings=True)
    recipe = settings.recipe
    assert (recipe.steps, recipe.batch_size, recipe.clip) == (2000, 12, 1.0)
    rates = [recipe.rate(step, 2000) for step in (0, 99, 100, 1050, 2000)]
    assert rates == pytest.approx([1e-3 / 101, 1e-3 * 100 / 101, 1e-3, 5.5e-4, 1e-4])

    matrices, vectors = recipe.make_optimizer(GPT(5, 4, 1, 1, 4)).param_groups
    assert (matrices["weight_decay"], vectors["weight_decay"]) == (0.1, 0.0)
    assert {p.ndim for p in matrices["params"]} == {2}
    assert {p.ndim for p in vectors["params"]} == {1}
    assert tuple(matrices["betas"]) == (0.9, 0.99)


def test_a_short_run_still_reaches_the_full_rate():
    assert Recipe(steps=50).rate(5, 50) == pytest.approx(1e-3)


def test_the_clock_sets_the_total():
    timed = Recipe(steps=None, minutes=1)
    assert timed.total_steps(0, 0.0) == math.inf
    assert 0 < timed.rate(0, math.inf) < 1e-4
    assert timed.total_steps(500, 15.0) == 2000
    assert Recipe(steps=700, minutes=1).total_steps(500, 15.0) == 700


@pytest.mark.parametrize(
    "fields",
    [{"steps": 0}, {"minutes": math.inf}, {"lr": math.nan}, {"lr": -1}, {"weight_decay": -1}],
)
def test_impossible_settings_are_refused(fields):
    with pytest.raises(ValueError, match=f"{next(iter(fields))} is .*; give"):
        Recipe(**fields)
