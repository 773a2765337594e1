"""The stage that always runs: it refuses bad input, and writes down what each later stage depends on.

DVC deletes a stage's outputs before running it, so whatever can be known to fail must fail here. And since
stages depend on these files rather than on all of params.yaml, the videos and the code, only what a change
affects runs again.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runner.datasets.clips import Clip, fingerprint
from runner.datasets.prepared import DECODING_CODE
from runner.files import code_digest, digest, file_digest, write_json, write_text
from runner.params import FewShotModel, Params, SupervisedModel
from runner.pipeline.workspace import Job, Workspace
from runner.project import PLAN, VETTED, training_code, trains


def write_plan(workspace: Workspace) -> None:
    plan = _plan(workspace)
    if not VETTED.exists() or VETTED.read_text() != digest(plan):
        from runner.pipeline.vetting import (
            vet,
        )  # needs torch, which a plan that hasn't changed can do without

        vet(workspace)
        write_text(VETTED, digest(plan))
    for stage, inputs in plan.items():
        write_json(PLAN / f"{stage}.json", inputs)


def _plan(workspace: Workspace) -> dict[str, Any]:
    params, jobs = workspace.params, workspace.all_jobs()
    plan = {
        "preprocess": {
            "clips": sorted({_listed(job.dataset.clips) for job in jobs}),
            "frames": sorted({(job.store.folder.name, _seen(job)) for job in jobs if trains(job.model)}),
            "skip_unreadable": sorted({job.data.skip_unreadable for job in jobs}),
        },
        "pretrain": workspace.pretraining and _training(workspace.pretraining, params),
        "report": {
            "tables": [(name, model.tables) for name, model in params.models.items()],
            "code": code_digest("runner.report"),
        },
    }
    scoring = code_digest("runner.evaluation", "runner.models", *DECODING_CODE)
    for job in workspace.jobs():
        plan[f"train-{job.name}"] = _training(job, params) | {"seeds": params.seeds_of(job.name)}
        plan[f"evaluate-{job.name}"] = {
            "settings": params.evaluate.model_dump() if isinstance(job.model, FewShotModel) else None,
            "clips": [job.dataset.name, _listed(job.split.test)],
            "decoder": job.data.decoder,
            "precision": params.hardware.precision,
            "code": [scoring, code_digest(*training_code(job.model))],
        }
    return plan


def _training(job: Job, params: Params) -> dict[str, Any]:
    model = job.model
    inputs = {
        "settings": model.model_dump(mode="json", exclude={"tables", "data"}),
        "weights": None if isinstance(model, SupervisedModel) else _local_weights(model.network.weights),
        "code": code_digest(*training_code(model)),
    }
    if trains(model):
        inputs |= {
            "clips": _seen(job),
            "frames": job.store.folder.name,
            "precision": params.hardware.precision,
        }
    return inputs


def _seen(job: Job) -> str:
    return digest(fingerprint(job.split.train), fingerprint(job.split.val))


def _listed(clips: Sequence[Clip]) -> str:
    return digest(fingerprint(clips), [clip.name for clip in clips])


def _local_weights(weights: str | None) -> str | None:
    """A file of weights may change under its name. DVC itself watches what pre-training writes."""
    path = Path(weights or "").expanduser()
    file = path / "model.safetensors" if path.is_dir() else path
    return file_digest(file) if weights not in (None, "pretrained") and file.is_file() else None
