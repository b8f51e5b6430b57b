"""Saving a dance: as a video with its music, or as an array of joints."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe
from scipy.ndimage import gaussian_filter1d

from pyneuro import disk
from pyneuro.backends import Array
from pyneuro.dance.figure import SIZE, Stage
from pyneuro.dance.motion import Motion
from pyneuro.dance.timing import FPS

SUFFIXES = (".mp4", ".npz")
VIDEO_FPS = 30


def check_output(path: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, a path that cannot or must not be written."""
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        raise ValueError(f"cannot write a dance to {path}; name an .mp4 or an .npz file")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists; choose another name, or add --overwrite")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {path.parent} to write {path.name} in")


def write_joints(path: str | Path, motion: Motion, *, overwrite: bool = False) -> None:
    """An .npz file of ``joints`` (frames, joints, 3), ``names``, ``parents`` and ``fps``."""
    names, parents = motion.skeleton.names, motion.skeleton.parents
    check_output(Path(path), overwrite)
    with disk.replace_atomically(Path(path)) as draft, draft.open("wb") as file:
        np.savez(file, joints=motion.joints, names=names, parents=parents, fps=FPS)


def write_video(
    path: str | Path,
    motion: Motion,
    sound: str | Path,
    beats: Array,
    caption: str = "",
    *,
    overwrite: bool = False,
) -> None:
    """An .mp4 file with the music of the file ``sound``. One frame is in memory at a time."""
    command = [
        *(get_ffmpeg_exe(), "-loglevel", "error", "-y"),
        *("-f", "rawvideo", "-pixel_format", "rgb24", "-video_size", "{}x{}".format(*SIZE)),
        *("-framerate", str(VIDEO_FPS), "-i", "-", "-i", str(Path(sound).resolve())),
        *("-map", "0:v", "-map", "1:a:0", "-c:a", "aac", "-ar", "44100", "-ac", "2"),
        *("-c:v", "libx264", "-preset", "veryfast", "-pix_fmt", "yuv420p"),
        *("-movflags", "+faststart", "-f", "mp4"),
    ]
    check_output(Path(path), overwrite)
    with disk.replace_atomically(Path(path)) as draft, tempfile.TemporaryFile() as log:
        ffmpeg = subprocess.Popen([*command, draft], stdin=subprocess.PIPE, stderr=log)
        with suppress(BrokenPipeError), ffmpeg:  # if ffmpeg gives up, its log says why
            assert ffmpeg.stdin is not None
            ffmpeg.stdin.writelines(_frames(motion, beats, caption))
        if ffmpeg.wait() != 0:
            log.seek(0)
            cause = log.read(500).decode(errors="replace").strip()
            raise OSError(f"ffmpeg could not write {path}: {cause}")


def _frames(motion: Motion, beats: Array, caption: str) -> Iterator[bytes]:
    stage = Stage(motion.skeleton, caption)
    focus = gaussian_filter1d(motion.joints[:, 0], FPS / 2, axis=0, mode="nearest")
    beats = np.append(-FPS, beats)
    for frame in range(0, len(motion.joints), FPS // VIDEO_FPS):
        since_beat = frame - beats[np.searchsorted(beats, frame, side="right") - 1]
        yield stage.draw(motion.joints[frame], focus[frame], np.exp(-since_beat / 8)).tobytes()
