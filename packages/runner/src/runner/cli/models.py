"""Commands that score or export a model."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from runner.cli import options


def eval_(
    videos: Annotated[
        str | None, Option(metavar="DIR", help="Class folders or a CSV; else the project's.")
    ] = None,
    splits: options.Splits = None,
    fold: options.Fold = None,
    model: options.Model = None,
    head: options.Head = None,
    way: Annotated[int | None, Option(help="Classes an episode.")] = None,
    shot: Annotated[list[int] | None, Option(help="Support clips a class. May be repeated.")] = None,
    episodes: int | None = None,
    seed: int | None = None,
    export: Annotated[Path | None, Option(metavar="CSV", help="Write every episode and its outcome.")] = None,
    skip_unreadable: options.Skip = False,
    as_json: options.Json = False,
    decoder: options.Decode = None,
    device: options.Device = None,
    precision: options.Precision = None,
) -> None:
    """Score a model: the project's own on its test classes, or any on `--videos`. No DVC output changes."""
    from runner.params import Data, Evaluate, Hardware, load_params, override

    params = None if videos else load_params()
    data = params.data if params else Data(videos=str(videos))
    data = override(data, splits=splits, fold=fold, decoder=decoder, skip_unreadable=skip_unreadable or None)
    settings = override(
        params.evaluate if params else Evaluate(), way=way, shots=shot, episodes=episodes, seed=seed
    )
    hardware = override(params.hardware if params else Hardware(), device=device, precision=precision)
    from runner.pipeline.launch import fan_out

    if (status := fan_out(sys.argv[1:], hardware)) is not None:
        raise typer.Exit(status)
    from runner.cli.printing import print_result
    from runner.machine import Machine
    from runner.pipeline.scoring import score

    machine = Machine.choose(hardware).claim()
    result = score(data, model, settings, machine, head=head, project=params, export=export)
    if machine.rank == 0:
        print_result(result, as_json=as_json)


def export(
    model: Annotated[str, Argument(help="A trained classifier: its name in the project, or its folder.")],
    output: Annotated[Path | None, Option("--output", "-o", help="By default NAME.onnx.")] = None,
) -> None:
    """Write a Lite-3DCNN, or a variant of it, as ONNX, with its labels and preprocessing."""
    from runner.models.catalog import open_model
    from runner.models.export import export_onnx

    checkpoint = open_model(model)
    output = output or Path(f"{checkpoint.record.name}.onnx")
    export_onnx(checkpoint, output)
    print(f"Wrote {output}")
