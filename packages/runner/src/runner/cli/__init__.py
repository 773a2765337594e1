"""The command line. It parses, calls and prints; each command imports what it needs, so --help is quick."""

import io
import sys

import typer

from runner.allocator import tune_allocator, tune_garbage_collector
from runner.cli import annotations, datasets, models, reviewing, stages, videos
from runner.errors import UserError
from runner.terminal import printable

app = typer.Typer(
    help="Action recognition in video from a few examples.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
_PANELS = {
    "Your own videos": (videos, reviewing, annotations),
    "Studies": (models, datasets),
    "Stages, as dvc repro runs them": (stages,),
}
for panel, modules in _PANELS.items():
    for module in modules:
        for command in module.COMMANDS:
            app.command(command.__name__.rstrip("_"), rich_help_panel=panel)(command)


def main() -> None:
    """Runs the command in `sys.argv`. Bad input ends in one message and the exit status 1."""
    tune_allocator()
    tune_garbage_collector()
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that its encoding can't spell
    try:
        app(prog_name="runner")
    except (UserError, OSError) as error:
        print(f"error: {printable(error, lines=True)}", file=sys.stderr)
        sys.exit(1)
