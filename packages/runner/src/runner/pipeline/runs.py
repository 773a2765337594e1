"""Finished training runs, kept in work/runs so that none is trained twice.

A run is trained into that store, and linked from there into models/ or pretrained/. So a new seed, a change
that is taken back, or an upgrade finds the runs that still hold, even after DVC has deleted the output.
"""

import json
import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from runner.datasets.digests import content_digests
from runner.errors import UserError
from runner.files import digest, file_digest
from runner.notes import Note
from runner.params import Params
from runner.params.schema import trains
from runner.pipeline.dvc_status import is_forced
from runner.pipeline.ownership import link, replacing, with_seeds
from runner.pipeline.provenance import Provenance, is_result_of, settings_of
from runner.pipeline.workspace import Job
from runner.progress import say
from runner.project import (
    CHECKPOINT_FILES,
    LIVE,
    MODELS,
    PRETRAINED,
    PROVENANCE,
    RECORD,
    RESUME,
    RUNS,
    WEIGHTS,
    seed_folders,
)

_SPARE = 4  # how many superseded runs stay, for each seed


@dataclass(frozen=True)
class Run:
    """One seed of one model, and the `folder` where users find its checkpoint."""

    job: Job
    folder: Path
    provenance: Provenance
    store: Path
    alone: bool  # whether the model has no other seeds

    @property
    def resume(self) -> Path:
        """The folder of its state while it trains. As long as that exists, the run is unfinished."""
        return RESUME / self.store.relative_to(RUNS) / digest(settings_of(self.job.model))

    @property
    def scratch(self) -> Path:
        """Where training saves the checkpoint."""
        return self.store / "new"

    @property
    def live(self) -> Path:
        """The folder of its curves."""
        return LIVE / (self.folder if self.folder == PRETRAINED else self.folder.relative_to(MODELS))

    def is_interrupted(self) -> bool:
        """Whether it was begun, with the same inputs and versions, and not finished."""
        started = Provenance.read(self.resume)
        return started is not None and started.satisfies(self.provenance)

    def is_in(self, folder: Path) -> bool:
        """Whether the checkpoint in `folder` is this run, and is undamaged."""
        exact = not self.alone  # a spread over seeds means nothing if one of them had other settings
        try:
            return is_result_of(folder, self.job.model, self.provenance, exact=exact) and _is_whole(folder)
        except UserError:
            return False

    def finished(self) -> Path | None:
        """The folder of the newest stored checkpoint that is this run, if there is one."""
        return next(filter(self.is_in, _newest_first(self.store)), None)

    def finish(self) -> None:
        """Stores what training saved in `scratch`."""
        replace(self.provenance, settings=settings_of(self.job.model)).write(self.scratch)
        _store(self.scratch, self.store)
        shutil.rmtree(self.scratch)
        shutil.rmtree(self.resume, ignore_errors=True)


@dataclass(frozen=True)
class Training:
    """The runs of one stage: every seed of a model, or pre-training."""

    runs: list[Run]

    @classmethod
    def of(cls, job: Job, params: Params) -> Self:
        """The runs that `params` ask of `job`."""
        pretraining = job.model.task == "pretrain"
        folders = (
            {job.model.train.seed: PRETRAINED} if pretraining else seed_folders(MODELS, job.name, params)
        )
        store, provenance = RUNS / next(iter(folders.values())), Provenance.of(job, params.hardware.precision)
        alone = len(folders) == 1
        return cls(
            [Run(job.seeded(seed), place, provenance, store, alone) for seed, place in folders.items()]
        )

    @property
    def output(self) -> Path:
        """The folder that holds all the seeds' checkpoints."""
        return self.runs[0].folder

    def begin(self) -> None:
        """Marks each run that has to be trained, by making its `resume` folder. One process calls it."""
        keep_output(self.output)
        others = [run for run in self.runs if not run.is_interrupted()]
        again = not trains(self.runs[0].job.model) or (others == self.runs and self._is_asked_again())
        for run in others:
            shutil.rmtree(run.resume, ignore_errors=True)
            if again or not run.finished():
                run.provenance.write(run.resume)
            else:
                say(Note("already-trained", f"Keeping {run.folder}: it is already trained."))

    def unfinished(self) -> list[Run]:
        """The runs that have yet to be trained."""
        return [run for run in self.runs if run.resume.exists() or not run.finished()]

    def publish(self) -> None:
        """Replaces the output by the finished runs, and lets go of the oldest superseded ones."""
        finished = [folder for run in self.runs if (folder := run.finished())]
        if len(finished) < len(self.runs):
            raise UserError(f"{self.runs[0].store} was changed while {self.output} trained; run it again")
        with replacing(*{*with_seeds(self.output), *(run.folder for run in self.runs)}) as root:
            for run, source in zip(self.runs, finished, strict=True):
                _link_checkpoint(source, root / run.folder)
        superseded = [folder for folder in _newest_first(self.runs[0].store) if folder not in finished]
        for folder in (*superseded[_SPARE * len(self.runs) :], self.runs[0].resume.parent):
            shutil.rmtree(folder, ignore_errors=True)

    def _is_asked_again(self) -> bool:
        """Whether the stage is run though its output is up to date: by `dvc repro --force`, or by hand."""
        stage = os.environ.get("DVC_STAGE")
        return all(run.is_in(run.folder) for run in self.runs) and (not stage or is_forced(stage))


def keep_output(output: Path) -> None:
    """Stores the checkpoints that a training stage's `output` holds now."""
    for folder in with_seeds(output):
        if (folder / RECORD).is_file():
            _store(folder, RUNS / output)


def _newest_first(store: Path) -> list[Path]:
    records = sorted(store.glob(f"run-*/{RECORD}"), key=lambda file: file.stat().st_mtime_ns, reverse=True)
    return [record.parent for record in records]


def _is_whole(folder: Path) -> bool:
    expected = json.loads((folder / RECORD).read_bytes()).get("weights_digest")
    return not expected or content_digests([folder / WEIGHTS]) == [expected]


def _store(folder: Path, store: Path) -> None:
    files = [file_digest(file) for name in (RECORD, PROVENANCE) if (file := folder / name).exists()]
    stored = store / f"run-{digest(files)}"
    if not (stored / RECORD).exists() or folder.parent == store:
        _link_checkpoint(folder, stored)


def _link_checkpoint(source: Path, target: Path) -> None:
    for name in CHECKPOINT_FILES:
        if (source / name).exists():
            link(source / name, target / name)
