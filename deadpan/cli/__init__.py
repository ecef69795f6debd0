"""The `deadpan` command. Each subcommand lives in the module of its name."""

import gc
import importlib
import os
import sys
from pathlib import Path
from typing import Any

import click

from deadpan.errors import DeadpanError
from deadpan.terminal import printable

COMMANDS = (
    "demo",
    "run",
    "publish",
    "notify",
    "replay",
    "score",
    "report",
    "sample",
    "estimate",
    "compare",
    "subjects",
    "phrases",
    "export",
    "serve",
    "rescore",
    "evaluate",
    "calibrate",
    "train",
    "lexicon",
)


class _Commands(click.Group):
    """Imports a command only when it is asked for, and reports users' mistakes plainly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(
            importlib.import_module(f"deadpan.cli.{cmd_name}"), cmd_name
        )
        # Click would cut each summary at the edge of the terminal, where it could wrap it.
        for each in (command, *getattr(command, "commands", {}).values()):
            each.short_help = each.get_short_help_str(limit=sys.maxsize)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # As under `| head`: click ends quietly.
        except ModuleNotFoundError as error:
            if error.name != "fcntl":
                raise
            raise click.ClickException(
                "This command does not run on Windows. Use it under WSL, or in Docker."
            ) from error
        except (DeadpanError, OSError) as error:
            lines = map(printable, _explained(error).split("\n"))
            raise click.ClickException("\n".join(lines)) from error


def _explained(error: DeadpanError | OSError) -> str:
    """A fault of the system's in words, with the file that it concerns."""
    if not isinstance(error, OSError) or not isinstance(error.filename, str):
        return str(error)
    path = Path(error.filename)
    if isinstance(error, FileExistsError | NotADirectoryError):
        for each in filter(Path.is_file, (path, *path.parents)):
            return f"{each} is a file, where a folder is needed. Choose another path."
    return f"Cannot use {path}: {error.strerror}."


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="deadpan")
def cli() -> None:
    """Monitor social media for sarcasm, euphemisms and dysphemisms."""


def main() -> None:
    """Run the command line."""
    # Deadpan scales by processes. Thread pools would only spin on its small matrices.
    if "train" not in sys.argv[1:2]:
        for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
            os.environ.setdefault(variable, "1")
    # A batch makes many short-lived objects and few cycles, so frequent collections find nothing.
    gc.set_threshold(100_000)
    cli(prog_name="deadpan")
