"""Takes: each is one dance with the music that it was danced to."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pyneuro.dance.motion import Motion, read_motion
from pyneuro.dance.music import SUFFIXES, Music, read_music
from pyneuro.dance.skeleton import Skeleton
from pyneuro.dance.timing import FPS, STRIDE
from pyneuro.training.progress import note

SHORTEST_SECONDS = 5
HELD_OUT_EVERY = 8

_SLACK_SECONDS = 1.0


@dataclass(frozen=True)
class Take:
    """The motion has eight frames for each row of the music's features."""

    name: str
    motion: Motion
    music: Music

    def __len__(self) -> int:
        return len(self.music.features)

    def part(self, start: int, stop: int) -> Take:
        """The take from one code up to another."""
        first, last = STRIDE * start, STRIDE * stop
        beats = self.music.beats
        beats = beats[(first <= beats) & (beats < last)] - first
        music = Music(self.music.features[start:stop], beats, (last - first) / FPS)
        return replace(self, motion=self.motion[first:last], music=music)


def make_take(name: str, motion: Motion, music: Music) -> Take:
    """Motion and music start together, and the take ends when either does."""
    seconds = min(motion.seconds, music.seconds)
    lengths = f"{name} has {motion.seconds:.1f} s of motion and {music.seconds:.1f} s of music"
    if seconds < SHORTEST_SECONDS:
        raise ValueError(f"{lengths}; a take needs at least {SHORTEST_SECONDS} s of both")
    if abs(motion.seconds - music.seconds) > _SLACK_SECONDS:
        note(f"{lengths}; using the first {seconds:.1f} s of both.")
    return Take(name, motion, music).part(0, round(seconds * FPS) // STRIDE)


def read_takes(folder: str | Path, fps: float | None = None) -> list[Take]:
    """Read each pair of files such as ``a.bvh`` and ``a.ogg``, in order of name."""
    pairs = _pairs(Path(folder))
    motions = [read_motion(bvh, fps) for bvh, _ in pairs]
    for (bvh, _), motion in zip(pairs, motions, strict=True):
        check_skeleton(motion.skeleton, str(bvh), motions[0].skeleton, str(pairs[0][0]))
    return [
        make_take(bvh.stem, motion, read_music(sound))
        for (bvh, sound), motion in zip(pairs, motions, strict=True)
    ]


def check_skeleton(given: Skeleton, name: str, wanted: Skeleton, owner: str) -> None:
    """Dancers may differ in size, but they must have the same joints."""
    same_names = wanted.names in (given.names, list(map(_truncate_name, given.names)))
    if same_names and (given.parents, given.upper) == (wanted.parents, wanted.upper):
        return
    odd = [joint for joint in given.names if joint not in wanted.names]
    odd += [joint for joint in wanted.names if joint not in given.names]
    detail = f"only one of them has {odd[0]!r}" if odd else "they are ordered or linked differently"
    raise ValueError(
        f"{name} and {owner} have different skeletons, of {len(given.names)} and "
        f"{len(wanted.names)} joints: {detail}; use one skeleton for all the motion"
    )


def _truncate_name(name: str) -> str:
    """A joint's name as version 0.1.0 stored it: the first word, with ASCII escapes."""
    stem = name.removesuffix(".end")
    first_word = stem.partition(" ")[0].encode("ascii", "backslashreplace").decode()
    return first_word + name.removeprefix(stem)


def hold_out(takes: Sequence[Take]) -> tuple[list[Take], list[Take]]:
    """Takes to learn from, and takes to be scored on: the last, and every eighth before it.

    A lone take gives up its last fifth.
    """
    if not takes:
        raise ValueError("there are no takes to learn from; give at least one")
    if len(takes) == 1:
        (take,) = takes
        cut = len(take) - len(take) // 5
        return [take.part(0, cut)], [take.part(cut, len(take))]
    held = range((len(takes) - 1) % HELD_OUT_EVERY, len(takes), HELD_OUT_EVERY)
    return [take for i, take in enumerate(takes) if i not in held], [takes[i] for i in held]


def _pairs(folder: Path) -> list[tuple[Path, Path]]:
    advice = "give a folder of pairs such as a.bvh and a.ogg (or .wav, .flac or .mp3)"
    if not folder.is_dir():
        raise NotADirectoryError(f"{folder} is not a folder; {advice}")
    groups: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in (".bvh", *SUFFIXES) and not path.name.startswith("."):
            groups[unicodedata.normalize("NFC", path.stem).casefold()].append(path)
    if not groups:
        raise ValueError(f"{folder} holds no motion and no music; {advice}")

    pairs, faults = [], []
    for group in groups.values():
        motions = [path for path in group if path.suffix.lower() == ".bvh"]
        sounds = [path for path in group if path not in motions]
        if len(motions) == len(sounds) == 1:
            pairs.append((motions[0], sounds[0]))
        elif motions and sounds:
            faults.append(f"{', '.join(path.name for path in group)} share one name")
        else:
            faults.append(f"{group[0].name} has no {'music' if motions else 'motion'}")
    if faults:
        more = f" (and {len(faults) - 5:,} more)" if len(faults) > 5 else ""
        raise ValueError(f"unpaired files in {folder}: {'; '.join(faults[:5])}{more}; {advice}")
    return pairs
