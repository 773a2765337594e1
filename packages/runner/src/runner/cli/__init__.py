"""The command line. It parses, calls and prints; each command imports what it needs, so --help is quick."""

import io
import sys

import typer

from runner.allocator import tune_allocator, tune_garbage_collector
from runner.cli import annotations, datasets, models, stages, videos
from runner.errors import UserError
from runner.terminal import printable

app = typer.Typer(
    help="Action recognition in video from a few examples.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
for command in (
    videos.teach,
    videos.predict,
    annotations.review,
    annotations.score,
    annotations.convert,
    models.eval_,
    videos.explain,
    models.export,
    datasets.check,
    datasets.init,
):
    app.command(command.__name__.rstrip("_"))(command)
for stage in (stages.plan, stages.preprocess, stages.pretrain, stages.train, stages.evaluate, stages.report):
    app.command(rich_help_panel="Stages, as dvc repro runs them")(stage)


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
