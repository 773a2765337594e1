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

    if workspace.params.pretrain:
        _share(["pretrain"], workspace, workspace.params.hardware.nodes)
    stages.pretrain(workspace)


def train(names: Names = None) -> None:
    """Train models, or go on where their training was interrupted."""
    workspace = _workspace()
    from runner.pipeline import stages

    _share(["train", *(names or [])], workspace, workspace.params.hardware.nodes)
    stages.train(workspace, names or ())


def evaluate(names: Names = None) -> None:
    """Score models into results/. To try other settings, use `eval`."""
    workspace = _workspace()
    from runner.cli.printing import print_result
    from runner.pipeline import stages

    _share(["evaluate", *(names or [])], workspace, 1)
    for result in stages.evaluate(workspace, names or ()):
        print_result(result)


def report() -> None:
    """Write report/index.html, its tables, and DVC's metrics and plots."""
    params = _workspace().params
    from runner.report.writing import write_report

    print(f"Wrote {write_report(params)}")


def _workspace() -> "Workspace":
    from runner.params import load_params

    params = load_params()
    from runner.pipeline.workspace import Workspace

    return Workspace(params)


def _share(arguments: list[str], workspace: "Workspace", nodes: int) -> None:
    """Where several processes are wanted, they do the work, and this one ends with them."""
    from runner.pipeline.launch import fan_out

    if (status := fan_out(arguments, workspace.params.hardware, nodes=nodes)) is not None:
        raise typer.Exit(status)
