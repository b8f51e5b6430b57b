"""The sizes of the models, and the presets."""

from dataclasses import dataclass, fields

from pyneuro import limits
from pyneuro.dance.gpt import check_mask
from pyneuro.nn.checks import check_heads
from pyneuro.training.recipe import Recipe
from pyneuro.training.settings import Settings, check_counts

CODEBOOK_BATCH = 32


@dataclass(frozen=True)
class Architecture:
    """``model`` names the preset. The ``codebook_`` fields are the VQ-VAEs', the rest the GPT's."""

    model: str = "laptop"
    codes: int = 256
    codebook_width: int = 64
    codebook_depth: int = 1
    codebook_frames: int = 64
    codebook_steps: int = 2000
    codebook_lr: float = 2e-3
    context: int = 29
    layers: int = 4
    heads: int = 4
    width: int = 128
    dropout: float = 0.1
    mask: str = "ordered"

    def __post_init__(self) -> None:
        counts = [each.name for each in fields(self) if each.type is int]
        check_counts(self, *counts)
        limits.CODEBOOK_DEPTH.check(self.codebook_depth, "a VQ-VAE", "give fewer")
        if self.codes < 8:
            raise ValueError(f"codes is {self.codes}; a dance needs at least 8 to move among")
        check_mask(self.mask)
        check_heads("the dance GPT", self.width, self.heads)

    def codebook_recipe(self, seed: int) -> Recipe:
        """How the VQ-VAEs are trained. The run's own recipe is the GPT's."""
        steps, lr = self.codebook_steps, self.codebook_lr
        return Recipe(steps, None, CODEBOOK_BATCH, lr, floor=0.02, seed=seed)


PRESETS = {
    "laptop": Settings(Architecture(), Recipe(2000, batch_size=16, lr=1e-3)),
    "small": Settings(
        Architecture("small", 128, 48, codebook_steps=1500, context=12, layers=3, width=96),
        Recipe(2000, batch_size=24, lr=3e-3),
    ),
    "paper": Settings(
        Architecture("paper", 512, 512, 3, 240, 50_000, 1e-4, layers=12, heads=12, width=768),
        Recipe(50_000, batch_size=32, lr=3e-4),
    ),
}


def default_settings(preset: str, length: int) -> Settings[Architecture]:
    """A preset's settings for ``length`` codes of dance. The GPT soon knows a little by heart."""
    if preset not in PRESETS:
        raise ValueError(f"unknown preset {preset!r}; the presets are {', '.join(PRESETS)}")
    settings = PRESETS[preset]
    return settings.changed({"steps": min(settings.fields()["steps"], max(200, length // 2))})
