"""Commands for the pipeline's stages. They read params.yaml in the current folder."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from runner.pipeline.workspace import Workspace

Names = Annotated[list[str] | None, typer.Argument(help="Models of params.yaml; by default all.")]


def plan() -> None:
    """Check params.yaml and the data, and note what each stage depends on."""
    workspace = _workspace()
    from runner.pipeline.plan import write_plan

    write_plan(workspace)


def preprocess() -> None:
    """Check every clip, and decode the frames that training reads."""
    workspace = _workspace()
    from runner.pipeline import stages

    stages.preprocess(workspace)


def pretrain() -> None:
    """Pre-train the backbone by classification, if params.yaml asks for it."""
    workspace = _workspace()
    from runner.pipeline import stages

    stages.pretrain(workspace, lambda: _delegate(["pretrain"], workspace))


def train(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Models of params.yaml, or NAME/seed-N for one seed; by default all."),
    ] = None,
) -> None:
    """Train models, or go on where their training was interrupted."""
    workspace = _workspace()
    from runner.pipeline import stages

    stages.train(workspace, names or (), lambda: _delegate(["train", *(names or [])], workspace))


def evaluate(names: Names = None) -> None:
    """Score models into results/. To try other settings, use `eval`."""
    workspace = _workspace()
    workspace.jobs(names or ())  # a wrong name or dataset is refused once, and before torch is imported
    _delegate(["evaluate", *(names or [])], workspace, by_hand=False)
    from runner.cli.printing import print_result
    from runner.pipeline import stages

    for result in stages.evaluate(workspace, names or ()):
        print_result(result)


def report() -> None:
    """Write report/index.html, its tables, and DVC's metrics and plots."""
    params = _workspace().params
    from runner.pipeline import stages

    print(f"Wrote {stages.report(params)}")


def _workspace() -> "Workspace":
    from runner.params import load_params

    params = load_params()
    from runner.pipeline.experiments import reach_original
    from runner.pipeline.workspace import Workspace

    return Workspace(reach_original(params))


def _delegate(arguments: list[str], workspace: "Workspace", *, by_hand: bool = True) -> None:
    """Where other processes are wanted, they do the work, and this one ends with them.

    Without a launcher, other machines take part only in a stage that users start there `by_hand`.
    """
    from runner.pipeline.launch import fan_out

    hardware = workspace.params.hardware
    nodes = hardware.nodes if by_hand or hardware.launcher else 1
    if (status := fan_out(arguments, hardware, nodes=nodes)) is not None:
        raise typer.Exit(status)


COMMANDS = (plan, preprocess, pretrain, train, evaluate, report)
