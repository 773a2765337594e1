"""The command line. It parses, calls and prints; each command imports what it needs, so --help is quick."""

import os
import sys

import typer

from runner.cli import datasets, models, stages
from runner.errors import UserError

app = typer.Typer(
    help="Action recognition in video from a few examples.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
for command in (models.predict, models.eval_, models.explain, models.export, datasets.check, datasets.init):
    app.command(command.__name__.rstrip("_"))(command)
for stage in (stages.plan, stages.preprocess, stages.pretrain, stages.train, stages.evaluate, stages.report):
    app.command(rich_help_panel="Stages, as dvc repro runs them")(stage)


def main() -> None:
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # torch's large tensors then cost few page faults
    try:
        app(prog_name="runner")
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
