"""Commands that start from a dataset: looking into it, and making a project for it."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from runner.cli import options

if TYPE_CHECKING:
    from runner.annotations.options import Reading

_SETTINGS = {"tiers": "tier", "columns": "column", "lengths": "length"}
_VIDEOS = "Class folders, a CSV of clips or ranges, or an export of BORIS, ELAN or Label Studio."
_RECIPES = (
    "`demo`, `laptop`, `ucf101`, `hmdb51`, `kinetics100`, `ssv2`, `study`, `table1` to `table4`, `ablation`, "
    "`adapters`, `compare` or `lite3d`."
)


def data_settings(reading: "Reading") -> dict[str, Any]:
    """The options for reading annotations, under the names that they have in params.yaml."""
    return {_SETTINGS.get(name, name): value for name, value in reading.items()}


@options.reads_annotations
def check(
    videos: Annotated[str, Argument(metavar="DIR|FILE", help=_VIDEOS)],
    splits: options.Splits = None,
    fold: options.Fold = None,
    skip_missing: options.SkipMissing = False,
    allow_leaks: options.AllowLeaks = False,
    decoder: options.Decode = None,
    as_json: options.Json = False,
    *,
    reading: "Reading",
) -> None:
    """Say what is in a dataset, and what is wrong with it."""
    from runner.cli.findings import print_findings
    from runner.datasets.check import check_dataset
    from runner.datasets.loading import load_dataset
    from runner.params import Data, override

    data = override(
        Data(videos="."),
        videos=videos,
        splits=splits,
        fold=fold,
        skip_missing=skip_missing,
        allow_leaks=allow_leaks,
        decoder=decoder,
        **data_settings(reading),
    )
    findings = check_dataset(load_dataset(data, complete=False), data)
    if as_json:
        print(json.dumps(asdict(findings), indent=1))
    else:
        print_findings(findings)
    raise typer.Exit(0 if findings.sound else 1)


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where the project goes.")],
    recipe: Annotated[str, Option(help=_RECIPES)] = "demo",
    videos: Annotated[str | None, Option(metavar="DIR|FILE", help=_VIDEOS)] = None,
    splits: options.Splits = None,
) -> None:
    """Make a DVC project from a recipe."""
    from runner.pipeline.scaffold import init_project

    init_project(folder, recipe, videos, splits)
    print(f"Made {folder / 'params.yaml'}. Next, run `dvc repro` in that folder.")


COMMANDS = (check, init)
