"""``pyneuro dance``. Each command imports ``pyneuro.dance`` itself: it is slow, and optional."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from pyneuro.backends import get_backend
from pyneuro.cli import options
from pyneuro.cli.printing import print_json
from pyneuro.training import RunFolder
from pyneuro.training.progress import note

dance = typer.Typer(help="Generate dance from music.", rich_markup_mode=None)


Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to save the run in.")]
Steps = Annotated[int | None, options.count("Train the GPT for this many steps.")]
CodebookSteps = Annotated[int | None, options.count("Train the VQ-VAEs for this many steps.")]
Mask = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="ordered (the default; six blocks) or full (all nine)."),
]
Fps = Annotated[
    float | None,
    typer.Option(metavar="X", help="The motion's true frame rate, if the BVH header is wrong."),
]


@dance.command()
def demo(
    out: Out,
    steps: Steps = None,
    codebook_steps: CodebookSteps = None,
    mask: Mask = None,
    seed: options.Seed = None,
    overwrite: options.Overwrite = False,
    backend: options.Backend = None,
    as_json: options.Json = False,
) -> None:
    """Make synthetic music and dances, train on them, and write dance.mp4."""
    from pyneuro.dance.demo import REMARK, TESTS, run_demo

    given = _given(steps=steps, codebook_steps=codebook_steps, mask=mask, seed=seed)
    with options.chosen_backend(backend):
        results = run_demo(out, given, overwrite=overwrite)
    if as_json:
        print_json({**results, "out": str(out)})
        return
    _print_scores(results)
    print(f"Beat alignment on {TESTS} new tunes: {results['beat_align']:.3f}")
    print(f"  the same dances, scored against other tunes: {results['beat_align_control']:.3f}")
    print(f"Watch {results['video']}. {REMARK}")


@dance.command()
def train(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="Pairs such as a.bvh and a.ogg.")
    ],
    out: Out,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="small, laptop (the default) or paper.")
    ] = None,
    steps: Steps = None,
    codebook_steps: CodebookSteps = None,
    mask: Mask = None,
    codes: Annotated[int | None, options.count("Codes for each half of the body.")] = None,
    context: Annotated[
        int | None, options.count("Steps that the GPT sees, 7.5 to a second.")
    ] = None,
    layers: Annotated[int | None, options.count("The GPT's blocks.")] = None,
    width: Annotated[
        int | None, options.count("Numbers that stand for one of the GPT's tokens.")
    ] = None,
    heads: Annotated[int | None, options.count("Attention heads.")] = None,
    batch_size: Annotated[int | None, options.count("Examples in one of the GPT's steps.")] = None,
    lr: Annotated[
        float | None, typer.Option(metavar="X", help="The GPT's highest learning rate.")
    ] = None,
    fps: Fps = None,
    seed: options.Seed = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
    overwrite: options.Overwrite = False,
    backend: options.Backend = None,
    as_json: options.Json = False,
) -> None:
    """Train on motion capture and the music that it was danced to.

    Some takes are held out to score the models, beside naive baselines.
    """
    from pyneuro.dance import read_takes, train_dancer

    given = _given(model=preset, steps=steps, codebook_steps=codebook_steps, mask=mask, seed=seed)
    given |= _given(codes=codes, context=context, layers=layers, width=width, heads=heads)
    given |= _given(batch_size=batch_size, lr=lr)
    RunFolder(out).check_free(resume or overwrite)  # before the takes, which are slow to read
    with options.chosen_backend(backend):
        takes = read_takes(folder, fps)
        results = train_dancer(takes, given, out, resume=resume, overwrite=overwrite).results
    if as_json:
        print_json({**results, "out": str(out)})
    else:
        _print_scores(results)
        print(f"Saved in {out}, with report.html. Use it with `pyneuro dance generate`.")


@dance.command()
def generate(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that train has saved to.")],
    music: Annotated[Path, typer.Argument(metavar="MUSIC", help="A wav, ogg, flac or mp3 file.")],
    out: Annotated[
        list[Path],
        typer.Option(metavar="FILE", help="An .mp4 video, or .npz joints; give it twice for both."),
    ],
    opening: Annotated[
        Path | None, typer.Option(metavar="FILE", help="BVH motion to begin with and go on from.")
    ] = None,
    fps: Fps = None,
    temperature: Annotated[
        float | None, typer.Option(metavar="X", help="Higher is more varied; by default 0.7.")
    ] = None,
    seed: options.Seed = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace --out.")] = False,
    backend: options.Backend = None,
    as_json: options.Json = False,
) -> None:
    """Dance to a piece of music, of any length."""
    from pyneuro.dance import beat_align, export, load_dancer, read_motion, read_music

    if fps is not None and opening is None:
        raise ValueError("--fps is the frame rate of --opening; give both, or leave --fps out")
    out = list(dict.fromkeys(out))
    for path in out:
        export.check_output(path, overwrite)
    with options.chosen_backend(backend):
        dancer, used = load_dancer(run), get_backend()
        start = None if opening is None else read_motion(opening, fps)
        heard = read_music(music)
        note(f"Dancing to {heard.seconds:,.1f} s of music")
        motion = dancer.dance(heard, start, **_given(temperature=temperature, seed=seed))
    for path in out:
        if path.suffix.lower() == ".npz":
            export.write_joints(path, motion, overwrite=overwrite)
        else:
            note(f"Drawing {path}")
            export.write_video(path, motion, music, heard.beats, overwrite=overwrite)

    score, written = beat_align(motion, heard.beats), [str(path) for path in out]
    if as_json:
        lengths = {"seconds": heard.seconds, "frames": len(motion.joints)}
        print_json({"backend": used, **lengths, "beat_align": score, "out": written})
    else:
        print(f"Wrote {' and '.join(written)}, with a beat alignment of {score:.3f}.")


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _print_scores(results: Mapping[str, Any]) -> None:
    from pyneuro.dance.report import score_rows

    steps = f"{results['codebook_steps']:,} and {results['steps']:,} steps"
    print(f"Trained the VQ-VAEs and the GPT for {steps}, in {results['seconds']:.0f} s.")
    print("On held-out takes (lower is better, but for beat alignment):")
    for what, ours, naive, name in score_rows(results):
        print(f"  {what:<28} {ours:.3f}  against {naive:.3f} for {name}")
