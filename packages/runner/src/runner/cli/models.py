"""Commands that score or export a model."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from runner.cli import options
from runner.cli.datasets import data_settings
from runner.errors import UserError

if TYPE_CHECKING:
    from runner.annotations.options import Reading
    from runner.machine import Machine


@options.reads_annotations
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
    episodes: Annotated[int | None, Option(help="For each shot count and protocol.")] = None,
    seed: Annotated[int | None, Option(help="The same seed draws the same episodes.")] = None,
    unlabelled: options.Unlabelled = None,
    names: Annotated[bool, Option("--names", help="Use the classes' names too. The result says so.")] = False,
    descriptions: Annotated[
        Path | None, Option(metavar="FILE", help="As `--names`, with a table of `label` and `description`.")
    ] = None,
    export: Annotated[Path | None, Option(metavar="CSV", help="Write every episode and its outcome.")] = None,
    overwrite: options.Overwrite = False,
    skip_unreadable: options.Skip = False,
    skip_missing: options.SkipMissing = False,
    allow_leaks: options.AllowLeaks = False,
    as_json: options.Json = False,
    decoder: options.Decode = None,
    device: options.Device = None,
    precision: options.Precision = None,
    *,
    reading: "Reading",
) -> None:
    """Score a model: the project's own on its test classes, or any on `--videos`. No DVC output changes."""
    from runner.params import Data, Evaluate, Hardware, load_params, override

    params = load_params() if videos is None else None
    data = params.data if params else override(Data(videos="."), videos=videos)
    data = override(data, splits=splits, fold=fold, decoder=decoder, **data_settings(reading))
    flags = {"skip_unreadable": skip_unreadable, "skip_missing": skip_missing, "allow_leaks": allow_leaks}
    data = override(data, **{name: True for name, given in flags.items() if given})
    if fold is not None and not data.splits:
        raise UserError("--fold chooses among numbered lists, so it needs --splits")
    of_annotations = _given(**data_settings(reading))
    if of_annotations and Path(data.videos).is_dir():
        raise UserError(
            f"{data.videos} is a folder, not a file of annotations; leave out {', '.join(of_annotations)}"
        )
    settings = override(
        params.evaluate if params else Evaluate(), way=way, shots=shot, episodes=episodes, seed=seed
    )
    hardware = override(params.hardware if params else Hardware(), device=device, precision=precision)
    from runner.cli.printing import print_result, stray_output_to_stderr
    from runner.pipeline.launch import fan_out, is_first_process
    from runner.pipeline.scoring import score

    def start() -> "Machine":
        """Hands the work to other processes, if they are wanted, and else sets this one up for it."""
        if (status := fan_out(sys.argv[1:], hardware)) is not None:
            raise typer.Exit(status)
        from runner.machine import Machine

        working.enter_context(stray_output_to_stderr())
        return Machine.choose(hardware).claim()

    with ExitStack() as working:
        result = score(
            data,
            model,
            settings,
            start,
            head=head,
            project=params,
            export=export,
            overwrite=overwrite,
            unlabelled=unlabelled,
            names=descriptions or names,
            episode_options=_given(way=way, shot=shot or None, episodes=episodes, seed=seed),
        )
    if is_first_process():
        print_result(result, as_json=as_json)


def export(
    model: Annotated[str, Argument(help="A trained classifier: its name in the project, or its folder.")],
    output: Annotated[Path | None, Option("--output", "-o", help="By default NAME.onnx.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a Lite-3DCNN, or a variant of it, as ONNX, with its labels and preprocessing."""
    from runner.files import atomic_output, refuse_overwriting
    from runner.models.names import find_model
    from runner.terminal import printable

    folder = find_model(model)
    if folder is None:
        raise UserError(f"only Lite-3DCNN and its variants can be exported; {model} is not one")
    refuse_overwriting(output, [folder], overwrite=overwrite)
    from runner.models.catalog import open_model
    from runner.models.export import export_onnx

    checkpoint = open_model(folder)
    output = output or Path(f"{checkpoint.record.name}.onnx")
    with atomic_output(output, overwrite=overwrite) as scratch:
        export_onnx(checkpoint, scratch)
    print(f"Wrote {printable(output)}")


def _given(**values: object) -> list[str]:
    """Those of these options that the user gave, as they are typed."""
    return [f"--{name.replace('_', '-')}" for name, value in values.items() if value is not None]


COMMANDS = (eval_, export)
