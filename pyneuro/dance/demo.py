"""The demo: make synthetic pairs, train on them, and dance to music that was never heard."""

import io
from collections.abc import Mapping, Sequence
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from pyneuro import disk
from pyneuro.backends import BackendUnavailableError, get_backend
from pyneuro.dance import synthetic
from pyneuro.dance.bvh import write_bvh
from pyneuro.dance.dancer import Dancer
from pyneuro.dance.export import write_video
from pyneuro.dance.motion import read_motion
from pyneuro.dance.music import analyze, read_music
from pyneuro.dance.scores import beat_align
from pyneuro.dance.takes import Take, make_take
from pyneuro.dance.training import train_dancer
from pyneuro.training import RunFolder
from pyneuro.training.progress import note

REMARK = "The music and the dances that it learnt from are synthetic: a program made both."
TAKES, TESTS, SECONDS = 64, 10, 16.0
VIDEO_SECONDS = 25.0


def run_demo(
    out: str | Path, options: Mapping[str, Any], *, overwrite: bool = False
) -> dict[str, Any]:
    """Write the run, its ``pairs``, ``music.flac`` and ``dance.mp4``, and return the scores."""
    out, seed = Path(out), options.get("seed", 0)
    pairs, sound, video = out / "pairs", out / "music.flac", out / "dance.mp4"
    if get_backend() == "python":
        raise BackendUnavailableError(
            "the dance demo would take days on the python backend; use cython, "
            "which `pyneuro info` tells how to get"
        )
    for path in (out / "run.json", pairs, sound, video):
        if path.exists() and not overwrite:
            raise FileExistsError(f"{path} exists; choose another --out, or add --overwrite")
    pieces = synthetic.make_pieces(TAKES + TESTS, SECONDS, seed)
    folder = RunFolder(out)
    folder.claim(overwrite)
    try:
        disk.require_plain(pairs, folder=True)
        for path in (sound, video, *pairs.glob("take_*")):  # a link would be written through
            disk.require_plain(path)
        note(f"Making {TAKES} synthetic pairs of music and dance in {pairs}")
        pairs.mkdir(exist_ok=True)
        takes = [_record(piece, pairs, number) for number, piece in enumerate(pieces[:TAKES], 1)]
    finally:
        folder.release()
    options = {"model": "small", **options}
    trained = train_dancer(takes, options, out, overwrite=overwrite, remark=REMARK)

    note(f"Dancing to new music, and drawing {video}")
    scores = _score(trained.dancer, pieces[TAKES:], seed)
    styles = tuple(style for style in synthetic.STYLES for _ in range(2))
    medley = synthetic.Piece(styles, tempo=112, seconds=VIDEO_SECONDS, seed=seed)
    _write_flac(sound, medley)
    music = read_music(sound)
    dance = trained.dancer.dance(music, seed=seed)
    caption = "Learnt from synthetic music and dance"
    write_video(video, dance, sound, music.beats, caption, overwrite=overwrite)
    return trained.results | scores | {"synthetic": True, "video": str(video)}


def _record(piece: synthetic.Piece, folder: Path, number: int) -> Take:
    """Save a pair as a user would have it, and read it back as `dance train` would."""
    bvh = folder / f"take_{number:02}.bvh"
    sound = bvh.with_suffix(".flac")
    write_bvh(bvh, synthetic.perform(piece))
    _write_flac(sound, piece)
    return make_take(bvh.stem, read_motion(bvh), read_music(sound))


def _write_flac(path: Path, piece: synthetic.Piece) -> None:
    encoded = io.BytesIO()  # libsndfile would report a full disk as a RuntimeError
    soundfile.write(encoded, synthetic.play(piece), synthetic.RATE, format="FLAC")
    with disk.replace_atomically(path) as temporary:
        temporary.write_bytes(encoded.getbuffer())


def _score(dancer: Dancer, pieces: Sequence[synthetic.Piece], seed: int) -> dict[str, float]:
    """Each dance against its own music and, as a control, against each of the others."""
    tunes = [analyze(synthetic.play(piece), synthetic.RATE) for piece in pieces]
    dances = [dancer.dance(music, seed=seed + number) for number, music in enumerate(tunes)]
    numbers = range(len(pieces))
    own = [beat_align(dances[i], tunes[i].beats) for i in numbers]
    other = [beat_align(dances[i], tunes[j].beats) for i, j in permutations(numbers, 2)]
    return {"beat_align": float(np.mean(own)), "beat_align_control": float(np.mean(other))}
