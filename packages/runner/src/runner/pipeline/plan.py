"""The stage that always runs: it refuses bad input, and writes down what each later stage depends on.

DVC may delete a stage's outputs before running it, so whatever can be known to fail must fail here. And since
stages depend on these files rather than on all of params.yaml, the videos and the code, only what a change
affects runs again.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runner import __version__
from runner.datasets.clips import Clip, fingerprint
from runner.errors import UserError, some
from runner.files import digest, write_json, write_text
from runner.files.listing import contents
from runner.models.version import FEATURES_VERSION
from runner.notes import Note
from runner.params import FewShotModel, Params
from runner.params.schema import trains
from runner.pipeline.advice import data_advice, params_advice
from runner.pipeline.checks import check_project
from runner.pipeline.launch import check_launching
from runner.pipeline.ownership import outputs, refuse_foreign, shield_from_dvc, stage_files, with_seeds
from runner.pipeline.provenance import names_input, planned_inputs, settings_of, versions_of
from runner.pipeline.runs import keep_checkpoints
from runner.pipeline.workspace import Job, Workspace
from runner.progress import say
from runner.project import MODELS, PLAN, PRETRAINED, RUN_LIST, RUNS, WEIGHTS


def write_plan(workspace: Workspace) -> None:
    """Checks the project, and writes a file in work/plan for each later stage."""
    params = workspace.params
    for output in MODELS.glob("*"):
        shield_from_dvc(output)
    say(*params_advice(params))
    check_launching(params.hardware)
    _check_outputs(params)
    plan = _plan(workspace)
    say(*data_advice(workspace))
    for output in (PRETRAINED, *(MODELS / name for name in params.models)):
        keep_checkpoints(with_seeds(output), RUNS / output)
    check_project(workspace)
    for file, inputs in plan.items():
        write_json(file, inputs)
    trained = [name for name, model in params.models.items() if trains(model)]
    write_text(
        RUN_LIST, "".join(f"{name}/seed-{seed}\n" for name in trained for seed in params.seeds_of(name))
    )


def _check_outputs(params: Params) -> None:
    """Refuses early what a later stage would refuse, and what an earlier release's DVC files would delete."""
    places = [place for output in outputs(params.models) for place in with_seeds(output)]
    advice = "Copy dvc.yaml, .dvcignore, .gitignore and .gitattributes from a new `runner init` project"
    if _lacks("dvc.yaml", b"persist: true"):  # DVC then deletes an output whole before its stage runs
        refuse_foreign(places)
        own = {file for place in places for file in stage_files(place)}
        if added := sorted({file for place in places for file in contents(place)} - own):
            raise UserError(f"with this project's dvc.yaml, DVC would delete {some(added)}. {advice}")
    # Hashing all weights would slow every run, and their stage is the next to check them.
    refuse_foreign(place for place in places if not (place / WEIGHTS).exists())
    if _lacks(".dvcignore", b"/models/*/*"):
        say(Note("old-dvc-files", f"`dvc exp run` may delete files that you add to the outputs. {advice}."))


def _lacks(name: str, text: bytes) -> bool:
    return Path(name).exists() and text not in Path(name).read_bytes()


def _plan(workspace: Workspace) -> dict[Path, Any]:
    """What each stage depends on, by the file in work/plan that dvc.yaml names for it."""
    params, jobs = workspace.params, workspace.all_jobs()
    learned = {(job.model.input, id(job.split)): job for job in jobs if trains(job.model)}.values()
    plan: dict[Path, Any] = {
        PLAN / "preprocess.json": {
            "clips": sorted(
                {_clips_digest(job.dataset.clips) for job in {job.data: job for job in jobs}.values()}
            ),
            "frames": sorted(
                {(job.store.folder.name, _clips_digest(job.split.train + job.split.val)) for job in learned}
            ),
            "skip_unreadable": sorted({job.data.skip_unreadable for job in jobs}),
        },
        PLAN / "pretrain.json": workspace.pretraining and _training(workspace.pretraining, params),
        PLAN / "report.json": {
            "models": [(name, model.tables, params.seeds_of(name)) for name, model in params.models.items()],
            "test_sets": list(params.test_sets),
            "release": __version__,
        },
    }
    test_sets = {
        name: [params.test_sets[name].model_dump(), _clips_digest(split.test), dataset.notes]
        for name, (dataset, split) in workspace.test_sets.items()
    }
    for job in workspace.jobs():
        training = _training(job, params)
        plan[PLAN / f"train-{job.name}.json"] = training | {"seeds": params.seeds_of(job.name)}
        plan[PLAN / f"evaluate-{job.name}.json"] = {
            "settings": params.evaluate.model_dump() if isinstance(job.model, FewShotModel) else None,
            "clips": [job.dataset.name, _clips_digest(job.split.test), _clips_digest(job.split.val)],
            "test_sets": test_sets if isinstance(job.model, FewShotModel) else None,
            "notes": [*job.dataset.notes, *job.split.notes],
            "names": names_input(job.model),
            "decoder": job.data.decoder,
            "precision": params.hardware.precision,
            "plugins": training["plugins"],
            "versions": {"release": __version__, "features": FEATURES_VERSION},
        }
    return plan


def _training(job: Job, params: Params) -> dict[str, Any]:
    inputs = planned_inputs(job, params.hardware.precision)
    # What a built-in model stands for may change with any release. Saving an untrained one again is quick.
    versions = versions_of(job.model) if trains(job.model) else __version__
    return {"settings": settings_of(job.model), **inputs, "versions": versions}


def _clips_digest(clips: Sequence[Clip]) -> str:
    return digest(fingerprint(clips), [clip.name for clip in clips])
