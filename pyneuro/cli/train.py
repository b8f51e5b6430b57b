"""``pyneuro train``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pyneuro.cli import options, table_options
from pyneuro.cli.printing import print_json, print_length, print_scores
from pyneuro.cli.reading import read_aloud
from pyneuro.data.pairs import pair_up
from pyneuro.data.tables import SUFFIXES
from pyneuro.training import RunFolder, train_language_model, train_translator
from pyneuro.training.language import settings as language_settings
from pyneuro.training.opening import COMMANDS
from pyneuro.training.tables import settings as table_settings
from pyneuro.training.tables import train_table
from pyneuro.training.translation import settings as translation_settings

_MODELS = {
    "text": language_settings.MODELS,
    "table": table_settings.MODELS,
    "pairs": translation_settings.MODELS,
}


def _number(meaning: str) -> Any:
    return typer.Option(metavar="X", help=meaning)


def train(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="A text, a table, or sentences to translate from."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to save the run in.")],
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="For a text: gpt (the default), lstm, gru or rnn. "
            "For a table: linear, ridge, lasso, logistic, mlp, autoencoder or ar; by default "
            "logistic for classes and ridge for numbers. "
            "For sentence pairs: transformer (the default) or seq2seq.",
        ),
    ] = None,
    pretrained: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="HUB_NAME", help="Fine-tune this GPT-2, from the hub or a folder."
        ),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The table's column to predict.")
    ] = None,
    target_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The translation of each line of FILE.")
    ] = None,
    steps: Annotated[int | None, options.count("Train for this many steps.")] = None,
    minutes: Annotated[float | None, _number("Train for this long instead.")] = None,
    seed: options.Seed = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
    overwrite: options.Overwrite = False,
    encoding: options.Encoding = None,
    tokenizer: Annotated[
        str | None, typer.Option(metavar="NAME", help="char, word or subword.")
    ] = None,
    vocabulary: Annotated[int | None, options.count("The most words or subwords.")] = None,
    context: Annotated[int | None, options.count("Tokens in one training example.")] = None,
    layers: Annotated[int | None, options.count("Blocks, or recurrent or hidden layers.")] = None,
    width: Annotated[int | None, options.count("Numbers that stand for one token, or row.")] = None,
    heads: Annotated[int | None, options.count("Attention heads, for gpt and transformer.")] = None,
    attention: Annotated[
        bool | None,
        typer.Option(help="Whether seq2seq attends to the source, or has one context vector."),
    ] = None,
    dropout: Annotated[float | None, _number("The share of values dropped in training.")] = None,
    batch_size: Annotated[int | None, options.count("Examples in one step.")] = None,
    lr: Annotated[float | None, _number("The highest learning rate.")] = None,
    weight_decay: Annotated[float | None, _number("AdamW's decay of the matrices.")] = None,
    alpha: Annotated[float | None, _number("The penalty of ridge, lasso or logistic.")] = None,
    code: Annotated[
        int | None, options.count("Numbers that an autoencoder keeps of a row.")
    ] = None,
    lags: Annotated[int | None, options.count("Earlier values that ar forecasts from.")] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column that orders ar's series.")
    ] = None,
    ignore: table_options.Ignore = None,
    categorical: table_options.Categorical = None,
    numeric: table_options.Numeric = None,
    sheet: table_options.Sheet = None,
    missing: table_options.Missing = None,
    decimal: table_options.Decimal = None,
    date_format: table_options.DateFormat = None,
    backend: options.Backend = None,
    as_json: options.Json = False,
) -> None:
    """Train a model on a text, a table or sentence pairs.

    Part of the data is held out to score it, beside a naive baseline. Each model has its own
    defaults.
    """
    if steps is not None and minutes is not None:
        raise ValueError("--steps and --minutes both set the length of training; give only one")
    settings = {
        "model": model,
        "pretrained": pretrained,
        "steps": steps,
        "minutes": minutes,
        "seed": seed,
        "tokenizer": tokenizer,
        "vocabulary": vocabulary,
        "context": context,
        "layers": layers,
        "width": width,
        "heads": heads,
        "attention": attention,
        "dropout": dropout,
        "batch_size": batch_size,
        "lr": lr,
        "weight_decay": weight_decay,
        "target": target,
        "alpha": alpha,
        "code": code,
        "lags": lags,
        "time": time,
        "ignore": ignore,
        "categorical": categorical,
        "numeric": numeric,
        "sheet": sheet,
        "missing": missing,
        "decimal": decimal,
        "date_format": date_format,
    }
    given = {name: value for name, value in settings.items() if value is not None}
    task = _task(file, given, target_file, out if resume and not overwrite else None)
    if pretrained is not None and task != "text":
        raise ValueError(f"--from fine-tunes on a text, not on {task}; leave it out")
    how = {"resume": resume, "overwrite": overwrite}
    with options.chosen_backend(backend):
        if task == "table":
            results = train_table(file, given, out, encoding=encoding, **how).results
        else:
            source = read_aloud(file, encoding)
            if task == "text":
                results = train_language_model(source.text, given, out, **how).results
            elif target_file is None:
                raise ValueError(
                    "sentence pairs need their translations; give them as --target-file FILE"
                )
            else:
                wanted = read_aloud(target_file, encoding).text
                pairs = pair_up(source.text, wanted, str(file), str(target_file))
                results = train_translator(pairs, given, out, **how).results
            results = {**results, "encoding": source.encoding}

    if as_json:
        print_json({**results, "out": str(out)})
    else:
        (_print_table_scores if task == "table" else print_scores)(results)
        print(f"Saved in {out}, with report.html. Use it with `pyneuro {COMMANDS[task]}`.")


def _print_table_scores(results: dict[str, Any]) -> None:
    metric = "accuracy" if "accuracy" in results else "rmse"
    name, better = ("Accuracy", "higher") if metric == "accuracy" else ("RMSE", "lower")
    print_length(results)
    print(f"{name} on {results['held_out_rows']:,} held-out rows ({better} is better):")
    print(f"  {'baseline':<11} {results['baseline']:,.5g}  ({results['baseline_name']})")
    print(f"  {results['model']:<11} {results[metric]:,.5g}")


def _task(file: Path, given: dict[str, Any], target_file: Path | None, resumed: Path | None) -> str:
    """Which kind of data the options speak of."""
    if (model := given.get("model")) is None:
        if target_file is not None:
            return "pairs"
        if resumed is not None:
            if (saved := RunFolder(resumed).task()) not in _MODELS:
                raise ValueError(f"{resumed} holds a {saved} run; use `pyneuro {saved} train`")
            return saved
        return "table" if "target" in given or file.suffix.lower() in SUFFIXES else "text"
    task = next((task for task, models in _MODELS.items() if model in models), None)
    if task is None:
        choices = "; ".join(f"{', '.join(models)} for {task}" for task, models in _MODELS.items())
        raise ValueError(f"unknown model {model!r}; the models are {choices}")
    if target_file is not None and task != "pairs":
        raise ValueError(f"--target-file does not apply to {model}; use --model transformer")
    return task
