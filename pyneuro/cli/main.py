"""The ``pyneuro`` command, and the one place where an error becomes a line and an exit status."""

import errno
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from pyneuro import __version__
from pyneuro.backends import BackendUnavailableError
from pyneuro.cli import ranks
from pyneuro.cli.dance import dance
from pyneuro.cli.demo import demo
from pyneuro.cli.explain import explain
from pyneuro.cli.export import export
from pyneuro.cli.generate import generate
from pyneuro.cli.info import info
from pyneuro.cli.lesson import lesson
from pyneuro.cli.predict import predict
from pyneuro.cli.printing import keep_every_character
from pyneuro.cli.train import train
from pyneuro.cli.translate import translate
from pyneuro.limits import TooLargeError
from pyneuro.training.progress import note

DIVERGED = 1
MISTAKE = 2
INTERRUPTED = 130

app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (demo, info, train, generate, predict, translate, explain, export, lesson):
    app.command()(command)
app.add_typer(dance, name="dance")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"pyneuro {__version__}")
        raise typer.Exit


@app.callback()
def _pyneuro(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """A neural-network engine that you can read, step through and train real models on.

    Start with: pyneuro demo
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    keep_every_character()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _tell(f"note: {message}")
            _run(arguments)
    except typer.Exit as stop:
        return stop.exit_code
    except typer.TyperException as error:
        _tell(f"error: {error.format_message().rstrip('.')} (see --help)")
        return MISTAKE
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants. Python must not flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (
        BackendUnavailableError,
        ModuleNotFoundError,
        OSError,
        TooLargeError,
        ValueError,
    ) as error:
        _tell(f"error: {error}")
        return MISTAKE
    except MemoryError as error:
        _tell(f"error: {str(error) or 'out of memory'}; use a smaller model, batch or file")
        return MISTAKE
    except FloatingPointError as error:
        _tell(f"error: {error}")
        return DIVERGED
    except KeyboardInterrupt as stop:
        _tell(str(stop) or "stopped")
        return INTERRUPTED
    return 0


def _run(arguments: list[str]) -> None:
    # Calling ``app`` itself would put typer's handling of Ctrl-C and errors in place of ours.
    group = typer.main.get_command(app)
    try:
        with ranks.sharing(arguments), group.make_context("pyneuro", arguments) as context:
            group.invoke(context)
        sys.stdout.flush()
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL and _output_is_closed():
            raise BrokenPipeError from error  # Windows calls it an invalid argument
        raise


def _output_is_closed() -> bool:
    """Only writing to a pipe tells whether its reader has gone."""
    try:
        print(flush=True)
    except OSError:
        return True
    return False


def _tell(message: str) -> None:
    note("pyneuro: " + " ".join(message.splitlines()))
