"""Dance from music, after Bailando (Siyao et al., 2022).

Two VQ-VAEs turn the upper and the lower body's motion into codes, and a GPT learns which codes
go with which music. To follow the data, read ``music``, ``motion``, ``halves``, ``vqvae``, ``gpt``
and ``dancer``, in that order.
"""

# ruff: noqa: E402
from importlib.util import find_spec

_EXTRA = ("imageio_ffmpeg", "librosa", "PIL", "scipy", "soundfile")
if _missing := [name for name in _EXTRA if find_spec(name) is None]:
    raise ModuleNotFoundError(
        f"dance needs {', '.join(_missing)}, from pyneuro's `dance` extra; "
        'run: python -m pip install "pyneuro[dance]"',
        name=_missing[0],
    )

from pyneuro.dance.codebooks import Codebooks
from pyneuro.dance.dancer import Dancer, load_dancer
from pyneuro.dance.export import write_joints, write_video
from pyneuro.dance.gpt import DanceGPT, block_mask
from pyneuro.dance.motion import Motion, read_motion
from pyneuro.dance.music import Music, analyze, read_music
from pyneuro.dance.scores import beat_align
from pyneuro.dance.skeleton import Skeleton
from pyneuro.dance.takes import Take, make_take, read_takes
from pyneuro.dance.training import train_dancer
from pyneuro.dance.vqvae import MotionVQVAE

__all__ = [
    "Codebooks",
    "DanceGPT",
    "Dancer",
    "Motion",
    "MotionVQVAE",
    "Music",
    "Skeleton",
    "Take",
    "analyze",
    "beat_align",
    "block_mask",
    "load_dancer",
    "make_take",
    "read_motion",
    "read_music",
    "read_takes",
    "train_dancer",
    "write_joints",
    "write_video",
]
